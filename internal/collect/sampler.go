package collect

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/cgroup"
	"github.com/podlinger/podlinger/internal/kube"
	"github.com/podlinger/podlinger/internal/look"
)

// sampler watches the containers that have exec handlers. While nothing runs
// in one but its own processes, a sample of it costs one read.
type sampler struct {
	clock   kube.Clock
	table   *table
	patient *bounded.Pool
	// watches belongs to the read under way in the group "members".
	watches map[string]*cgroup.Watch

	mu      sync.Mutex // guards the rest, which looks use too
	tree    *cgroup.Tree
	targets []target
	aimed   bool          // targets has changed
	stuck   error         // why the last sample is not whole
	last    look.Time     // of the last that was
	gap     time.Duration // the longest between two such, since the last look
	// recent maps the PIDs of execs to their containers, for denial records
	// that are read after their sender has ended.
	recent, older map[int]string
}

func (p *pass) aimSampler() {
	var targets []target
	for i := range p.look.Containers {
		if target, ok := p.targetOf(&p.look.Containers[i]); ok && p.tree != nil {
			targets = append(targets, target)
		}
	}
	s := &p.sampler
	s.mu.Lock()
	defer s.mu.Unlock()
	// Without /proc no container seems to run, and the last targets are the best known.
	if p.look.OK(look.SourceProc) {
		s.tree, s.targets, s.aimed = p.tree, targets, true
	}
	if s.last != 0 {
		p.look.SampleGap, s.gap = max(s.gap, p.look.At-s.last), 0
	}
	s.older, s.recent = s.recent, map[int]string{}
}

func (s *sampler) containerOf(pid int) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id, ok := s.recent[pid]; ok {
		return id
	}
	return s.older[pid]
}

// Sample reads the exec sessions of the containers that the last look aimed it at.
func (c *Collector) Sample() *look.Sample {
	s := &c.sampler
	now, _ := s.clock()
	targets, lists := s.listMembers(now)
	members := make([][]*process, len(targets))
	var stale []*process
	for i, target := range targets {
		var outside bool
		for _, pid := range lists[i].Value {
			p := s.table.keep(pid)
			if p.young || p.unread || p.Session != target.session && now-p.Start < restless {
				if p.place == nowhere {
					p.place = target.place
				}
				stale = append(stale, p)
			}
			outside = outside || p.Session != target.session
		}
		if outside {
			for _, pid := range lists[i].Value {
				members[i] = append(members[i], s.table.byPID[pid])
			}
		}
	}
	s.table.refresh(stale, now)
	s.table.prune()

	sample := &look.Sample{At: now}
	for i, target := range targets {
		alive := slices.DeleteFunc(members[i], func(p *process) bool { return s.table.byPID[p.PID] == nil || p.defunct() })
		if len(alive) == 0 {
			continue
		}
		// The old ones of a long leak are left to the looks.
		outside, _ := s.table.describe(target, alive)
		if outside = slices.DeleteFunc(outside, func(p look.Process) bool { return p.Runs == 0 && now-p.Start >= restless }); len(outside) > 0 {
			if sample.Containers == nil {
				sample.Containers = map[string][]look.Process{}
			}
			slices.SortFunc(outside, func(a, b look.Process) int { return cmp.Compare(b.Start, a.Start) })
			sample.Containers[target.id] = outside[:min(len(outside), maxSampled)]
			s.remember(target.id, outside)
		}
	}
	return sample
}

const (
	// restless is for how long an exec's process is read again at every sample.
	restless   = 30 * time.Second
	maxSampled = 64 // of one container, the newest first
	maxRecent  = 8192
)

func (s *sampler) remember(id string, processes []look.Process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, process := range processes {
		if len(s.recent) < maxRecent {
			s.recent[process.PID] = id
		}
	}
}
