package chart

import (
	"context"
	"errors"
	"time"

	polling "k8s.io/apimachinery/pkg/util/wait"

	"pennant.dev/pennant/agent/internal/deletion"
	"pennant.dev/pennant/agent/internal/health"
	"pennant.dev/pennant/agent/internal/helm"
	"pennant.dev/pennant/agent/internal/installation"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// Prospect is a release as it is, and as a spec would leave it. Both are empty if Helm would not run.
type Prospect struct {
	Before, After helm.Rendering
	// FromHeld is true if Before was made from the spec that the cluster holds.
	FromHeld bool
}

// Preview says what the controller would make of a spec, in place of the one held, if any.
// The objects in gone would have been deleted by then.
func Preview(
	ctx context.Context, keeper *installation.Keeper, cluster *helm.Cluster, spec, held *agentv1.ChartSpec, gone []watch.Ref,
	fetch func(context.Context) (helm.Content, error),
) (p Prospect, err error) {
	if err := health.Validate(spec.HealthChecks); err != nil {
		return p, err
	}
	release, err := cluster.Release(spec.TargetNamespace, spec.ReleaseName)
	if err != nil {
		return p, err
	}
	s := situation{spec: spec, self: isSelf(keeper, spec)}
	// Helm renders nothing on top of a revision that is being made.
	err = polling.PollUntilContextCancel(ctx, poll, true, func(ctx context.Context) (settled bool, err error) {
		s.history, err = release.History(ctx)
		return s.history.Latest().Status != helm.InProgress, err
	})
	if err != nil {
		return p, err
	}
	s.now = time.Now()
	switch s.next() {
	case tend:
		return p, nil
	case refuse:
		return p, errors.New(conflict(s).Message)
	}
	good, _ := s.history.LastGood()
	p.FromHeld = held != nil && good.Input == inputOf(held)
	request := requestFor(spec)
	request.Fetch = fetch
	if err := guardSelf(ctx, keeper, release, s, &request); err != nil {
		return p, err
	}
	p.Before, p.After, err = release.Preview(ctx, s.history, request, gone)
	return p, err
}

// PreviewRemoval says what removing a Chart, on the terms in its spec, would delete and keep.
func PreviewRemoval(ctx context.Context, cluster *helm.Cluster, spec *agentv1.ChartSpec) (deletion.Result, error) {
	release, err := cluster.Release(spec.TargetNamespace, spec.ReleaseName)
	if err != nil {
		return deletion.Result{}, err
	}
	history, err := release.History(ctx)
	if err != nil || !Owns(spec, history) {
		return deletion.Result{}, err
	}
	return release.PreviewUninstall(ctx, history, spec.Remove.DeleteData)
}
