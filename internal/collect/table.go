package collect

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/podlinger/podlinger/apparmor"
	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/cgroup"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/text"
	"github.com/podlinger/podlinger/procfs"
)

// youth is for how long a process may still be moved to its cgroup, or exec a
// program of the same name. What is read during it is read again.
const youth = 5 * time.Second

// process is a process, with what has been learnt of it. Exec keeps the
// identity, so all but that is dropped when the name changes.
type process struct {
	procfs.Stat
	unread bool // its stat is stale, or missing
	young  bool
	pass   int
	place  *place
	details
}

type details struct {
	placed bool
	match  match
	shim   *shim
	label  apparmor.Label
}

// place is a cgroup, shared by its processes.
type place struct {
	cgroup.Place
	path string
}

var nowhere = &place{}

func (p *process) describe() look.Process {
	return look.Process{
		PID: p.PID, Parent: p.PPID, Session: p.Session, Start: p.Start, Name: text.Clean(p.Comm),
		State: text.Clean(string(rune(p.State))), Threads: p.Threads,
		Dying:    p.State != 'Z' && (p.Killed || p.Exiting),
		Starting: strings.HasPrefix(p.Comm, "runc:[") || p.Comm == "crun",
	}
}

func (p *process) defunct() bool { return p.State == 'Z' && p.Threads <= 1 }

// nameless reports whether a process outside any container has never been read. It may be a shim, or kubelet.
func (p *process) nameless() bool {
	return p.unread && p.Start == 0 && (p.place.ContainerID == "" || p.place.Monitor)
}

// group names the reads that stop together when one of them sticks.
func (p *process) group(file string) string {
	if p.place.ContainerID != "" {
		return file + " " + p.place.ContainerID
	}
	return file + " " + strconv.Itoa(p.PID)
}

// table caches processes by PID.
type table struct {
	proc  *procfs.FS
	pool  *bounded.Pool
	byPID map[int]*process
	pass  int

	// The rest is kept for looks, not for samples.
	all         []*process
	byContainer map[string][]*process
	places      map[string]*place
	frame       *frame
}

func newTable(proc *procfs.FS, pool *bounded.Pool) *table {
	return &table{proc: proc, pool: pool, byPID: map[int]*process{}}
}

// keep returns a PID's entry, and saves it from the next prune.
func (t *table) keep(pid int) *process {
	p := t.byPID[pid]
	if p == nil {
		p = &process{Stat: procfs.Stat{PID: pid}, unread: true, young: true, place: nowhere}
		t.byPID[pid] = p
	}
	p.pass = t.pass
	return p
}

// prune drops the entries that have not been kept since the last call.
func (t *table) prune() {
	for pid, p := range t.byPID {
		if p.pass != t.pass {
			delete(t.byPID, pid)
		}
	}
	t.pass++
}

// refresh reads the processes' stat, and drops those that have ended.
func (t *table) refresh(processes []*process, now look.Time) []*process {
	alive := make([]*process, 0, len(processes))
	// In parts, so that a large node's results are not all held at once.
	for part := range slices.Chunk(processes, 1024) {
		alive = t.refreshPart(alive, part, now)
	}
	return alive
}

func (t *table) refreshPart(alive, processes []*process, now look.Time) []*process {
	pids := make([]int, len(processes))
	for i, p := range processes {
		pids[i] = p.PID
	}
	results := bounded.Each(t.pool, len(pids), func(i int) string { return processes[i].group("stat") },
		func(i int) (procfs.Stat, error) { return t.proc.Stat(pids[i]) })
	for i, p := range processes {
		switch stat, err := results[i].Value, results[i].Err; {
		case err == nil:
			if stat.Start != p.Start && p.Start != 0 {
				p.place = nowhere
			}
			if p.young || stat.Start != p.Start || stat.Comm != p.Comm {
				p.details = details{}
			}
			p.Stat, p.unread, p.young = stat, false, now-stat.Start < youth
		case procfs.Gone(err):
			delete(t.byPID, p.PID)
			continue
		default:
			p.unread = true
		}
		alive = append(alive, p)
	}
	return alive
}
