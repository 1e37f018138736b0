package detect_test

import (
	"slices"
	"testing"
	"time"

	"github.com/podlinger/podlinger/cri"
	"github.com/podlinger/podlinger/internal/config"
	"github.com/podlinger/podlinger/internal/detect"
	"github.com/podlinger/podlinger/internal/history"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/report"
)

// These are states that only a real kubelet gets into: each is healthy, and has a twin that is not.

const now = 10 * time.Hour

// running returns a look at a pod whose first container has run for ten minutes.
func running(specs ...look.ContainerSpec) *look.Look {
	ref := look.PodRef{Namespace: "default", Name: "web", UID: "uid"}
	l := &look.Look{At: now, Kubelet: look.KubeletRunning, KubeletStart: time.Minute, Pods: []look.Pod{{PodRef: ref, Grace: 30 * time.Second, Containers: specs, EventsRead: true}},
		Sandboxes: []look.Sandbox{{ID: "sandbox", Pod: ref, Ready: true, Listing: look.Listed}},
		Containers: []look.Container{{ID: "id", SandboxID: "sandbox", Pod: ref, Name: specs[0].Name, State: cri.Running, Created: now - 10*time.Minute,
			Task: look.Task{PID: 10, Init: look.Alive, Processes: []look.Process{{PID: 10, Session: 10, State: "S"}}}}}}
	for _, name := range []string{look.SourceCRI, look.SourceProc, look.SourceRunc, look.SourcePods, look.SourceCgroup} {
		l.Sources = append(l.Sources, report.Source{Name: name, Status: report.SourceOK})
	}
	return l
}

func hooked(which look.Handlers, action look.Action) look.ContainerSpec {
	return look.ContainerSpec{Name: "app", Waiting: which == look.PostStart, Handlers: []look.Handler{{Is: which, Action: action}}}
}

func withExec(l *look.Look, age time.Duration, runs look.Handlers) *look.Look {
	task := &l.Containers[0].Task
	task.Processes = append(task.Processes, look.Process{PID: 20, Session: 20, State: "S", Exec: true, Start: now - age, Runs: runs})
	return l
}

func deleted(l *look.Look, ago, grace time.Duration, events ...look.Event) *look.Look {
	pod := &l.Pods[0]
	pod.Deleted, pod.Deadline, pod.Events = now-ago, now-ago+grace, events
	return l
}

func judge(l *look.Look, settings *config.Config) detect.Result {
	past := history.New()
	past.AddLook(l)
	return detect.Judge(l, past, settings)
}

func TestASilencedHangLeavesAStopUnknown(t *testing.T) {
	l := running(hooked(look.PostStart, look.ActionHTTP))
	l.Pods[0].Ignore = []report.Kind{report.HookStuck}
	result := judge(l, new(config.Default()))
	if len(result.Candidates) > 0 || !slices.ContainsFunc(result.Blind, func(b detect.Blind) bool { return b.Kind == report.KillWouldBeDenied && b.PodUID == "uid" }) {
		t.Errorf("got %+v", result)
	}
}

func TestKubeletsSlowPaths(t *testing.T) {
	app, later := look.ContainerSpec{Name: "app"}, look.ContainerSpec{Name: "later", Waiting: true}
	event := func(class look.EventClass, ago time.Duration) look.Event {
		return look.Event{Class: class, Container: "later", Tally: look.Tally{Count: 1, Last: now - ago}}
	}
	restarted := deleted(running(app), 70*time.Minute, time.Hour)
	restarted.KubeletStart = now - 30*time.Minute
	for name, c := range map[string]struct {
		look *look.Look
		want string
	}{
		"an exec postStart has ended, and a later image is being pulled": {running(hooked(look.PostStart, look.ActionExec), later), ""},
		"it has not, and has become another program":                     {withExec(running(hooked(look.PostStart, look.ActionExec), later), 10*time.Minute, 0), "confirmed PostStartNeverEnds"},
		"an HTTP postStart, or a later pull":                             {running(hooked(look.PostStart, look.ActionHTTP), later), "suspected PostStartNeverEnds"},
		"an HTTP postStart alone":                                        {running(hooked(look.PostStart, look.ActionHTTP)), "confirmed PostStartNeverEnds"},
		"a preStop that began late":                                      {deleted(withExec(running(hooked(look.PreStop, look.ActionExec)), 10*time.Second, look.PreStop), 30*time.Second, 30*time.Second), ""},
		"one that began on time":                                         {deleted(withExec(running(hooked(look.PreStop, look.ActionExec)), 30*time.Second, look.PreStop), 30*time.Second, 30*time.Second), "confirmed PreStopUsedGrace"},
		"deleted during a pull":                                          {deleted(running(app, later), 5*time.Minute, time.Second, event(look.Pulling, 9*time.Minute)), "suspected ImagePull"},
		"deleted after it":                                               {deleted(running(app, later), 5*time.Minute, time.Second, event(look.Pulling, 9*time.Minute), event(look.Pulled, 8*time.Minute)), "confirmed Unexplained"},
		"kubelet restarted during the grace period":                      {restarted, "suspected Unexplained"},
	} {

		var got string
		for _, candidate := range judge(c.look, new(config.Default())).Candidates {
			got += string(candidate.Confidence) + " " + candidate.Reason
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
