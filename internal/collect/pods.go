package collect

import (
	"context"
	"errors"
	"slices"

	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/kube"
	"github.com/podlinger/podlinger/internal/look"
)

// readPods joins the API server's pods to the sandboxes.
func (p *pass) readPods(ctx context.Context) error {
	p.pods = map[string]*kube.Pod{}
	if p.Pods == nil {
		return notApplicable("no API server and no --pods")
	}
	pods, err := bounded.One(p.patient, "pods", p.Pods.Pods)
	if errors.Is(err, bounded.ErrStuck) {
		pods = p.known
	}
	p.known = pods
	p.look.Pods = slices.Grow(p.look.Pods, len(pods))
	for _, pod := range pods {
		described := pod.Pod
		if pod.UID == "" {
			described.PodRef = p.identify(pod.PodRef)
		}
		// Pods that are present come first, and a mirror pod may have been made again.
		if described.UID == "" || p.pods[described.UID] == nil {
			p.pods[described.UID] = pod
			p.look.Pods = append(p.look.Pods, described)
		}
	}
	if err != nil {
		return err
	}
	var unlisted []*look.Sandbox
	for i := range p.look.Sandboxes {
		sandbox := &p.look.Sandboxes[i]
		pod, r := p.pods[sandbox.Pod.UID], p.record(sandbox.ID)
		switch {
		case sandbox.Listing == look.Static:
		case pod != nil && pod.Removed == 0:
			sandbox.Listing, r.gone = look.Listed, false
		case pod != nil || r.gone:
			sandbox.Listing, r.gone = look.Gone, true
		case p.look.OK(look.SourceCRI):
			unlisted = append(unlisted, sandbox)
		}
	}
	// The rest wait for the next look.
	const mostAsked = 8
	askEach(ctx, unlisted[:min(len(unlisted), mostAsked)], func(ctx context.Context, sandbox *look.Sandbox) {
		if gone, _ := p.Pods.Gone(ctx, sandbox.Pod); gone {
			sandbox.Listing, p.records[sandbox.ID].gone = look.Gone, true
		}
	})
	return nil
}

// identify gives a manifest without a UID that of the newest sandbox of its
// name. Kubelet adds the node's name to a static pod's.
func (p *pass) identify(ref look.PodRef) look.PodRef {
	var newest *look.Sandbox
	for i, sandbox := range p.look.Sandboxes {
		named := sandbox.Pod.Name == ref.Name || sandbox.Listing == look.Static && sandbox.Pod.Name == ref.Name+"-"+p.Node
		if named && sandbox.Pod.Namespace == ref.Namespace && (newest == nil || sandbox.Created > newest.Created) {
			newest = &p.look.Sandboxes[i]
		}
	}
	if newest == nil {
		return ref
	}
	return newest.Pod
}
