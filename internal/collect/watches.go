package collect

import (
	"cmp"
	"time"

	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/cgroup"
	"github.com/podlinger/podlinger/internal/look"
)

// listMembers returns the targets, and the PIDs in each.
func (s *sampler) listMembers(now look.Time) ([]target, []bounded.Result[[]int]) {
	s.mu.Lock()
	tree, targets, aimed := s.tree, s.targets, s.aimed
	s.aimed = false
	s.mu.Unlock()
	if aimed {
		if err := s.watch(tree, targets); err != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.aimed, s.stuck = true, err
			return nil, nil
		}
	}
	lists := bounded.Each(s.patient, len(targets), func(int) string { return "members" }, func(i int) (pids []int, _ error) {
		for _, name := range targets[i].cgroups {
			// A cgroup that cannot be read is gone, or the next look will say so.
			pids, _ = s.watches[name].PIDs(pids)
		}
		return pids, nil
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stuck = nil
	for _, list := range lists {
		s.stuck = cmp.Or(s.stuck, list.Err)
	}
	if s.stuck == nil {
		s.gap, s.last = max(s.gap, now-cmp.Or(s.last, now)), now
	}
	return targets, lists
}

// failure returns why samples are being missed, if a read is to blame.
func (s *sampler) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stuck
}

// watch keeps one watch for each cgroup of the targets, and closes the others.
func (s *sampler) watch(tree *cgroup.Tree, targets []target) error {
	_, err := bounded.One(s.patient, "members", func() (struct{}, error) {
		watches := map[string]*cgroup.Watch{}
		for _, target := range targets {
			for _, name := range target.cgroups {
				if watches[name] = cmp.Or(watches[name], s.watches[name]); watches[name] == nil {
					watches[name] = tree.Watch(name)
				}
				delete(s.watches, name)
			}
		}
		for _, watch := range s.watches {
			watch.Close()
		}
		s.watches = watches
		return struct{}{}, nil
	})
	return err
}

// close closes every watch: at once, or else after a read that is stuck has returned.
func (s *sampler) close() {
	if s.watch(nil, nil) == nil {
		return
	}
	go func() {
		for s.watch(nil, nil) != nil {
			time.Sleep(time.Second)
		}
	}()
}
