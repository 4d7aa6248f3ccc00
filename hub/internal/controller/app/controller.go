// Package app reconciles Apps. It is the only writer of an App's status.
package app

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/controller/revision"
	"pennant.dev/pennant/hub/internal/controller/status"
	"pennant.dev/pennant/hub/internal/grant"
	"pennant.dev/pennant/hub/internal/state"
)

// unconfirmedRecheck is how soon a deleted App that waits for confirmation notices that its namespace is being deleted too.
const unconfirmedRecheck = 10 * time.Second

// Reconciler reads each App, and gives it to a Syncer.
type Reconciler struct {
	client client.Client
	// live reads past the cache.
	live   client.Reader
	events events.EventRecorder
	grants *grant.Registry
	queue  state.Queue
	syncer Syncer

	// versions has the resourceVersion at which each App was last read or written.
	versions byApp[string]
	// results has what the revision controller has found, until it is stored.
	results byApp[revision.Result]
}

// NewReconciler returns a Reconciler. queue is its controller's.
func NewReconciler(
	mgr manager.Manager, store *state.Store, grants *grant.Registry, queue state.Queue, clock clock.PassiveClock,
) *Reconciler {
	r := &Reconciler{
		client: mgr.GetClient(),
		live:   mgr.GetAPIReader(),
		events: mgr.GetEventRecorder("pennant-hub"),
		grants: grants,
		queue:  queue,
	}
	r.syncer = Syncer{Store: store, Clock: clock, SaveStatus: r.saveStatus}
	return r
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var result reconcile.Result
	app, err := r.readApp(ctx, request.NamespacedName)
	if err == nil {
		result, err = r.reconcile(ctx, state.App{App: app, Scope: r.grants.ScopeOf(app.Namespace)})
	} else if apierrors.IsNotFound(err) {
		r.versions.delete(request.NamespacedName)
		r.results.delete(request.NamespacedName)
		r.syncer.Store.DeleteApp(ctx, agentv1.AppReference{Namespace: request.Namespace, Name: request.Name})
	}
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: status.ConflictRetry}, nil
	}
	return result, client.IgnoreNotFound(err)
}

func (r *Reconciler) reconcile(ctx context.Context, app state.App) (reconcile.Result, error) {
	// A withdrawn grant takes effect even if a later step fails.
	r.syncer.Store.SetScope(ctx, app.Reference(), app.Scope)
	if app.DeletionTimestamp != nil {
		return r.reconcileDeleted(ctx, app)
	}
	if app.Granted() && !controllerutil.ContainsFinalizer(app, fleetv1.FinalizerUninstall) {
		if err := r.patchFinalizer(ctx, app.App, controllerutil.AddFinalizer); err != nil {
			return reconcile.Result{}, err
		}
	}
	latest, revisions, err := r.readRevisions(ctx, app)
	if err != nil {
		return reconcile.Result{}, err
	}
	app.Revisions = revisions
	plan, err := r.syncer.Sync(ctx, app, latest)
	if err != nil || plan.RecheckAt.IsZero() {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(plan.RecheckAt.Sub(r.syncer.Clock.Now()), time.Millisecond)}, nil
}

// patchFinalizer uses a patch, because an update would write the whole spec back in the hub's own spelling.
func (r *Reconciler) patchFinalizer(ctx context.Context, app *fleetv1.App, change func(client.Object, string) bool) error {
	before := app.DeepCopy()
	change(app, fleetv1.FinalizerUninstall)
	if err := r.client.Patch(ctx, app, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("changing the finalizer: %w", err)
	}
	r.versions.set(client.ObjectKeyFromObject(app), app.ResourceVersion)
	return nil
}

func (r *Reconciler) saveStatus(ctx context.Context, app *fleetv1.App, next fleetv1.AppStatus) error {
	before := app.Status
	if equality.Semantic.DeepEqual(before, next) {
		return nil
	}
	app.Status = next
	if err := r.client.Status().Update(ctx, app); err != nil {
		return fmt.Errorf("saving status: %w", err)
	}
	r.versions.set(client.ObjectKeyFromObject(app), app.ResourceVersion)
	status.Record(ctx, r.events, app, eventsFor(&before, &next))
	return nil
}
