package collect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/podlinger/podlinger/cri"
	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/hostfs"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/runtimes"
	"github.com/podlinger/podlinger/internal/text"
)

// runtime is the connection to CRI, and its last whole answer.
type runtime struct {
	host     hostfs.FS
	pool     *bounded.Pool
	given    string
	client   *cri.Client
	endpoint string // the last that answered
	version  cri.Version

	sandboxes  []cri.Sandbox
	containers []cri.Container
}

func (p *pass) listRuntime(ctx context.Context) error {
	r := &p.runtime
	fault, err := r.list(ctx, p.expectedSockets)
	if err != nil {
		r.disconnect()
	}
	p.look.Runtime = look.Runtime{Name: text.Clean(r.version.Name), Version: text.Clean(r.version.Version),
		Endpoint: text.Clean(r.endpoint), Fault: fault}
	return err
}

func (r *runtime) traits() *runtimes.Traits { return runtimes.Named(r.version.Name) }

func (r *runtime) disconnect() {
	if r.client != nil {
		_ = r.client.Close()
		r.client = nil
	}
}

func (r *runtime) list(ctx context.Context, expectedSockets func() []string) (look.RuntimeFault, error) {
	if r.client == nil {
		if fault, err := r.connect(ctx, expectedSockets()); err != nil {
			return fault, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, r.traits().ListTimeout)
	defer cancel()
	// Containers first: each one's sandbox is then in the second list.
	containers, err := r.client.Containers(ctx)
	if err != nil {
		return r.faultOf(r.endpoint, err), fmt.Errorf("%s: %w", r.endpoint, err)
	}
	sandboxes, err := r.client.Sandboxes(ctx)
	if err != nil {
		return r.faultOf(r.endpoint, err), fmt.Errorf("%s: %w", r.endpoint, err)
	}
	r.sandboxes, r.containers = sandboxes, containers
	return "", nil
}

// connect takes the first socket that has pods. An idle runtime will do only
// if no other is known to have had them: every pod would seem orphaned.
func (r *runtime) connect(ctx context.Context, expectedSockets []string) (look.RuntimeFault, error) {
	var fault look.RuntimeFault
	var failure error
	var idle []string
	for _, endpoint := range r.candidates(expectedSockets) {
		known := endpoint == r.endpoint
		expected := known || slices.Contains(expectedSockets, endpoint)
		busy, err := r.try(ctx, endpoint)
		switch {
		case err == nil && (busy || known || r.given != ""):
			return "", nil
		case err == nil:
			r.disconnect()
			idle = append(idle, endpoint)
		case expected && fault == "" && r.faultOf(endpoint, err) != "", r.given != "":
			failure = fmt.Errorf("%s: %w", endpoint, err)
			if expected || !errors.Is(err, fs.ErrNotExist) {
				fault = r.faultOf(endpoint, err)
			}
		case failure == nil && !errors.Is(err, fs.ErrNotExist):
			failure = fmt.Errorf("%s: %w", endpoint, err)
		}
	}
	if len(idle) > 0 && fault == "" {
		_, failure = r.try(ctx, idle[0])
		return "", failure
	}
	if failure == nil {
		failure = errors.New("no CRI socket was found in the usual places: set --runtime-endpoint")
	}
	return fault, failure
}

func (r *runtime) candidates(expectedSockets []string) []string {
	if r.given != "" {
		return []string{cleanSocket(r.given)}
	}
	var all []string
	for _, endpoint := range slices.Concat([]string{r.endpoint}, cri.Sockets(), expectedSockets) {
		if endpoint != "" && !slices.Contains(all, endpoint) {
			all = append(all, endpoint)
		}
	}
	return all
}

// try connects, and reports whether the runtime has a Ready sandbox: one that the
// node has left may still list old ones. Only a runtime that has one, or the first
// to answer, is remembered as the node's.
func (r *runtime) try(ctx context.Context, endpoint string) (busy bool, err error) {
	socket, err := r.findSocket(endpoint)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, r.traits().ListTimeout)
	defer cancel()
	if r.client, err = cri.Dial(socket); err != nil {
		return false, err
	}
	version, err := r.client.Version(ctx)
	var sandboxes []cri.Sandbox
	if err == nil {
		sandboxes, err = r.client.Sandboxes(ctx)
	}
	if err != nil {
		r.disconnect()
		return false, err
	}
	busy = slices.ContainsFunc(sandboxes, func(s cri.Sandbox) bool { return s.Ready })
	if busy || r.endpoint == "" || r.endpoint == endpoint {
		r.endpoint, r.version = endpoint, version
	}
	return busy, nil
}

// faultOf blames the runtime only for what cannot be a fault of ours.
func (r *runtime) faultOf(endpoint string, err error) look.RuntimeFault {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return look.RuntimeHung
	case errors.Is(err, syscall.ECONNREFUSED):
		return look.RuntimeDown
	case errors.Is(err, fs.ErrNotExist) && (r.host.Whole() || endpoint == r.endpoint):
		return look.RuntimeDown
	default:
		return ""
	}
}

func cleanSocket(address string) string {
	socket := path.Clean(strings.TrimPrefix(address, "unix://"))
	if rest, ok := strings.CutPrefix(socket, "/var/run/"); ok {
		return "/run/" + rest
	}
	return socket
}
