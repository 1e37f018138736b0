package collect

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/text"
	"github.com/podlinger/podlinger/procfs"
)

// shim is what a containerd shim's or a conmon's command line says.
type shim struct {
	id        string
	namespace string
	address   string
	conmon    bool
	runtime   string // conmon's OCI runtime
	exec      bool   // a conmon for one exec
	podman    bool
	nested    bool // in another PID namespace than the node's
}

func parseShim(name string, args []string) *shim {
	if name == "conmon" {
		return &shim{conmon: true, id: flagValue(args, "-c", "--cid"), runtime: flagValue(args, "-r", "--runtime"),
			exec:   slices.Contains(args, "-e") || slices.Contains(args, "--exec"),
			podman: !strings.HasPrefix(flagValue(args, "-n", "--name"), "k8s_")}
	}
	parsed := &shim{id: flagValue(args, "-id"), namespace: flagValue(args, "-namespace")}
	if address := flagValue(args, "-address"); address != "" {
		parsed.address = cleanSocket(address)
	}
	return parsed
}

func flagValue(args []string, names ...string) string {
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case !slices.Contains(names, name):
		case joined:
			return strings.Clone(value)
		case i+1 < len(args):
			return strings.Clone(args[i+1])
		}
	}
	return ""
}

// findShims skips what runs in a container: that is a workload imitating a
// shim, or a nested cluster's.
func (p *pass) findShims() {
	p.shims, p.look.ShimUnread = map[int]*process{}, slices.ContainsFunc(p.table.all, (*process).nameless)
	var unread []*process
	var pids []int
	for _, process := range p.table.all {
		inContainer := (process.place.ContainerID != "" || process.place.PodUID != "") && !process.place.Monitor
		if process.Comm != "conmon" && !strings.HasPrefix(process.Comm, "containerd-shim") || inContainer || !process.placed || process.defunct() {
			continue
		}
		if p.shims[process.PID] = process; process.shim == nil {
			unread, pids = append(unread, process), append(pids, process.PID)
		}
	}
	results := bounded.Each(p.pool, len(pids), func(i int) string { return unread[i].group("args") }, func(i int) (*shim, error) {
		stat, err := p.proc.Stat(pids[i])
		args, argsErr := p.proc.Args(pids[i])
		parsed := parseShim(stat.Comm, args)
		if cwd, err := p.proc.Link(pids[i], "cwd"); parsed.id == "" && err == nil && !parsed.conmon {
			parsed.id = path.Base(strings.TrimSuffix(cwd, " (deleted)")) // a shim works in its bundle
			if len(parsed.id) != 64 {
				parsed.id = ""
			}
		}
		own, ownErr := p.proc.Link(pids[i], "ns/pid")
		node, nodeErr := p.proc.Link(1, "ns/pid")
		parsed.nested = ownErr == nil && nodeErr == nil && own != node
		return parsed, errors.Join(err, argsErr)
	})
	for i, process := range unread {
		if process.shim = results[i].Value; results[i].Err != nil {
			process.shim, p.look.ShimUnread = nil, p.look.ShimUnread || !procfs.Gone(results[i].Err)
			delete(p.shims, process.PID)
		}
	}
}

// describeShims lists the shims of this node's runtime, and asks some whether they answer.
func (p *pass) describeShims(ctx context.Context) {
	children := make(map[int][]*process, len(p.shims))
	for _, process := range p.table.all {
		if p.shims[process.PPID] != nil {
			children[process.PPID] = append(children[process.PPID], process)
		}
	}
	listed := p.listed()
	// The socket may be a proxy's, or go by two names.
	addresses := []string{p.runtime.endpoint}
	for _, process := range p.shims {
		if listed[process.shim.id] && !slices.Contains(addresses, process.shim.address) {
			addresses = append(addresses, process.shim.address)
		}
	}
	troubled := make(map[string]bool, len(p.shims))
	var idle, idlePIDs []int // those that may be orphans: their places in the look, and their PIDs
	p.look.Shims = slices.Grow(p.look.Shims, len(p.shims))
	for _, pid := range slices.Sorted(maps.Keys(p.shims)) {
		process := p.shims[pid]
		if !p.isOurs(process.shim, addresses, children[pid]) {
			continue
		}
		described := look.Shim{Process: process.describe(), ID: text.Clean(process.shim.id)}
		for _, child := range children[pid] {
			if id := child.place.ContainerID; id != "" && !slices.Contains(described.Serves, id) {
				described.Serves = append(described.Serves, id)
			}
		}
		if !listed[described.ID] || len(children[pid]) == 0 {
			described.Children = describeAll(children[pid])
			idle, idlePIDs = append(idle, len(p.look.Shims)), append(idlePIDs, pid)
		}
		troubled[described.ID] = process.State != 'S' && process.State != 'R' || anyDefunct(children[pid])
		p.look.Shims = append(p.look.Shims, described)
	}
	for i, resident := range p.residentBytes(idlePIDs) {
		p.look.Shims[idle[i]].Memory = resident.Value
	}
	p.askShims(ctx, troubled)
}

// isOurs leaves out the shims of Docker's, BuildKit's or Podman's own
// containers, and those of another containerd.
func (p *pass) isOurs(s *shim, addresses []string, children []*process) bool {
	switch {
	case s.nested || s.exec:
		return false
	case s.conmon:
		return p.runtime.traits().Conmon && !s.podman
	case p.runtime.traits().Dockerd:
		return s.namespace == dockerNamespace && slices.ContainsFunc(children, func(child *process) bool { return child.place.PodUID != "" })
	default:
		return s.namespace == containerdNamespace && slices.Contains(addresses, s.address)
	}
}

// listed returns the IDs of CRI's sandboxes and containers.
func (p *pass) listed() map[string]bool {
	ids := make(map[string]bool, len(p.look.Sandboxes)+len(p.look.Containers))
	for _, sandbox := range p.look.Sandboxes {
		ids[sandbox.ID] = true
	}
	for _, container := range p.look.Containers {
		ids[container.ID] = true
	}
	return ids
}

func anyDefunct(processes []*process) bool { return slices.ContainsFunc(processes, (*process).defunct) }
