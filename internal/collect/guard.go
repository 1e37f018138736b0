package collect

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/podlinger/podlinger/apparmor"
	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/hostfs"
	"github.com/podlinger/podlinger/internal/look"
)

// guard is AppArmor, and what is cached about it.
type guard struct {
	host hostfs.FS
	pool *bounded.Pool
	// files holds the file that defines each profile, until the policy changes.
	files map[string]string

	// These belong to the read under way in policyGroup.
	policy  *apparmor.Policy
	changed bool

	// usesCgroupKill belongs to killsByCgroup's read. It has an entry for each version of a runc binary.
	usesCgroupKill map[string]bool
}

const policyGroup = "policy"

func newGuard(c *Collector) *guard {
	// Not the pod's own /sys, which is read-only.
	return &guard{host: c.Host, pool: c.patient, policy: apparmor.NewPolicy(path.Join(c.Host[len(c.Host)-1], "sys")), usesCgroupKill: map[string]bool{}}
}

// refresh reports whether the policy has changed since its last success.
func (g *guard) refresh() (bool, error) {
	changed, err := bounded.One(g.pool, policyGroup, func() (bool, error) {
		changed, err := g.policy.Refresh()
		g.changed = g.changed || changed
		return g.changed, err
	})
	if err == nil && changed {
		g.changed, g.files = false, map[string]string{}
	}
	return changed, err
}

// question asks whether a shim, through its programs, may stop a container.
type question struct {
	shim, target apparmor.Label
	programs     string // separated by NUL
	runtime      string
	stop         apparmor.Signal
}

// ruling answers a question.
type ruling struct {
	peer        peer
	peerMode    string
	stop, kill  *apparmor.Refusal
	hostMayKill bool // known only where kill is refused
}

// peer is a label under which the OCI runtime may run.
type peer struct {
	label    apparmor.Label
	attached bool
}

func (g *guard) rule(q question) (ruling, error) {
	return bounded.One(g.pool, policyGroup, func() (ruled ruling, _ error) {
		peers, err := g.peers(q)
		if err != nil {
			return ruled, err
		}
		for i, peer := range peers {
			stop, stopErr := g.refusal(peer.label, q.target, q.stop)
			kill, killErr := g.refusal(peer.label, q.target, apparmor.Kill)
			if err := cmp.Or(stopErr, killErr); err != nil {
				return ruled, err
			}
			if i == 0 {
				ruled = ruling{peer: peer, peerMode: g.policy.Mode(string(peer.label)), stop: stop, kill: kill}
			} else if (stop == nil) != (ruled.stop == nil) || (kill == nil) != (ruled.kill == nil) {
				return ruled, fmt.Errorf("%s may run as %q or as %q, and only one of them is refused", q.runtime, ruled.peer.label, peer.label)
			}
		}
		if ruled.kill != nil {
			host, err := g.refusal(apparmor.Unconfined, q.target, apparmor.Kill)
			ruled.hostMayKill = err == nil && host == nil
		}
		return ruled, nil
	})
}

// peers follows the shim's label through each program that it runs to send a
// signal. A confined program either keeps its label or moves to the attached
// profile, as its own rules say, so then both are returned.
func (g *guard) peers(q question) ([]peer, error) {
	peers := []peer{{label: q.shim}}
	for program := range strings.SplitSeq(q.programs, "\x00") {
		profile, err := g.policy.Attached(program)
		if err != nil {
			return nil, err
		}
		attached := peer{apparmor.Label(profile), true}
		switch {
		case profile == "":
		case len(peers) == 1 && g.policy.Mode(string(peers[0].label)) == "unconfined":
			peers[0] = attached
		default:
			peers = append(peers, attached)
		}
	}
	return peers, nil
}

func (g *guard) refusal(sender, target apparmor.Label, signal apparmor.Signal) (*apparmor.Refusal, error) {
	refusals, err := g.policy.Refusals(sender, target, signal)
	if len(refusals) == 0 {
		return nil, err
	}
	return &refusals[0], nil
}

// mended reports whether a signal that was refused would now get through. It fails only if the read sticks.
func (g *guard) mended(refused look.Refusal, signal apparmor.Signal) (bool, error) {
	sender, target := apparmor.Label(refused.Profile), refused.Peer
	if refused.Access == apparmor.Receive {
		sender, target = target, sender
	}
	return bounded.One(g.pool, policyGroup, func() (bool, error) {
		refusal, err := g.refusal(sender, target, signal)
		return err == nil && refusal == nil || g.policy.Mode(refused.Profile) == "", nil
	})
}
