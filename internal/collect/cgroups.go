package collect

import (
	"errors"
	"slices"
	"time"

	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/cgroup"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/text"
)

// cgroupTree is the group of the reads that only walk the tree. One lock holds them all up.
const cgroupTree = "cgroup tree"

func (p *pass) openCgroups() (err error) {
	if p.tree == nil {
		if p.tree, err = bounded.One(p.patient, cgroupTree, func() (*cgroup.Tree, error) { return cgroup.Open(p.Host.Path("/sys/fs/cgroup")) }); err != nil {
			return err
		}
	}
	p.look.CgroupVersion = p.tree.Version()
	return nil
}

// canKill reports whether a cgroup has cgroup.kill.
func (p *pass) canKill(name string) (bool, error) {
	tree := p.tree
	if tree == nil {
		return false, p.cgroupErr
	}
	return bounded.One(p.patient, cgroupTree, func() (bool, error) { return tree.CanKill(name), nil })
}

// findCgroups lists the pod cgroups that have no sandbox.
func (p *pass) findCgroups() error {
	tree := p.tree
	pods, err := bounded.One(p.patient, cgroupTree, tree.Pods)
	if err != nil {
		return err
	}
	sandboxed := make(map[string]bool, len(p.look.Sandboxes))
	for _, sandbox := range p.look.Sandboxes {
		sandboxed[sandbox.Pod.UID] = true
	}
	pods = slices.DeleteFunc(pods, func(pod cgroup.Pod) bool { return sandboxed[pod.UID] })
	created := bounded.Each(p.patient, len(pods), func(int) string { return cgroupTree }, func(i int) (time.Time, error) { return tree.Created(pods[i]) })
	for i, pod := range pods {
		r := p.record("cgroup " + pod.Path)
		if errors.Is(created[i].Err, bounded.ErrStuck) {
			return created[i].Err
		} else if created[i].Err != nil {
			continue // removed since it was listed
		}
		found := look.Cgroup{PodUID: pod.UID, Path: text.Clean(pod.Path), Controllers: pod.Controllers, Created: p.createdAt(r, created[i].Value)}
		// A manifest without a UID and without a sandbox could be anyone's.
		switch known, anonymous := p.pods[pod.UID], p.pods[""]; {
		case !p.look.OK(look.SourcePods):
		case known != nil && known.Removed == 0:
			found.Listing = look.Listed
		case anonymous == nil || anonymous.Removed != 0:
			found.Listing = look.Gone
		}
		if found.Listing == look.Gone {
			found.Processes = describeAll(slices.DeleteFunc(slices.Clone(p.table.all), func(m *process) bool { return m.place.PodPath != pod.Path }))
			found.Memory = p.memoryOf(pod.Path, found.Processes)
		}
		p.look.Cgroups = append(p.look.Cgroups, found)
	}
	return nil
}
