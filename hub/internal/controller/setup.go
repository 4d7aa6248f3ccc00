// Package controller connects the leader's state to the API server. The folders below it have the hub's controllers.
package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/controller/app"
	"pennant.dev/pennant/hub/internal/controller/calendar"
	"pennant.dev/pennant/hub/internal/controller/cluster"
	"pennant.dev/pennant/hub/internal/controller/revision"
	"pennant.dev/pennant/hub/internal/state"
	"pennant.dev/pennant/hub/internal/state/hubhold"
	"pennant.dev/pennant/hub/internal/state/presence"
)

const workers = 4

type queue = priorityqueue.PriorityQueue[reconcile.Request]

// Options configure the controllers.
type Options struct {
	// Namespace is the hub's own.
	Namespace string
	// State needs no queues: Setup makes them.
	State     state.Options
	Revisions revision.Options
}

// Setup adds the controllers of Apps, AppRevisions, Clusters and Calendars to a manager, and returns their state. They wait for Load.
func Setup(mgr manager.Manager, options Options) (*state.Store, error) {
	appQueue, clusterQueue := newQueue("app"), newQueue("cluster")
	options.State.Apps, options.State.Clusters = appQueue, clusterQueue
	store, grants := state.New(options.State), options.Revisions.Grants

	apps := app.NewReconciler(mgr, store, grants, appQueue, options.State.Clock)
	clusters, err := cluster.NewReconciler(mgr, store, options.State.Clock)
	if err != nil {
		return nil, err
	}
	calendars := calendar.Reconciler{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Store: store, Clock: options.State.Clock}
	secrets := reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		store.SecretChanged(ctx, request.NamespacedName)
		return reconcile.Result{}, nil
	})
	hold := reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{}, syncHold(ctx, mgr.GetCache(), options.Namespace, store)
	})
	isHold := predicate.NewPredicateFuncs(func(object client.Object) bool { return object.GetName() == hubhold.ConfigMap })
	// Only the state adds to the queue of Cluster statuses, but a controller must have a source.
	noSource := source.Func(func(context.Context, workqueue.TypedRateLimitingInterface[reconcile.Request]) error { return nil })

	named := func(name string) *builder.Builder { return builder.ControllerManagedBy(mgr).Named(name) }
	return store, errors.Join(
		revision.Setup(mgr, apps.SetLatest, options.Revisions),
		named("app").WithOptions(withQueue(appQueue)).
			Watches(&fleetv1.App{}, apps.AppEvents()).
			Watches(&fleetv1.AppRevision{}, apps.RevisionEvents(), builder.WithPredicates(revision.Changed)).
			WatchesRawSource(grants.Source(&fleetv1.AppList{})).
			Complete(afterLoad(store, apps)),
		named("cluster").WithOptions(withQueue(store.AfterFanout(clusterQueue))).WatchesRawSource(noSource).
			Complete(afterLoad(store, clusters)),
		named("cluster-state").WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
			For(&fleetv1.Cluster{}).WatchesRawSource(loadedClusters(store)).
			Complete(afterLoad(store, cluster.StateReconciler{Cache: mgr.GetCache(), Store: store})),
		named("calendar").Watches(&fleetv1.Calendar{}, calendar.Events()).Watches(&fleetv1.Cluster{}, calendar.ClusterEvents()).
			Complete(afterLoad(store, calendars)),
		named("secret").For(&corev1.Secret{}).Complete(afterLoad(store, secrets)),
		named("hold").For(&corev1.ConfigMap{}, builder.WithPredicates(isHold)).Complete(afterLoad(store, hold)),
	)
}

// Load fills the state from the cache, which lets the controllers start. Call it on becoming the leader.
func Load(ctx context.Context, cache client.Reader, namespace string, store *state.Store, previous presence.Leadership) error {
	if err := syncHold(ctx, cache, namespace, store); err != nil {
		return err
	}
	var calendars fleetv1.CalendarList
	if err := cache.List(ctx, &calendars); err != nil {
		return fmt.Errorf("listing Calendars: %w", err)
	}
	store.SetCalendars(ctx, calendars.Items)
	var apps fleetv1.AppList
	if err := cache.List(ctx, &apps, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing Apps: %w", err)
	}
	var clusters fleetv1.ClusterList
	if err := cache.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing Clusters: %w", err)
	}
	store.Load(ctx, apps.Items, clusters.Items, previous)
	return nil
}

func syncHold(ctx context.Context, cache client.Reader, namespace string, store *state.Store) error {
	held, err := hubhold.InForce(ctx, cache, namespace)
	if err == nil {
		store.SetHeld(ctx, held)
	}
	return err
}

// loadedClusters enqueues every Cluster that Load has found. One that was deleted before the watch began gets no event.
func loadedClusters(store *state.Store) source.Func {
	return func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		go func() {
			select {
			case <-store.Loaded():
				for _, name := range store.ClusterNames() {
					queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Name: name}})
				}
			case <-ctx.Done():
			}
		}()
		return nil
	}
}

// newQueue makes a queue before its controller starts, so that the state can add to it at any time.
func newQueue(name string) queue {
	return priorityqueue.New(name, func(options *priorityqueue.Opts[reconcile.Request]) {
		options.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, 30*time.Second)
	})
}

func withQueue(q queue) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   time.Minute,
		NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			return q
		},
	}
}

func afterLoad(store *state.Store, next reconcile.Reconciler) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		select {
		case <-store.Loaded():
			return next.Reconcile(ctx, request)
		case <-ctx.Done():
			return reconcile.Result{}, ctx.Err()
		}
	}
}
