package kube

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/text"
)

// Events reads and classifies kubelet's events about a pod.
func (w *Watcher) Events(ctx context.Context, pod *Pod) ([]look.Event, error) {
	var list corev1.EventList
	err := w.client.Get().Resource("events").Namespace(pod.Namespace).
		Param("fieldSelector", fields.OneTermEqualSelector("involvedObject.uid", pod.UID).String()).Do(ctx).Into(&list)
	return Classify(list.Items, w.store.clock), err
}

var (
	fieldPath = regexp.MustCompile(`^spec\.\w+\{(.+)\}$`)
	// Older kubelets end "errored" with a colon, newer ones go on.
	probeMessage   = regexp.MustCompile(`^(Liveness|Readiness|Startup) probe (failed|errored)`)
	killingMessage = regexp.MustCompile(`failed (liveness|startup) probe`)
	probes         = map[string]look.Handlers{"liveness": look.LivenessProbe, "readiness": look.ReadinessProbe, "startup": look.StartupProbe}
)

// Classify keeps the meaning of kubelet's events and drops their text, which
// can hold a probe's output.
func Classify(events []corev1.Event, clock Clock) []look.Event {
	var classified []look.Event
	for _, event := range events {
		class, handler := classify(&event)
		if class == "" || cmp.Or(event.Source.Component, event.ReportingController) != "kubelet" {
			continue
		}
		first := cmp.Or(clock.Convert(event.FirstTimestamp.Time), clock.Convert(event.EventTime.Time))
		result := look.Event{Class: class, Handler: handler, Tally: look.Tally{
			Count: max(int(event.Count), 1), First: first, Last: cmp.Or(clock.Convert(event.LastTimestamp.Time), first)}}
		if match := fieldPath.FindStringSubmatch(event.InvolvedObject.FieldPath); match != nil {
			result.Container = text.Clean(match[1])
		}
		classified = merge(classified, result)
	}
	return classified
}

// merge adds up events that differed only in their text.
func merge(events []look.Event, event look.Event) []look.Event {
	for i, other := range events {
		if other.Class == event.Class && other.Container == event.Container && other.Handler == event.Handler {
			events[i].Tally = look.Tally{Count: other.Count + event.Count, First: min(other.First, event.First), Last: max(other.Last, event.Last)}
			return events
		}
	}
	return append(events, event)
}

func classify(event *corev1.Event) (look.EventClass, look.Handlers) {
	message := strings.TrimPrefix(event.Message, "(combined from similar events): ")
	switch event.Reason {
	case "Unhealthy":
		if match := probeMessage.FindStringSubmatch(message); match != nil && match[2] == "failed" {
			return look.ProbeFailed, probes[strings.ToLower(match[1])]
		} else if match != nil {
			return look.ProbeErrored, probes[strings.ToLower(match[1])]
		}
	case "Killing":
		if match := killingMessage.FindStringSubmatch(message); match != nil {
			return look.Killing, probes[match[1]]
		}
		return look.Killing, 0
	case "Pulling":
		return look.Pulling, 0
	case "Pulled", "Failed":
		return look.Pulled, 0
	case "FailedPreStopHook":
		return look.HookFailed, look.PreStop
	case "FailedPostStartHook":
		return look.HookFailed, look.PostStart
	case "FailedKillPod":
		switch {
		case strings.Contains(message, "failed to destroy network"), strings.Contains(message, "failed to remove network namespace"),
			strings.Contains(message, "failed to teardown pod"):
			return look.NetworkFailed, 0
		case strings.Contains(message, "unable to signal init"), strings.Contains(message, "send signal to pidfd"):
			return look.KillRefused, 0
		}
		return look.KillFailed, 0
	}
	return "", 0
}
