package collect

import (
	"errors"
	"os"
	"slices"

	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/runtimes"
)

// expectedSockets returns the sockets that ought to answer, as their runtime has pods.
// A containerd shim names its socket. The others' monitors do not, and the socket may
// have been moved, so the usual one is expected only once the daemon has no process.
func (c *Collector) expectedSockets() []string {
	var sockets []string
	var crioPods, dockerPods bool
	for _, p := range c.table.all {
		if s := p.shim; s != nil && !s.nested {
			if s.namespace == containerdNamespace && s.address != "" && !slices.Contains(sockets, s.address) {
				sockets = append(sockets, s.address)
			}
			crioPods = crioPods || s.conmon && !s.podman
		} else if p.place.PodUID != "" && !dockerPods {
			parent := c.table.byPID[p.PPID]
			dockerPods = parent != nil && parent.shim != nil && parent.shim.namespace == dockerNamespace && !parent.shim.nested
		}
	}
	if crioPods && !c.table.runs("crio") {
		sockets = append(sockets, runtimes.CRIO.Socket)
	}
	// k3s has cri-dockerd built in, with a socket of its own.
	if dockerPods && !c.table.runs("cri-dockerd") {
		if _, err := c.runtime.findSocket(runtimes.CRIDockerd.Socket); err == nil {
			sockets = append(sockets, runtimes.CRIDockerd.Socket)
		}
	}
	return sockets
}

// findSocket returns where a socket of the node is found from here.
func (r *runtime) findSocket(endpoint string) (string, error) {
	host := r.host
	return bounded.One(r.pool, "socket", func() (string, error) {
		socket := host.Path(endpoint)
		_, err := os.Stat(socket)
		return socket, errors.Unwrap(err)
	})
}

// runs reports whether the node itself has a live process of that name.
func (t *table) runs(name string) bool {
	return slices.ContainsFunc(t.all, func(p *process) bool { return p.Comm == name && p.place.PodUID == "" && !p.defunct() })
}
