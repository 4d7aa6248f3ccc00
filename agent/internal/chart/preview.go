package chart

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"pennant.dev/pennant/agent/internal/deletion"
	"pennant.dev/pennant/agent/internal/health"
	"pennant.dev/pennant/agent/internal/helm"
	"pennant.dev/pennant/agent/internal/installation"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// PreviewResult is a release as it is, and as a spec would leave it. Both are empty if Helm would not run.
type PreviewResult struct {
	Before, After helm.Rendering
	// FromExisting is true if Before was made from the spec that the cluster holds.
	FromExisting bool
}

// Preview says what the controller would make of a spec, in place of the one existing, if any.
// The objects in gone would have been deleted by then.
func Preview(
	ctx context.Context, installations *installation.Keeper, cluster *helm.Cluster, spec, existing *agentv1.ChartSpec, gone []watch.Ref,
	fetch func(context.Context) (helm.Content, error),
) (result PreviewResult, err error) {
	if err := health.Validate(spec.HealthChecks); err != nil {
		return result, err
	}
	release, err := cluster.Release(spec.TargetNamespace, spec.ReleaseName)
	if err != nil {
		return result, err
	}
	s := observation{spec: spec, self: isSelf(installations, spec)}
	// Helm renders nothing on top of a revision that is being made.
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (settled bool, err error) {
		s.history, err = release.History(ctx)
		return s.history.Latest().Status != helm.InProgress, err
	})
	if err != nil {
		return result, err
	}
	s.now = time.Now()
	switch s.next() {
	case reconcileDeployed:
		return result, nil
	case reportConflict:
		return result, errors.New(conflictBlocker(s).Message)
	}
	good, _ := s.history.LastGood()
	result.FromExisting = existing != nil && good.Input == inputDigest(existing)
	request := requestFor(spec)
	request.Fetch = fetch
	if err := protectSelf(ctx, installations, release, s, &request); err != nil {
		return result, err
	}
	result.Before, result.After, err = release.Preview(ctx, s.history, request, gone)
	return result, err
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
