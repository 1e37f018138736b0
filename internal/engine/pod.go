package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/podlinger/podlinger/internal/catalog"
	"github.com/podlinger/podlinger/internal/detect"
	"github.com/podlinger/podlinger/internal/history"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/podview"
	"github.com/podlinger/podlinger/internal/text"
	"github.com/podlinger/podlinger/report"
)

const maxViewed = 40 // processes of one container

// Pod returns all that is known of a pod. Without a UID it is the latest of that name.
func (e *Engine) Pod(ref look.PodRef) (podview.Pod, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.state == nil {
		return podview.Pod{}, false
	}
	uid := e.identify(ref)
	view := podview.Pod{UID: uid, ObservedAt: e.state.Document.ObservedAt}
	if uid == "" {
		return view, false
	}
	view.Findings, view.Resolved = findingsOf(e.state.Document.Findings, uid), findingsOf(e.state.Resolved, uid)
	for _, blind := range e.result.Blind {
		if blind.PodUID == "" || blind.PodUID == uid {
			view.Unknown = append(view.Unknown, report.Check{Kind: blind.Kind, Status: report.CheckUnknown, Message: blind.Why})
		}
	}
	for _, check := range e.state.Document.Checks {
		if check.Status == report.CheckDisabled {
			view.Unknown = append(view.Unknown, report.Check{Kind: check.Kind, Status: check.Status, Message: "disabled in the agent's config"})
		}
	}
	for _, container := range e.look.Containers {
		if container.Pod.UID == uid && len(container.Task.Processes) > 0 {
			view.Containers = append(view.Containers, e.viewContainer(container, view.Findings))
		}
	}
	view.Timeline = e.timeline(uid)
	return view, true
}

func (e *Engine) identify(ref look.PodRef) string {
	var known []look.PodRef // the latest last
	for _, finding := range slices.Backward(e.state.Resolved) {
		known = append(known, look.PodRef{Namespace: finding.Namespace, Name: finding.Pod, UID: finding.PodUID})
	}
	for _, past := range e.history.Containers() {
		known = append(known, past.Last.Pod)
	}
	for _, sandbox := range e.look.Sandboxes {
		if sandbox.Ready || sandbox.HoldsNetwork {
			known = append(known, sandbox.Pod)
		}
	}
	for _, pod := range slices.Backward(e.look.Pods) {
		known = append(known, pod.PodRef)
	}
	for _, pod := range slices.Backward(known) {
		if pod.Namespace == ref.Namespace && pod.Name == ref.Name && (ref.UID == "" || pod.UID == ref.UID) {
			return pod.UID
		}
	}
	return ""
}

// findingsOf returns a pod's findings, and the node's that caused them or would hang its stop.
func findingsOf(all []report.Finding, uid string) []report.Finding {
	return slices.DeleteFunc(slices.Clone(all), func(finding report.Finding) bool {
		wholeNode := finding.PodUID == "" && finding.ResolvedAt.IsZero() && catalog.HangsAStop(&finding)
		return finding.PodUID != uid && !wholeNode && !slices.ContainsFunc(all, func(symptom report.Finding) bool {
			return symptom.PodUID == uid && symptom.CausedBy == finding.ID
		})
	})
}

// viewContainer keeps init and the processes that findings name, then the oldest.
func (e *Engine) viewContainer(container look.Container, findings []report.Finding) podview.Container {
	named := map[int]bool{container.Task.PID: true}
	for _, finding := range findings {
		for _, process := range finding.Processes {
			named[process.PID] = true
		}
	}
	processes := slices.Clone(container.Task.Processes)
	if container.Stopping != nil {
		for _, thread := range container.Stopping.Blocked {
			if i := slices.IndexFunc(processes, func(p look.Process) bool { return p.PID == thread.PID }); i >= 0 {
				processes[i].WaitsIn = thread.WaitsIn
			} else {
				processes = append(processes, thread)
			}
		}
	}
	rank := map[bool]int{false: 1}
	slices.SortFunc(processes, func(a, b look.Process) int {
		return cmp.Or(rank[named[a.PID]]-rank[named[b.PID]], cmp.Compare(a.Start, b.Start), a.PID-b.PID)
	})
	viewed := podview.Container{Name: container.Name, ID: container.ID, ProcessCount: len(processes), Headless: container.Task.Headless()}
	for _, p := range processes[:min(len(processes), maxViewed)] {
		viewed.Processes = append(viewed.Processes, podview.Process{Parent: p.Parent, WaitsIn: p.WaitsIn,
			Process: report.Process{PID: p.PID, Name: p.Name, State: p.State, StartedAt: e.look.WallTime(p.Start)}})
	}
	return viewed
}

// timeline tells the pod's deletion and each container's latest stop.
func (e *Engine) timeline(uid string) []podview.Moment {
	type moment struct {
		at   look.Time
		what string
	}
	var moments []moment
	add := func(at look.Time, what string) {
		if at != 0 && at <= e.look.At {
			moments = append(moments, moment{at, what})
		}
	}
	var pod look.Pod
	latest := map[string]*history.Container{}
	var order []string
	for _, past := range e.history.Containers() {
		if past.Last.Pod.UID != uid {
			continue
		}
		pod = past.Pod
		if _, stopping := detect.StopOf(past); stopping || past.Stopped != 0 || past.Last.KillEACCES.Count+past.Last.KillEPERM.Count > 0 {
			if latest[past.Last.Name] == nil {
				order = append(order, past.Last.Name)
			}
			latest[past.Last.Name] = past
		}
	}
	if i := slices.IndexFunc(e.look.Pods, func(p look.Pod) bool { return p.UID == uid }); i >= 0 {
		pod = e.look.Pods[i]
	}
	add(pod.Deleted, "deleted")
	if pod.Removed == 0 || pod.Overran {
		add(pod.Deadline, "deadline")
	}
	for _, name := range order {
		tellStop(latest[name], func(at look.Time, what string) { add(at, name+": "+what) })
	}
	add(pod.Removed, "gone from the API server")
	slices.SortStableFunc(moments, func(a, b moment) int { return cmp.Compare(a.at, b.at) })
	timeline := make([]podview.Moment, len(moments))
	for i, m := range moments {
		timeline[i] = podview.Moment{At: e.look.WallTime(m.at), What: m.what}
	}
	return timeline
}

// tellStop says "due" of a signal that kubelet should have sent, as sending one leaves no trace.
func tellStop(past *history.Container, add func(look.Time, string)) {
	container := &past.Last
	ended := cmp.Or(container.Finished, past.Stopped)
	if stop, ok := detect.StopOf(past); ok {
		if stop.Probe != 0 {
			add(stop.Began, "stopped for "+stop.Trigger())
		}
		deadline, term := stop.Began+stop.Grace, stop.Began
		if hook, ok := past.Pod.Container(container.Name).Handler(look.PreStop); ok && stop.Grace > 0 {
			what := fmt.Sprintf("%s preStop hook due", hook.Action)
			term += hook.Sleep
			for _, session := range past.Sessions {
				if session.Runs&look.PreStop != 0 && session.Start >= stop.Began-time.Second {
					what, term = "preStop hook seen running for "+text.Duration(session.Seen-session.Start), session.Seen
				}
			}
			add(stop.Began, what)
		}
		term = min(term, deadline)
		add(term, "TERM due")
		if kill := max(deadline, term+2*time.Second); container.Stopping != nil && container.Stopping.Killed {
			add(kill, "KILL due; it was sent, and the container has not ended")
		} else if ended == 0 || ended >= kill {
			add(kill, "KILL due")
		}
	}
	for _, refusals := range []look.Tally{container.KillEACCES, container.KillEPERM} {
		if add(refusals.First, "signal refused"); refusals.Count > 1 {
			add(refusals.Last, fmt.Sprintf("signal refused again, %d times in all", refusals.Count))
		}
	}
	if container.Finished != 0 {
		add(container.Finished, fmt.Sprint("exited with code ", container.ExitCode))
	} else {
		add(past.Stopped, "seen to have ended")
	}
}
