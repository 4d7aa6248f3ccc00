package grant

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/go-multierror"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// unboundRecheck is how often the hub tries a granted namespace that it may not read. It has no right to watch RoleBindings.
const unboundRecheck = 5 * time.Second

// reconciler runs on every replica, so that a new leader's scopes are current. Only the leader writes.
type reconciler struct {
	registry *Registry
	client   client.Client
	elected  <-chan struct{}
}

// Setup adds the controller that keeps the scopes and the grants' statuses current.
// The manager's cache must come from NewCache.
func (r *Registry) Setup(mgr manager.Manager) error {
	grants := &reconciler{registry: r, client: mgr.GetClient(), elected: mgr.Elected()}
	// A scope is made of several grants, so there is one request for them all.
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{}}
	})
	return builder.ControllerManagedBy(mgr).Named("grant").
		Watches(&fleetv1.ClusterGrant{}, all).
		WatchesRawSource(source.Func(grants.enqueueAtStart)).
		WithOptions(controller.Options{
			NeedLeaderElection: new(false),
			RateLimiter:        workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](20*time.Millisecond, 10*time.Second),
		}).
		Complete(grants)
}

// enqueueAtStart queues one reconcile now, since the last grant may have been deleted while the hub started,
// and another when this replica becomes the leader.
func (r *reconciler) enqueueAtStart(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	queue.Add(reconcile.Request{})
	go func() {
		select {
		case <-r.elected:
			queue.Add(reconcile.Request{})
		case <-ctx.Done():
		}
	}()
	return nil
}

func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var stored fleetv1.ClusterGrantList
	if err := r.client.List(ctx, &stored); err != nil {
		return reconcile.Result{}, fmt.Errorf("listing ClusterGrants: %w", err)
	}
	if err := r.registry.update(ctx, stored.Items, time.Now()); err != nil {
		return reconcile.Result{}, err
	}
	var errs *multierror.Error
	recheck := rightsRecheck
	for i := range stored.Items {
		ready := r.registry.readyCondition(&stored.Items[i])
		if ready.Reason == fleetv1.ReasonNotGranted {
			recheck = unboundRecheck
		}
		errs = multierror.Append(errs, r.saveStatus(ctx, &stored.Items[i], ready))
	}
	if err := errs.ErrorOrNil(); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

// readyCondition returns the Ready condition of a grant that update has just processed.
func (r *Registry) readyCondition(stored *fleetv1.ClusterGrant) metav1.Condition {
	ready := func(status metav1.ConditionStatus, reason, message string) metav1.Condition {
		return metav1.Condition{
			Type: fleetv1.ConditionReady, Status: status, Reason: reason,
			Message: messaging.Truncate(message), ObservedGeneration: stored.Generation,
		}
	}
	if invalid := r.grants[stored.Name].invalid; invalid != nil {
		return ready(metav1.ConditionFalse, fleetv1.ReasonInvalidSpec, "It grants nothing until this is corrected: "+invalid.Error())
	}
	for _, namespace := range stored.Spec.Namespaces {
		if unbound := r.ScopeOf(namespace).unbound; unbound != "" {
			return ready(metav1.ConditionFalse, fleetv1.ReasonNotGranted, unbound)
		}
	}
	for _, namespace := range stored.Spec.Namespaces {
		if r.ScopeOf(namespace).admin {
			return ready(metav1.ConditionFalse, fleetv1.ReasonInvalidSpec, fmt.Sprintf(
				"Namespace %s is an admin namespace, which no grant limits; "+
					"take it out of spec.namespaces, or of the hub chart's adminNamespaces", namespace))
		}
	}
	return ready(metav1.ConditionTrue, fleetv1.ReasonReady, "The grant is in force")
}

func (r *reconciler) saveStatus(ctx context.Context, stored *fleetv1.ClusterGrant, ready metav1.Condition) error {
	select {
	case <-r.elected:
	default:
		return nil
	}
	before := stored.DeepCopy()
	if !meta.SetStatusCondition(&stored.Status.Conditions, ready) {
		return nil
	}
	stored.Status.ObservedGeneration = stored.Generation
	if err := r.client.Status().Patch(ctx, stored, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("saving the status of %s: %w", stored.Name, err)
	}
	return nil
}
