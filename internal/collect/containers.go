package collect

import (
	"path"
	"slices"
	"strconv"

	"github.com/podlinger/podlinger/cri"
	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/runc"
)

// describeContainers adds what only some containers need read.
func (p *pass) describeContainers() {
	launches := p.findLaunches()
	var running []*look.Container
	for i := range p.look.Containers {
		container := &p.look.Containers[i]
		if len(container.Task.Processes) == 0 {
			continue
		}
		running = append(running, container)
		container.Launches = launches[container.ID]
		p.matchHandlers(container)
		if slices.ContainsFunc(container.Task.Processes, look.Process.Defunct) {
			var err error
			if container.PIDs, err = p.tightestPIDLimit(p.records[container.ID].place); err != nil {
				container.Task.Unread = true
			}
		}
		container.Stopping = p.readStopping(container)
	}
	p.readLogs(running)
	p.weighSandboxes()
}

// targetOf returns a running container's exec handlers, if it has any.
func (p *pass) targetOf(container *look.Container) (target, bool) {
	r, pod := p.records[container.ID], p.pods[container.Pod.UID]
	if r.handlers == nil && pod != nil && len(pod.Commands[container.Name]) > 0 {
		r.handlers = &handlers{commands: pod.Commands[container.Name]}
	}
	if r.handlers == nil || container.Task.Init != look.Alive {
		return target{}, false
	}
	_, first := p.members(container.ID)
	found := target{id: container.ID, session: first.Session, terminal: first.Terminal, handlers: r.handlers, place: r.place}
	if sandbox := p.records[container.SandboxID]; sandbox != nil {
		found.pause = sandbox.state.PID
	}
	// An exec goes to the container's cgroup, or to init's if init has moved below it.
	for _, name := range []string{r.place.Path, first.place.path} {
		if name != "" && !slices.Contains(found.cgroups, name) {
			found.cgroups = append(found.cgroups, name)
		}
	}
	return found, true
}

func (p *pass) matchHandlers(container *look.Container) {
	target, ok := p.targetOf(container)
	if !ok {
		return
	}
	members, first := p.members(container.ID)
	sessions := map[int]bool{}
	for _, member := range members {
		sessions[member.Session] = true
	}
	// A container's files are left alone until sessions pile up in it.
	if len(sessions) > 2 && !target.handlers.withScripts {
		target.handlers = p.withScripts(container.ID, target.handlers, first.PID)
		p.records[container.ID].handlers = target.handlers
	}
	outside, whole := p.table.describe(target, members)
	inInit := slices.DeleteFunc(container.Task.Processes, func(m look.Process) bool { return m.Session != target.session })
	container.Task.Processes, container.Task.Unread = append(inInit, outside...), container.Task.Unread || !whole
	for i, launch := range container.Launches {
		container.Launches[i].Runs = p.matchLaunch(container.ID, launch.PID, target.handlers)
	}
}

// findLaunches returns the lasting "runc exec" calls, by container. They run
// outside its cgroup, as children of its shim.
func (p *pass) findLaunches() map[string][]look.Process {
	launches := map[string][]look.Process{}
	for _, process := range p.table.all {
		inContainer := process.place.ContainerID != "" && !process.place.Monitor
		if p.shims[process.PPID] == nil || inContainer || process.young || process.unread || process.State == 'Z' {
			continue
		}
		pid := process.PID
		args, _ := bounded.One(p.pool, process.group("args"), func() ([]string, error) { return p.proc.Args(pid) })
		if slices.Contains(args, "exec") {
			launch := process.describe()
			launch.Interactive = slices.Contains(args, "--console-socket")
			launches[args[len(args)-1]] = append(launches[args[len(args)-1]], launch)
		}
	}
	return launches
}

// matchLaunch compares the command that runc was given, in a file, with the handlers.
func (p *pass) matchLaunch(id string, pid int, h *handlers) look.Handlers {
	runs, _ := bounded.One(p.pool, "launch "+id, func() (look.Handlers, error) {
		args, err := p.proc.Args(pid)
		if err != nil {
			return 0, err
		}
		command, err := runc.ExecArgs(path.Join(p.ProcRoot, strconv.Itoa(pid), "root", flagValue(args, "--process", "-p")))
		return h.match(command).runs, err
	})
	return runs
}

// readLogs follows the OCI runtime's error logs, at one stat for each that has not grown.
func (p *pass) readLogs(containers []*look.Container) {
	logs, bundles := make([]runc.Log, len(containers)), make([]string, len(containers))
	for i, container := range containers {
		logs[i], bundles[i] = p.records[container.ID].log, p.records[container.ID].state.Bundle
	}
	results := bounded.Each(p.pool, len(logs), func(i int) string { return "log " + bundles[i] }, func(i int) (runc.Log, error) {
		if bundles[i] == "" {
			return logs[i], nil
		}
		return logs[i].Update(bundles[i])
	})
	for i, container := range containers {
		r := p.records[container.ID]
		if results[i].Err == nil {
			r.log = results[i].Value
		}
		for class, read := range r.log.Tallies {
			if tally := &r.tallies[class]; tally.Count != read.Count {
				if tally.Count == 0 {
					tally.First = min(p.Clock.Convert(read.First), p.look.At)
				}
				tally.Count, tally.Last = read.Count, min(p.Clock.Convert(read.Last), p.look.At)
			}
		}
		container.KillEACCES, container.KillEPERM, container.ExecFailed = r.tallies[runc.KillEACCES], r.tallies[runc.KillEPERM], r.tallies[runc.ExecFailed]
		container.LogUnread = results[i].Err != nil || r.native() && r.root == "" && container.State == cri.Running
	}
}

// weighSandboxes reads the memory of each pod that may be holding it for nothing.
func (p *pass) weighSandboxes() {
	cgroups, sandboxes, odd := map[string]string{}, map[string]int{}, map[string]bool{}
	for _, container := range p.look.Containers {
		if name := p.records[container.ID].place.PodPath; name != "" {
			cgroups[container.Pod.UID] = name
		}
		odd[container.Pod.UID] = odd[container.Pod.UID] || container.State == cri.Running && container.Task.Init == look.Dead
	}
	for _, sandbox := range p.look.Sandboxes {
		if name := p.records[sandbox.ID].place.PodPath; name != "" {
			cgroups[sandbox.Pod.UID] = name
		}
		if sandbox.Ready {
			sandboxes[sandbox.Pod.UID]++
		}
	}
	for i := range p.look.Sandboxes {
		sandbox := &p.look.Sandboxes[i]
		uid := sandbox.Pod.UID
		wrong := sandbox.HoldsNetwork || sandbox.Listing == look.Gone || sandbox.Ready && sandbox.Task.Init == look.Dead || sandboxes[uid] > 1 || odd[uid]
		if wrong {
			sandbox.Memory = p.memoryOf(cgroups[uid], nil)
		}
	}
}
