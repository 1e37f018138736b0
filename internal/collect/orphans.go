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

// podAddress returns a process's address, unless it is on the node's network.
func (p *pass) podAddress(pid int) string {
	address, _ := bounded.One(p.pool, "addresses", func() (string, error) {
		own, _ := p.proc.Addresses(pid)
		node, _ := p.proc.Addresses(1)
		if len(own) == 0 || slices.Contains(node, own[0]) {
			return "", nil
		}
		return own[0].String(), nil
	})
	return address
}
