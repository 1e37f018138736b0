package collect

import (
	"slices"
	"strings"
	"sync"

	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/text"
	"github.com/podlinger/podlinger/procfs"
)

// Enough to name a cause; a container may have thousands of threads.
const (
	maxInspected = 256
	maxBlocked   = 16
)

// readStopping looks into a container whose pod is past its deadline, or whose
// init has been killed. Elsewhere a long sleep or a freeze is nobody's concern.
func (p *pass) readStopping(container *look.Container) *look.Stopping {
	members, first := p.members(container.ID)
	pod := p.pods[container.Pod.UID]
	overdue := pod != nil && pod.Deleting() && p.look.At > pod.Deadline
	killed := first != nil && !first.defunct() && (first.Killed || first.Exiting)
	if !overdue && !killed {
		return nil
	}
	var pids []int
	for _, member := range members[:min(len(members), maxInspected)] {
		if !member.defunct() {
			pids = append(pids, member.PID)
		}
	}
	stopping := &look.Stopping{}
	results := bounded.Each(p.pool, len(pids), func(int) string { return "threads " + container.ID },
		func(i int) ([]procfs.Stat, error) { return p.proc.Threads(pids[i]) })
	for i, result := range results {
		stopping.Unread = stopping.Unread || result.Err != nil && !procfs.Gone(result.Err)
		// A leader that has ended alone looks the same as a killed one, but for its threads.
		if killed && pids[i] == first.PID && len(result.Value) > 0 {
			stopping.Killed = !slices.ContainsFunc(result.Value, func(t procfs.Stat) bool { return !t.Killed && !t.Exiting })
		}
		for _, thread := range result.Value {
			if thread.State == 'D' && len(stopping.Blocked) < maxBlocked {
				blocked := (&process{Stat: thread}).describe()
				channel, _ := bounded.One(p.pool, "wchan "+container.ID, func() (string, error) { return p.proc.WaitChannel(thread.PID) })
				blocked.Parent, blocked.WaitsIn = pids[i], text.Clean(channel)
				stopping.Blocked = append(stopping.Blocked, blocked)
			}
		}
	}
	if !overdue && !stopping.Killed && !stopping.Unread {
		return nil
	}
	if tree, name := p.tree, p.records[container.ID].place.Path; tree != nil && name != "" {
		frozen, err := bounded.One(p.pool, "freezer", func() (string, error) { return tree.Frozen(name) })
		stopping.Frozen, stopping.Unread = text.Clean(frozen), stopping.Unread || err != nil && !procfs.Gone(err)
	}
	return stopping
}

// readVolumes reads the node's mount table if any pod is past its deadline.
func (p *pass) readVolumes() {
	mounts := sync.OnceValues(func() ([]procfs.Mount, error) {
		return bounded.One(p.pool, "mounts", func() ([]procfs.Mount, error) { return p.proc.Mounts(1) })
	})
	for i := range p.look.Pods {
		pod := &p.look.Pods[i]
		if !pod.Deleting() || p.look.At < pod.Deadline || !p.look.OK(look.SourceProc) {
			continue
		}
		all, err := mounts()
		pod.VolumesRead = err == nil
		for _, mount := range all {
			if strings.Contains(mount.Point, "/pods/"+pod.UID+"/volume") {
				pod.Volumes = append(pod.Volumes, look.Volume{Point: text.Clean(mount.Point), Type: text.Clean(mount.Type)})
			}
		}
	}
}
