package collect

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/cgroup"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/procfs"
)

var errOwnPIDs = errors.New("only this container's processes are in view: set hostPID")

// readProcesses reads each process's stat, and the cgroup of those that are new.
func (p *pass) readProcesses() error {
	t := p.table
	p.look.At, p.look.Wall = p.Clock()
	p.shims, t.all, t.byContainer = nil, nil, nil
	pids, err := bounded.One(p.patient, "processes", p.proc.PIDs)
	if err != nil {
		return err
	}
	if t.frame == nil {
		tree := p.tree
		if t.frame, err = bounded.One(p.patient, "frame", func() (*frame, error) { return findFrame(p.proc, tree) }); err != nil {
			return err
		}
	}
	listed := make([]*process, len(pids))
	for i, pid := range pids {
		listed[i] = t.keep(pid)
	}
	t.all = t.refresh(listed, p.look.At)
	t.prune()
	if err := t.locate(p.patient); err != nil {
		return fmt.Errorf("cannot tell whose a new process is: %w", err)
	}
	if p.look.Kubelet, p.look.KubeletStart = kubeletState(t.all); p.look.Kubelet == "" {
		return errors.New("a process that may be kubelet could not be read")
	}
	p.findShims()
	p.look.PIDs, p.nodePIDsErr = p.nodePIDs()
	return nil
}

// frame turns the cgroup paths of /proc, which are relative to the reader's
// cgroup namespace, into the node's own.
type frame struct {
	base   string // the root of our namespace
	prefix string // the node's own cgroup, where the node is a container
}

func findFrame(proc *procfs.FS, tree *cgroup.Tree) (*frame, error) {
	first, err := proc.Cgroup(1)
	if err != nil {
		return nil, fmt.Errorf("PID 1 is hidden, so other processes may be: %w", err)
	}
	f := &frame{base: "/"}
	if strings.HasPrefix(first, "/..") {
		if tree != nil {
			f.base = tree.Find(os.Getpid())
		}
		if tree == nil || f.base == "" {
			return nil, errors.New("cannot tell whose a process is: the node's /sys/fs/cgroup is not in view")
		}
	}
	place := cgroup.Locate(path.Join(f.base, first))
	if stat, err := proc.Stat(1); place.PodUID != "" || err == nil && (stat.Comm == "pause" || stat.Comm == "podlinger") {
		return nil, errOwnPIDs
	}
	f.prefix = place.Path
	return f, nil
}

// locate joins processes to containers by cgroup. Parents and PID namespaces
// mislead under hostPID and shareProcessNamespace. On older kernels one lock
// holds up every process's file, so they are one group.
func (t *table) locate(pool *bounded.Pool) error {
	var unplaced []*process
	var stats []procfs.Stat
	for _, p := range t.all {
		if !p.placed && !p.Kernel {
			unplaced, stats = append(unplaced, p), append(stats, p.Stat)
		}
	}
	results := bounded.Each(pool, len(unplaced), func(int) string { return "cgroup" },
		func(i int) (string, error) { return readCgroup(t.proc, stats[i]) })
	if slices.ContainsFunc(results, func(r bounded.Result[string]) bool { return errors.Is(r.Err, bounded.ErrStuck) }) {
		return bounded.ErrStuck
	}
	known := t.places
	t.places = make(map[string]*place, len(known))
	for i, p := range unplaced {
		if results[i].Err != nil {
			continue
		}
		p.placed = true
		name := path.Join("/", strings.TrimPrefix(path.Join(t.frame.base, results[i].Value), t.frame.prefix))
		// On v1 a process shows "/" from the moment that it starts to exit.
		if name == "/" && (p.Exiting || p.State == 'Z') {
			continue
		}
		if p.place = t.places[name]; p.place == nil {
			if p.place = known[name]; p.place == nil {
				p.place = &place{Place: cgroup.Locate(name), path: name}
			}
			t.places[name] = p.place
		}
	}
	t.byContainer = map[string][]*process{}
	for _, p := range t.all {
		if parent := t.byPID[p.PPID]; p.place == nowhere && p.State == 'Z' && parent != nil {
			p.place = parent.place
		}
		if id := p.place.ContainerID; id != "" && !p.place.Monitor {
			t.byContainer[id] = append(t.byContainer[id], p)
		}
	}
	return nil
}

// readCgroup asks a thread that still lives, if the leader does not.
func readCgroup(proc *procfs.FS, stat procfs.Stat) (string, error) {
	if stat.State == 'Z' && stat.Threads > 1 {
		threads, _ := proc.Threads(stat.PID)
		if i := slices.IndexFunc(threads, func(thread procfs.Stat) bool { return !thread.Exiting }); i >= 0 {
			return proc.Cgroup(threads[i].PID)
		}
	}
	return proc.Cgroup(stat.PID)
}

// kubeletNames are kubelet, and the programs that embed it.
var kubeletNames = []string{"kubelet", "kubelite", "hyperkube", "microshift", "k3s", "k3s-server", "k3s-agent", "k3s server", "k3s agent"}

func kubeletState(processes []*process) (look.Kubelet, look.Time) {
	state := look.KubeletAbsent
	for _, p := range processes {
		if p.nameless() && state == look.KubeletAbsent {
			state = ""
		}
		if p.place.PodUID != "" || p.defunct() || !slices.Contains(kubeletNames, p.Comm) {
			continue
		}
		if p.State != 'T' && p.State != 't' {
			return look.KubeletRunning, p.Start
		}
		state = look.KubeletStopped
	}
	return state, 0
}

func describeAll(processes []*process) []look.Process {
	described := slices.Grow([]look.Process(nil), len(processes))
	for _, p := range processes {
		if !p.unread {
			described = append(described, p.describe())
		}
	}
	return described
}
