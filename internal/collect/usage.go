package collect

import (
	"errors"
	"path"

	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/look"
)

// memoryOf returns what a cgroup holds, else what the processes do. It decides no finding, so a failure is 0.
func (p *pass) memoryOf(cgroup string, processes []look.Process) (sum uint64) {
	if tree := p.tree; tree != nil && cgroup != "" {
		if used, err := bounded.One(p.pool, "cgroup memory", func() (uint64, error) { return tree.MemoryBytes(cgroup) }); err == nil {
			return used
		}
	}
	pids := make([]int, len(processes))
	for i, process := range processes {
		pids[i] = process.PID
	}
	for _, resident := range p.residentBytes(pids) {
		sum += resident.Value
	}
	return sum
}

// residentBytes has one group for all, so that a mere figure cannot fill the pool.
func (p *pass) residentBytes(pids []int) []bounded.Result[uint64] {
	return bounded.Each(p.pool, len(pids), func(int) string { return "status" }, func(i int) (uint64, error) { return p.proc.ResidentBytes(pids[i]) })
}

func (p *pass) nodePIDs() (look.PIDUsage, error) {
	return bounded.One(p.pool, "node PIDs", func() (look.PIDUsage, error) {
		used, limit, err := p.proc.PIDUsage()
		if err != nil {
			return look.PIDUsage{}, err
		}
		return look.PIDUsage{Of: "node", Used: used, Limit: limit}, nil
	})
}

// tightestPIDLimit fails only if a read sticks: most cgroups have no limit to read.
func (p *pass) tightestPIDLimit(at *place) (look.PIDUsage, error) {
	tree, tightest := p.tree, p.look.PIDs
	if errors.Is(p.nodePIDsErr, bounded.ErrStuck) {
		return tightest, p.nodePIDsErr
	} else if tree == nil || at.Path == "" {
		return tightest, nil
	}
	return bounded.One(p.pool, "cgroup PIDs", func() (look.PIDUsage, error) {
		for name := at.Path; name != "/"; name = path.Dir(name) {
			used, limit, err := tree.PIDUsage(name)
			if err != nil || limit == 0 || tightest.Limit != 0 && int(limit)-int(used) >= tightest.Limit-tightest.Used {
				continue
			}
			tightest = look.PIDUsage{Of: "node", Used: int(used), Limit: int(limit)}
			switch name {
			case at.Path:
				tightest.Of = "container"
			case at.PodPath:
				tightest.Of = "pod"
			}
		}
		return tightest, nil
	})
}
