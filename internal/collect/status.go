package collect

import (
	"context"
	"errors"
	"time"

	"github.com/podlinger/podlinger/cri"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/text"
)

// statusBackoff spaces the calls that a runtime leaves unanswered, as they may pile up in it.
const statusBackoff = 5 * time.Minute

// readStatuses asks once about each container that runs, and once more when it has ended.
func (p *pass) readStatuses(ctx context.Context) {
	if !p.look.OK(look.SourceCRI) {
		return
	}
	now, _ := p.Clock()
	var containers []cri.Container
	for _, container := range p.runtime.containers {
		r := p.record(container.ID)
		old := container.State == cri.Exited && p.looks == 1 && r.statusOf == ""
		if old {
			r.statusOf = cri.Exited
		}
		if container.State != r.statusOf && container.State != cri.Created && now >= r.statusRetry {
			containers = append(containers, container)
		}
	}
	askEach(ctx, containers, func(ctx context.Context, container cri.Container) {
		r := p.records[container.ID]
		status, err := p.runtime.client.ContainerStatus(ctx, container.ID)
		if errors.Is(err, context.DeadlineExceeded) {
			r.statusRetry = now + statusBackoff
		}
		if err == nil {
			r.status, r.statusOf = status, container.State
			r.started, r.finished = p.Clock.Convert(status.StartedAt), p.Clock.Convert(status.FinishedAt)
		}
	})

	var stopped []string
	for _, sandbox := range p.runtime.sandboxes {
		if r := p.record(sandbox.ID); !sandbox.Ready && !r.released && p.runtime.traits().ShowsTeardown {
			r.statusUnread, stopped = true, append(stopped, sandbox.ID)
		}
	}
	askEach(ctx, stopped, func(ctx context.Context, id string) {
		if status, err := p.runtime.client.SandboxStatus(ctx, id, false); err == nil {
			r := p.records[id]
			r.ip, r.released, r.statusUnread, r.shimHung = text.Clean(status.IP), status.IP == "", false, false
		}
	})
}
