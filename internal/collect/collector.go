// Package collect does all of the agent's reading: a full look at the node,
// and between looks a sample of the containers that have exec handlers. It
// owns the caches and the deadlines, judges nothing, and lets no argument out.
// Any call that names a file can block for ever, so each goes through a bounded pool.
package collect

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/cgroup"
	"github.com/podlinger/podlinger/internal/hostfs"
	"github.com/podlinger/podlinger/internal/kube"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/text"
	"github.com/podlinger/podlinger/procfs"
	"github.com/podlinger/podlinger/report"
)

const (
	// readPatience is how long a read of one process, container or cgroup may take.
	readPatience = 2 * time.Second
	// sourcePatience is for the few reads that a whole source depends on, which are slow on a busy node.
	sourcePatience = 10 * time.Second
)

// Pods is the API server, or the manifests that stand in for it.
type Pods interface {
	Pods() ([]*kube.Pod, error)
	Gone(context.Context, look.PodRef) (bool, error)
	Events(context.Context, *kube.Pod) ([]look.Event, error)
}

// Options says where to read.
type Options struct {
	Node     string
	Endpoint string // the CRI socket; found if empty
	Host     hostfs.FS
	ProcRoot string
	AuditLog string
	Pods     Pods // nil without an API server
	Clock    kube.Clock
}

// SystemClock reads the boot clock and the wall clock.
func SystemClock() (look.Time, time.Time) {
	var boot unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &boot) // cannot fail with a valid clock
	return look.Time(boot.Nano()), time.Now().Round(0)
}

// Collector reads one node. Look and Sample may each be called from a
// goroutine of its own.
type Collector struct {
	Options
	pool    *bounded.Pool
	patient *bounded.Pool // with sourcePatience
	proc    *procfs.FS
	tree    *cgroup.Tree
	table   *table
	runtime runtime
	records map[string]*record // by the ID of a sandbox, container or stray
	events  map[string]*eventCache
	known   []*kube.Pod // the last that could be read
	guard   *guard
	denials denials
	sampler sampler
	looks   int
}

// New returns a collector. Only /proc is needed to start.
func New(options Options) (*Collector, error) {
	return newCollector(options, bounded.NewPool(readPatience), bounded.NewPool(sourcePatience))
}

func newCollector(options Options, pool, patient *bounded.Pool) (*Collector, error) {
	proc, err := procfs.Open(options.ProcRoot)
	if err != nil {
		return nil, err
	}
	c := &Collector{Options: options, pool: pool, patient: patient, proc: proc,
		records: map[string]*record{}, events: map[string]*eventCache{}}
	c.table = newTable(proc, c.pool)
	c.runtime = runtime{host: options.Host, pool: c.patient, given: options.Endpoint}
	c.guard = newGuard(c)
	c.denials = newDenials(options)
	c.sampler = sampler{table: newTable(proc, c.pool), patient: c.patient, clock: options.Clock}
	return c, nil
}

// Close releases the collector, once Look and Sample have returned.
func (c *Collector) Close() error {
	c.runtime.disconnect()
	c.sampler.close()
	return c.proc.Close()
}

// pass is one look in the making.
type pass struct {
	*Collector
	look *look.Look
	// pods holds the API's pods by the UID that the runtime knows.
	pods map[string]*kube.Pod
	// shims holds every shim and conmon by PID, those of other runtimes too.
	shims map[int]*process
	// Why the cgroups, and the node's count of PIDs, could not be read.
	cgroupErr, nodePIDsErr error
	// rulings holds AppArmor's answers, as most containers put the same question.
	rulings map[question]bounded.Result[ruling]
}

// Look reads every source. It also reads the events of the suspects, which are pod UIDs.
func (c *Collector) Look(ctx context.Context, suspects []string) *look.Look {
	p := &pass{Collector: c, look: &look.Look{Node: c.Node}}
	p.cgroupErr = p.openCgroups()
	if c.looks++; c.looks == 1 {
		_ = p.readProcesses() // the shims say where their runtime listens
	}
	// CRI goes first, so that what it calls running has had time to show in /proc.
	p.report(look.SourceCRI, p.listRuntime(ctx))
	if runtime := p.look.Runtime; p.look.OK(look.SourceCRI) {
		p.look.Sources[0].Message = runtime.Name + " " + runtime.Version + " at " + runtime.Endpoint
	}
	p.readStatuses(ctx)
	p.report(look.SourceProc, p.readProcesses())
	p.report(look.SourceRunc, p.readStates())
	p.describeTasks()
	p.report(look.SourcePods, p.readPods(ctx))
	p.describeShims(ctx)
	p.describeContainers()
	p.findStrays()
	if p.cgroupErr == nil {
		p.cgroupErr = p.findCgroups()
	}
	p.report(look.SourceCgroup, cmp.Or(p.cgroupErr, p.sampler.failure()))
	p.report(look.SourceAppArmor, p.readConfinement(ctx))
	p.report(look.SourceAuditLog, p.readDenials())
	p.readSuspects(ctx, suspects)
	p.readVolumes()
	p.aimSampler()
	p.forget()
	return p.look
}

// notApplicable is the error of a source that this node does not have.
type notApplicable string

func (n notApplicable) Error() string { return string(n) }

func (p *pass) report(name string, err error) {
	source := report.Source{Name: name, Status: report.SourceOK}
	if err != nil {
		source.Status, source.Message = report.SourceUnavailable, text.Clean(text.Truncate(err.Error(), 400))
		if errors.As(err, new(notApplicable)) {
			source.Status = report.SourceNotApplicable
		}
	}
	p.look.Sources = append(p.look.Sources, source)
}
