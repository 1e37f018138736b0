package collect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/podlinger/podlinger/cri"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/text"
)

// describeTasks joins CRI's sandboxes and containers to their processes.
func (p *pass) describeTasks() {
	sandboxes, containers := p.runtime.sandboxes, p.runtime.containers
	if !p.look.OK(look.SourceCRI) {
		sandboxes, containers = p.listFromState(slices.Clone(sandboxes), slices.Clone(containers))
	}
	refs := make(map[string]look.PodRef, len(sandboxes))
	p.look.Sandboxes = make([]look.Sandbox, len(sandboxes))
	for i, sandbox := range sandboxes {
		ref := look.PodRef{Namespace: text.Clean(sandbox.Namespace), Name: text.Clean(sandbox.Pod), UID: text.Clean(sandbox.PodUID)}
		refs[sandbox.ID] = ref
		r := p.record(sandbox.ID)
		p.look.Sandboxes[i] = look.Sandbox{ID: sandbox.ID, Pod: ref, Ready: sandbox.Ready, Created: p.createdAt(r, sandbox.CreatedAt),
			Task: p.task(sandbox.ID), HoldsNetwork: !sandbox.Ready && p.runtime.traits().ShowsTeardown && r.ip != "" && !r.statusUnread}
		if sandbox.Static {
			p.look.Sandboxes[i].Listing = look.Static
		}
	}
	p.look.Containers = make([]look.Container, len(containers))
	for i, container := range containers {
		r := p.record(container.ID)
		p.look.Containers[i] = look.Container{ID: container.ID, SandboxID: container.SandboxID, Pod: refs[container.SandboxID],
			Name: text.Clean(container.Name), State: container.State, Created: p.createdAt(r, container.CreatedAt),
			Started: r.started, Finished: r.finished, ExitCode: r.status.ExitCode, Task: p.task(container.ID)}
	}
}

func (p *pass) createdAt(r *record, wall time.Time) look.Time {
	if r.created == 0 {
		r.created = p.Clock.Convert(wall)
	}
	return r.created
}

// listFromState adds the pods' containers that the OCI runtime's state shows,
// so that the checks of /proc go on without CRI.
func (p *pass) listFromState(sandboxes []cri.Sandbox, containers []cri.Container) ([]cri.Sandbox, []cri.Container) {
	known := map[string]bool{}
	for _, sandbox := range sandboxes {
		known[sandbox.ID] = true
	}
	for _, container := range containers {
		known[container.ID] = true
	}
	for _, id := range p.sortedRecords() {
		r := p.records[id]
		if known[id] || r.root == "" || r.spec.Pod == "" || p.task(id).Init != look.Alive {
			continue
		}
		sandbox := cmp.Or(r.spec.SandboxID, id)
		if !known[sandbox] {
			known[sandbox] = true
			sandboxes = append(sandboxes, cri.Sandbox{ID: sandbox, Namespace: r.spec.Namespace, Pod: r.spec.Pod,
				PodUID: cmp.Or(r.spec.PodUID, r.place.PodUID), Ready: true, CreatedAt: r.state.Created})
		}
		if !r.spec.IsSandbox {
			containers = append(containers, cri.Container{ID: id, SandboxID: sandbox, Name: r.spec.Container,
				State: cri.Running, CreatedAt: r.state.Created})
		}
	}
	return sandboxes, containers
}

func (p *pass) sortedRecords() []string { return slices.Sorted(maps.Keys(p.records)) }

func (p *pass) task(id string) look.Task {
	r := p.record(id)
	if !p.look.OK(look.SourceProc) {
		return look.Task{Unread: true}
	}
	members, first := p.members(id)
	task := look.Task{PID: cmp.Or(r.state.PID, r.status.PID), Processes: describeAll(members)}
	task.Unread = len(task.Processes) < len(members)
	switch {
	case first != nil && first.unread:
	case first != nil && !first.defunct():
		task.Init, r.initStart = look.Alive, first.Start
	case task.PID > 0 && (r.native() || r.initStart != 0):
		task.Init = look.Dead
	}
	if i := slices.IndexFunc(members, func(m *process) bool { return m.place.ContainerID == id }); i >= 0 {
		moved := r.place.Path != members[i].place.Path
		if r.place = members[i].place; moved || r.canKillErr != nil {
			r.canKill, r.canKillErr = p.canKill(r.place.Path)
		}
	}
	task.Cgroup, task.CanKill = text.Clean(r.place.Path), r.canKill
	return task
}

// members returns a container's processes, and its first if that still exists.
func (p *pass) members(id string) (members []*process, first *process) {
	r := p.record(id)
	members, first = p.table.byContainer[id], p.table.byPID[cmp.Or(r.state.PID, r.status.PID)]
	start := cmp.Or(r.state.Start, r.initStart)
	// The PID may have been given to another process.
	switch {
	case first == nil || first.unread:
	case start != 0 && first.Start != start, start == 0 && first.place.ContainerID != id:
		first = nil
	case first.place.ContainerID != id: // exiting on v1, or in a cgroup with a name of its own
		members = append(slices.Clip(members), first)
	}
	return members, first
}
