package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"syscall"

	"github.com/podlinger/podlinger/apparmor"
	"github.com/podlinger/podlinger/cri"
	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/text"
)

// readConfinement asks the kernel, for each container, whether its runtime may stop it.
func (p *pass) readConfinement(ctx context.Context) error {
	changed, err := p.guard.refresh()
	if errors.Is(err, apparmor.ErrDisabled) {
		return notApplicable(err.Error())
	} else if err != nil {
		return err
	}
	if changed {
		for _, process := range p.table.all {
			process.label = ""
		}
	}
	p.readStopSignals(ctx)
	p.rulings = map[question]bounded.Result[ruling]{}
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
		pid := process.PID
		process.label, err = bounded.One(p.pool, process.group("label"), func() (apparmor.Label, error) { return apparmor.ProcessLabel(p.ProcRoot, pid) })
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
	sender, err := p.findSender(r, first)
	if err != nil {
		return err
	}
	asked := question{shim: sender, programs: strings.Join(r.programs, "\x00"), runtime: c.Runtime, target: label, stop: c.StopSignal}
	answer, known := p.rulings[asked]
	if !known {
		answer.Value, answer.Err = p.guard.rule(asked)
		p.rulings[asked] = answer
	}
	ruled := answer.Value
	c.Peer, c.Attached, c.PeerMode = cleanLabel(ruled.peer.label), ruled.peer.attached, ruled.peerMode
	if answer.Err != nil {
		return answer.Err
	}
	if ruled.kill != nil {
		if c.Bypass, err = p.bypass(r, ruled.hostMayKill); err != nil {
			return errors.New(err.Error()) // not wrapped: a file that may not be read is no failure of the query
		}
	}
	c.Stop, c.Kill, c.HostMayKill = p.describeRefusal(ruled.stop), p.describeRefusal(ruled.kill), ruled.hostMayKill
	return nil
}

// bypass says how a container is killed although its OCI runtime may not signal it, or returns "".
func (p *pass) bypass(r *record, hostMayKill bool) (string, error) {
	switch {
	case p.runtime.traits().Dockerd && hostMayKill:
		return "Docker sends SIGKILL itself", nil
	case !r.spec.SharedPIDs && r.specErr == nil || r.state.Runtime != "runc":
		return "", nil
	case !r.canKill:
		return "", r.canKillErr
	}
	if kills, err := p.guard.killsByCgroup(r.programs[len(r.programs)-1]); !kills {
		return "", err
	} else if r.specErr != nil {
		return "", fmt.Errorf("cannot tell whether it shares its PID namespace: %w", r.specErr)
	}
	return "runc kills a container that shares its PID namespace through cgroup.kill", nil
}

func (p *pass) describeRefusal(refusal *apparmor.Refusal) *look.Refusal {
	if refusal == nil {
		return nil
	}
	return &look.Refusal{Profile: text.Clean(refusal.Profile), Access: refusal.Access, Peer: cleanLabel(refusal.Peer),
		Silent: refusal.Silent, File: p.profileFile(refusal.Profile)}
}

func cleanLabel(label apparmor.Label) apparmor.Label {
	return apparmor.Label(text.Clean(string(label)))
}
