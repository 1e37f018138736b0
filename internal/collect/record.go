package collect

import (
	"strings"

	"github.com/podlinger/podlinger/apparmor"
	"github.com/podlinger/podlinger/cri"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/runc"
)

// record is what is remembered of one sandbox, container or stray. Times are
// converted once, so that a step of the wall clock does not move them.
type record struct {
	used    int // the look that last needed it
	created look.Time

	// From the OCI runtime.
	root    string // "" while it has no state
	state   runc.State
	spec    runc.Spec
	specErr error
	log     runc.Log
	tallies [len(runc.Log{}.Tallies)]look.Tally

	// From CRI.
	status            cri.ContainerStatus
	statusOf          cri.State // the state in which status was read
	statusRetry       look.Time
	started, finished look.Time
	stopSignal        apparmor.Signal

	// Of a sandbox.
	ip           string
	released     bool // NotReady, with its network torn down
	statusUnread bool
	shimHung     bool
	shimAsked    int
	gone         bool // the API server has said so

	// From /proc.
	initStart  look.Time
	place      *place
	canKill    bool
	canKillErr error // why canKill is not known
	handlers   *handlers
	programs   []string // what the shim runs to signal it: the OCI runtime, after any wrapper
}

func (p *pass) record(id string) *record {
	r := p.records[id]
	if r == nil {
		r = &record{place: nowhere}
		p.records[id] = r
	}
	r.used = p.looks
	return r
}

func (p *pass) forget() {
	for id, r := range p.records {
		if r.used != p.looks {
			delete(p.records, id)
		}
	}
}

// native reports whether the runtime should have a process on the node for
// it. Kata, gVisor and Wasm shims have other types.
func (r *record) native() bool {
	return r.root != "" || strings.Contains(r.status.RuntimeType, ".runc.") && !strings.Contains(r.status.Binary, "runsc")
}
