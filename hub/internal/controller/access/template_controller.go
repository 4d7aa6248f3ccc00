package access

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// warmUp is how long a new leader waits for agents to reconnect before it reports their targets as unverified.
const warmUp = time.Minute

// templateReconciler keeps the status of templates. It has one worker.
type templateReconciler struct {
	Options
	client  client.Client
	handler *Handler
	warmAt  time.Time
}

// Reconcile implements reconcile.Reconciler.
func (r *templateReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	now := r.Clock.Now()
	if r.warmAt.IsZero() {
		r.warmAt = now.Add(warmUp)
	}
	stored := &fleetv1.AccessTemplate{}
	err := r.client.Get(ctx, request.NamespacedName, stored)
	if apierrors.IsNotFound(err) {
		r.handler.templates.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	var clusters fleetv1.ClusterList
	if err := r.client.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, fmt.Errorf("listing Clusters: %w", err)
	}

	t := r.handler.templates.get(stored)
	found := targetStatesOf(t, clusters.Items, r.handler.report)
	if t.invalid == nil && len(found.unverified) > 0 && stored.Status.ObservedGeneration == stored.Generation && now.Before(r.warmAt) {
		return reconcile.Result{RequeueAfter: r.warmAt.Sub(now)}, nil
	}
	status := found.status(t, stored.Status, now)
	if equality.Semantic.DeepEqual(stored.Status, status) {
		return reconcile.Result{}, nil
	}
	stored.Status = status
	return reconcile.Result{}, ignoreStale(r.client.Status().Update(ctx, stored))
}
