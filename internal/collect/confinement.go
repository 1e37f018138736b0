package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"syscall"

	"github.com/podlinger/podlinger/apparmor"
	"github.com/podlinger/podlinger/cri"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/text"
)

// guard is AppArmor, and what is cached about it.
type guard struct {
	policy *apparmor.Policy
	// files holds the file that defines each profile, until the policy changes.
	files map[string]string
	// killsByCgroup holds, for each version of a runc binary, whether it uses cgroup.kill.
	killsByCgroup map[string]bool
}

func newGuard(c *Collector) guard {
	// Not the pod's own /sys, which is read-only.
	return guard{policy: apparmor.NewPolicy(path.Join(c.Host[len(c.Host)-1], "sys")), killsByCgroup: map[string]bool{}}
}

// readConfinement asks the kernel, for each container, whether its runtime may stop it.
func (p *pass) readConfinement(ctx context.Context) error {
	changed, err := p.guard.policy.Refresh()
	if errors.Is(err, apparmor.ErrDisabled) {
		return notApplicable(err.Error())
	} else if err != nil {
		return err
	}
	if changed {
		p.guard.files = map[string]string{}
		for _, process := range p.table.all {
			process.label = ""
		}
	}
	p.readStopSignals(ctx)
	for i := range p.look.Containers {
		container := &p.look.Containers[i]
		if container.Task.Init != look.Alive || !p.records[container.ID].native() && p.look.OK(look.SourceRunc) {
			continue
		}
		container.Confinement = &look.Confinement{}
		failure := p.confine(container)
		if failure != nil {
			container.Confinement.Unknown = text.Clean(failure.Error())
		}
		// A query that cannot be put is the source's failure, not one container's.
		if errors.Is(failure, fs.ErrPermission) || errors.Is(failure, syscall.EROFS) {
			err = failure
		}
	}
	return err
}

// readStopSignals asks once for each image that a new container runs.
func (p *pass) readStopSignals(ctx context.Context) {
	waiting := map[string][]*record{}
	for _, container := range p.runtime.containers {
		r := p.records[container.ID]
		if r.stopSignal != "" || r.statusOf != cri.Running {
			continue
		}
		if given := cmp.Or(r.status.StopSignal, r.spec.StopSignal); given != "" || container.Image == "" {
			r.stopSignal = stopSignal(given)
		} else if p.look.OK(look.SourceCRI) {
			waiting[container.Image] = append(waiting[container.Image], r)
		}
	}
	askEach(ctx, slices.Collect(maps.Keys(waiting)), func(ctx context.Context, image string) {
		given, err := p.runtime.client.ImageStopSignal(ctx, image)
		for _, r := range waiting[image] {
			if !errors.Is(err, context.DeadlineExceeded) {
				r.stopSignal = stopSignal(given)
			}
		}
	})
}

func stopSignal(given string) apparmor.Signal {
	if signal, err := apparmor.ParseSignal(given); err == nil {
		return signal
	}
	return apparmor.Term
}

func (p *pass) labelOf(process *process) (label apparmor.Label, err error) {
	if process.label == "" {
		process.label, err = apparmor.ProcessLabel(p.ProcRoot, process.PID)
	}
	return process.label, err
}

func (p *pass) confine(container *look.Container) error {
	r, c := p.records[container.ID], container.Confinement
	_, first := p.members(container.ID)
	label, err := p.labelOf(first)
	if err != nil {
		return err
	}
	c.Label, c.Runtime, c.StopSignal = cleanLabel(label), r.state.Runtime, cmp.Or(r.stopSignal, apparmor.Term)
	peers, err := p.runtimeLabels(r, first)
	if err != nil {
		return err
	}
	for i, peer := range peers {
		stop, stopErr := p.refusal(peer.label, label, c.StopSignal)
		kill, killErr := p.refusal(peer.label, label, apparmor.Kill)
		if err := cmp.Or(stopErr, killErr); err != nil {
			return err
		}
		if i == 0 {
			c.Peer, c.Attached, c.PeerMode, c.Stop, c.Kill = cleanLabel(peer.label), peer.attached, p.guard.policy.Mode(string(peer.label)), stop, kill
		} else if (stop == nil) != (c.Stop == nil) || (kill == nil) != (c.Kill == nil) {
			c.Stop, c.Kill = nil, nil
			return fmt.Errorf("%s may run as %q or as %q, and only one of them is refused", c.Runtime, c.Peer, peer.label)
		}
	}
	if c.Kill == nil {
		return nil
	}
	host, err := p.refusal(apparmor.Unconfined, label, apparmor.Kill)
	c.HostMayKill = err == nil && host == nil
	switch {
	case p.runtime.traits().Dockerd && c.HostMayKill:
		c.Bypass = "Docker sends SIGKILL itself"
	case r.spec.SharedPIDs && container.Task.CanKill && c.Runtime == "runc" && p.killsByCgroup(r.programs[len(r.programs)-1]):
		c.Bypass = "runc kills a container that shares its PID namespace through cgroup.kill"
	}
	return nil
}

func (p *pass) refusal(sender, target apparmor.Label, signal apparmor.Signal) (*look.Refusal, error) {
	refusals, err := p.guard.policy.Refusals(sender, target, signal)
	if len(refusals) == 0 {
		return nil, err
	}
	first := refusals[0]
	return &look.Refusal{Profile: text.Clean(first.Profile), Access: first.Access, Peer: cleanLabel(first.Peer),
		Silent: first.Silent, File: p.profileFile(first.Profile)}, nil
}

func cleanLabel(label apparmor.Label) apparmor.Label {
	return apparmor.Label(text.Clean(string(label)))
}
