package helm

import (
	"context"
	"strconv"

	"helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"
	"k8s.io/apimachinery/pkg/labels"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// The labels of a revision whose trial has ended. labelTrialEnded holds the revision's number, because
// the helm command copies both labels to the next revision.
const (
	labelTrialEnded = "pennant.dev/judged"
	labelRejected   = "pennant.dev/rejected"
)

// Accept ends a revision's trial successfully.
func (r *Release) Accept(ctx context.Context, record Record) error {
	return r.onRevision(ctx, record, func(o *operation, stored *revision) error {
		endTrial(stored, "")
		return o.save(ctx, stored)
	})
}

// Reject ends a revision's trial by marking it failed. The attempt comes back as Record.Rejected.
func (r *Release) Reject(ctx context.Context, record Record, attempt, why string) error {
	return r.onRevision(ctx, record, func(o *operation, stored *revision) error {
		endTrial(stored, attempt)
		stored.SetStatus(release.StatusFailed, why)
		return o.save(ctx, stored)
	})
}

// Revert applies the last good revision again, and stores it as a new revision. Unlike a rollback, it
// stores the revision only after applying it, so an interrupted revert can simply be run again.
func (r *Release) Revert(ctx context.Context, history History) error {
	o := r.begin(history, Request{})
	defer o.unload()
	return o.toError(ctx, o.revert(ctx), agentv1.ReasonUpgradeFailed)
}

func (o *operation) revert(ctx context.Context) error {
	rejected := o.history.Latest()
	good, _ := o.history.LastGood()
	if err := o.reserve(ctx, o.history.applied()...); err != nil {
		return err
	}
	previous, err := o.loadPrevious(ctx, o.history)
	if err != nil {
		return err
	}
	objects, err := o.loadObjects(ctx, good)
	if err != nil {
		return err
	}
	if _, err := o.apply(ctx, objects, previous, false); err != nil {
		return err
	}

	bad, next := o.revisions[rejected.Revision], copyOf(o.revisions[good.Revision])
	next.Name, next.Namespace = o.name, o.namespace
	next.Version = rejected.Revision + 1
	next.Info.FirstDeployed, next.Info.LastDeployed = bad.Info.FirstDeployed, helmtime.Now()
	next.SetStatus(release.StatusDeployed, bad.Info.Description)
	next.Labels = map[string]string{
		labelAppNamespace: rejected.Owner.Namespace, labelAppName: rejected.Owner.Name,
		labelRevision: strconv.Itoa(next.Version), labelInput: good.Input,
	}
	endTrial(next, rejected.Rejected)
	return o.create(ctx, next)
}

func endTrial(stored *revision, rejected string) {
	stored.Labels = labels.Merge(stored.Labels, map[string]string{labelTrialEnded: strconv.Itoa(stored.Version), labelRejected: rejected})
}
