package collect

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/podlinger/podlinger/cri"
	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/runc"
)

const (
	dockerNamespace     = "moby"
	containerdNamespace = "k8s.io"
)

// stateRoots returns where the node's runtime has runc or crun keep state.
func (p *pass) stateRoots() []string {
	traits := p.runtime.traits()
	roots := slices.Clone(traits.StateRoots)
	if traits.OwnsRoots {
		for _, r := range p.records {
			if root := path.Join(r.status.StateRoot, containerdNamespace); r.status.StateRoot != "" && !slices.Contains(roots, root) {
				roots = append(roots, root)
			}
		}
	}
	return roots
}

// readStates lists the state roots, and decodes each container's state once.
func (p *pass) readStates() error {
	type listing struct {
		dir string
		ids []string
	}
	var failure error
	found, anyRoot := map[string]bool{}, false
	for _, root := range p.stateRoots() {
		listed, err := bounded.One(p.patient, "runc", func() (listing, error) {
			dir := p.Host.Path(root)
			ids, err := runc.List(dir)
			return listing{dir, ids}, err
		})
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				failure = err
			}
			continue
		}
		anyRoot = true
		var unread []string
		for _, id := range listed.ids {
			// The ID may have been used again, by a runc run by hand.
			if r := p.record(id); r.root == "" || r.specErr != nil && !errors.Is(r.specErr, fs.ErrNotExist) || r.statusOf == "" && !p.table.has(r.state.PID, r.state.Start) {
				unread = append(unread, id)
			}
			found[id] = true
		}
		failure = cmp.Or(failure, p.decodeStates(root, listed.dir, unread))
	}
	if failure != nil {
		return failure
	}
	for id, r := range p.records {
		if !found[id] {
			r.root = ""
		}
	}
	if !anyRoot {
		return p.explainNoState()
	}
	return nil
}

func (t *table) has(pid int, start time.Duration) bool {
	p := t.byPID[pid]
	return p != nil && p.Start == start
}

// decodeStates fails only if a read sticks: a container has no state while it is being made.
func (p *pass) decodeStates(root, dir string, ids []string) (stuck error) {
	type decoded struct {
		state   runc.State
		spec    runc.Spec
		specErr error
	}
	results := bounded.Each(p.patient, len(ids), func(int) string { return "runc state" }, func(i int) (decoded, error) {
		state, err := runc.ReadState(dir, ids[i])
		if err != nil {
			return decoded{}, err
		}
		// A container that containerd has lost may have lost its bundle.
		state.Bundle = p.Host.Path(state.Bundle)
		spec, err := runc.ReadSpec(state.Bundle)
		return decoded{state, spec, err}, nil
	})
	for i, result := range results {
		if result.Err == nil && result.Value.state.PID > 0 {
			r := p.records[ids[i]]
			r.root, r.state, r.spec, r.specErr = root, result.Value.state, result.Value.spec, result.Value.specErr
		} else if errors.Is(result.Err, bounded.ErrStuck) {
			stuck = result.Err
		}
	}
	return stuck
}

// explainNoState tells a node that has no use for the state from one that hides it.
func (p *pass) explainNoState() error {
	missing := fmt.Errorf("no state of runc or crun is in view at %s", p.stateRoots()[0])
	if p.runtime.client == nil {
		return missing
	}
	for _, container := range p.runtime.containers {
		if r := p.record(container.ID); container.State == cri.Running && (r.native() || r.status.RuntimeType == "") {
			return missing
		}
	}
	return nil
}
