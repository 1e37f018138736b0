package collect

import (
	"cmp"
	"slices"

	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/text"
)

// findStrays lists the containers that the OCI runtime or a pod's cgroup has, and CRI has not.
func (p *pass) findStrays() {
	if !p.look.OK(look.SourceCRI) || !p.look.OK(look.SourceProc) {
		return
	}
	listed := p.listed()
	for id, members := range p.table.byContainer {
		if !listed[id] && members[0].place.PodUID != "" {
			p.record(id)
		}
	}
	// Every containerd on the node shares one state root.
	foreign := map[string]bool{}
	for pid, process := range p.shims {
		if !process.shim.exec && !slices.ContainsFunc(p.look.Shims, func(s look.Shim) bool { return s.Process.PID == pid }) {
			foreign[process.shim.id] = true
		}
	}
	delete(foreign, "")
	for _, id := range p.sortedRecords() {
		r := p.records[id]
		if listed[id] || r.used != p.looks || foreign[id] || foreign[r.spec.SandboxID] {
			continue
		}
		task := p.task(id)
		ownRoot := r.root != "" && p.runtime.traits().OwnsRoots
		if !ownRoot && r.spec.Pod == "" && r.place.PodUID == "" {
			continue
		}
		stray := look.Stray{ID: text.Clean(id), Name: text.Clean(r.spec.Container), SandboxID: text.Clean(r.spec.SandboxID),
			Pod:     look.PodRef{Namespace: text.Clean(r.spec.Namespace), Name: text.Clean(r.spec.Pod), UID: text.Clean(cmp.Or(r.spec.PodUID, r.place.PodUID))},
			Runtime: r.state.Runtime, Root: text.Clean(r.root), Created: p.createdAt(r, r.state.Created), Task: task}
		if live := task.Live(); len(live) > 0 {
			stray.Created = cmp.Or(stray.Created, live[0].Start)
			stray.IP, stray.Memory = p.podAddress(live[0].PID), p.memoryOf(r.place.Path, live)
		}
		p.look.Strays = append(p.look.Strays, stray)
	}
}

func (p *pass) memoryOf(cgroup string, processes []look.Process) uint64 {
	if p.tree != nil && cgroup != "" {
		if used, err := p.tree.MemoryBytes(cgroup); err == nil {
			return used
		}
	}
	var sum uint64
	for _, process := range processes {
		resident, _ := p.proc.ResidentBytes(process.PID)
		sum += resident
	}
	return sum
}

// podAddress returns a process's address, unless it is on the node's network.
func (p *pass) podAddress(pid int) string {
	own, _ := p.proc.Addresses(pid)
	node, _ := p.proc.Addresses(1)
	if len(own) == 0 || slices.Contains(node, own[0]) {
		return ""
	}
	return own[0].String()
}

// findCgroups lists the pod cgroups that have no sandbox.
func (p *pass) findCgroups() error {
	pods, err := bounded.One(p.pool, "cgroup tree", p.tree.Pods)
	if err != nil {
		return err
	}
	sandboxed := make(map[string]bool, len(p.look.Sandboxes))
	for _, sandbox := range p.look.Sandboxes {
		sandboxed[sandbox.Pod.UID] = true
	}
	for _, pod := range pods {
		if sandboxed[pod.UID] {
			continue
		}
		r := p.record("cgroup " + pod.Path)
		created, err := p.tree.Created(pod)
		if err != nil {
			continue // removed since it was listed
		}
		found := look.Cgroup{PodUID: pod.UID, Path: text.Clean(pod.Path), Controllers: pod.Controllers, Created: p.createdAt(r, created)}
		// A manifest without a UID and without a sandbox could be anyone's.
		switch known, anonymous := p.pods[pod.UID], p.pods[""]; {
		case !p.look.OK(look.SourcePods):
		case known != nil && known.Removed == 0:
			found.Listing = look.Listed
		case anonymous == nil || anonymous.Removed != 0:
			found.Listing = look.Gone
		}
		if found.Listing == look.Gone {
			found.Processes = describeAll(slices.DeleteFunc(slices.Clone(p.table.all), func(m *process) bool { return m.place.PodPath != pod.Path }))
			found.Memory = p.memoryOf(pod.Path, found.Processes)
		}
		p.look.Cgroups = append(p.look.Cgroups, found)
	}
	return nil
}
