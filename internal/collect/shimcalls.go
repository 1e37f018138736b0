package collect

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/podlinger/podlinger/cri"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/text"
)

// shimsInTurn is how many shims that show no sign of trouble are asked at each look.
const shimsInTurn = 2

// askShims asks every shim once, then those that look troubled and a few in
// turn: asking all would cost the runtime more than kubelet does.
func (p *pass) askShims(ctx context.Context, troubled map[string]bool) {
	var urgent, rest []string
	asksShim := p.runtime.traits().AsksShim
	for _, sandbox := range p.look.Sandboxes {
		r, pod := p.records[sandbox.ID], p.pods[sandbox.Pod.UID]
		overdue := pod != nil && pod.Deleting() && p.look.At > pod.Deadline
		switch {
		case !sandbox.Ready || !p.look.OK(look.SourceCRI):
		case troubled[sandbox.ID] || r.shimHung || r.statusUnread || overdue || r.shimAsked == 0:
			urgent = append(urgent, sandbox.ID)
		case asksShim:
			rest = append(rest, sandbox.ID)
		}
	}
	byTurn := func(a, b string) int { return cmp.Compare(p.records[a].shimAsked, p.records[b].shimAsked) }
	slices.SortStableFunc(urgent, byTurn)
	slices.SortStableFunc(rest, byTurn)
	askEach(ctx, append(urgent, rest[:min(len(rest), shimsInTurn)]...), func(ctx context.Context, id string) {
		r := p.records[id]
		// A slow answer from the others says nothing of a shim: cri-dockerd's waits for any CNI call on that pod.
		status, err := p.runtime.client.SandboxStatus(ctx, id, asksShim)
		r.shimAsked, r.ip = p.looks, cmp.Or(text.Clean(status.IP), r.ip)
		r.shimHung = status.ShimSilent || asksShim && errors.Is(err, context.DeadlineExceeded)
		r.statusUnread = err != nil && !r.shimHung && !errors.Is(err, cri.ErrNotFound)
	})
	for i := range p.look.Sandboxes {
		sandbox := &p.look.Sandboxes[i]
		r := p.records[sandbox.ID]
		sandbox.IP, sandbox.ShimHung, sandbox.StatusUnread = r.ip, r.shimHung && sandbox.Ready, r.statusUnread
	}
}
