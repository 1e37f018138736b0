package collect

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/podlinger/podlinger/internal/look"
)

// eventCache is a suspect pod's events.
type eventCache struct {
	events         []look.Event
	ok             bool
	since, askedAt look.Time
	wantedAt       look.Time
}

// The longer a pod has been suspect, the less often its events are read.
const (
	eventsSoonest = 10 * time.Second
	eventsLatest  = 5 * time.Minute
	eventsPerLook = 4
)

// readSuspects reads their events, which cost the API server too much to read for every pod.
func (p *pass) readSuspects(ctx context.Context, suspects []string) {
	now := p.look.At
	var due []string
	for _, uid := range suspects {
		if p.pods[uid] == nil {
			continue
		}
		cache := p.events[uid]
		if cache == nil {
			cache = &eventCache{since: now}
			p.events[uid] = cache
		}
		if cache.wantedAt = now; cache.askedAt == 0 || now-cache.askedAt >= min(max((now-cache.since)/4, eventsSoonest), eventsLatest) {
			due = append(due, uid)
		}
	}
	slices.SortStableFunc(due, func(a, b string) int { return cmp.Compare(p.events[a].askedAt, p.events[b].askedAt) })
	if p.look.OK(look.SourcePods) {
		askEach(ctx, due[:min(len(due), eventsPerLook)], func(ctx context.Context, uid string) {
			events, err := p.Pods.Events(ctx, p.pods[uid])
			cache := p.events[uid]
			if cache.askedAt, cache.ok = now, err == nil; cache.ok {
				cache.events = events
			}
		})
	}
	for uid, cache := range p.events {
		if now-cache.wantedAt > 2*time.Minute {
			delete(p.events, uid)
		}
	}
	for i := range p.look.Pods {
		if pod := &p.look.Pods[i]; p.events[pod.UID] != nil {
			pod.Events, pod.EventsRead = p.events[pod.UID].events, p.events[pod.UID].ok
		}
	}
}
