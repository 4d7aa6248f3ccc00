package status

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/dispatch"
	"pennant.dev/pennant/hub/internal/hubhold"
	"pennant.dev/pennant/hub/internal/presence"
)

const (
	workers = 4
	// Reports gather for this long, for each cluster of the fleet, before a status follows them. That
	// is next to no time in a small fleet. At 10,000 clusters an App waits 3 s, and a Cluster 10 s.
	appGather     = 300 * time.Microsecond
	clusterGather = time.Millisecond
)

type queue = priorityqueue.PriorityQueue[reconcile.Request]

// Setup makes a fleet, and the controllers that connect it to the API server.
// The caller loads the fleet on becoming leader.
func Setup(mgr manager.Manager, options dispatch.Options) (*dispatch.Fleet, error) {
	var fleet *dispatch.Fleet
	apps, clusters := newQueue("app"), newQueue("cluster")
	appChanges := newGatherer(apps, options.Clock, func() time.Duration { return time.Duration(fleet.Size()) * appGather })
	began := sync.OnceValue(options.Clock.Now) // the first change comes with the leadership
	clusterChanges := newGatherer(clusters, options.Clock, func() time.Duration {
		// A new leader lets its agents find it first: what it could store sooner, their reports would replace.
		size := fleet.Size()
		return max(time.Duration(size)*clusterGather, 2*presence.Spread(size)-options.Clock.Since(began()))
	})
	options.AppChanged = func(app agentv1.AppReference) {
		appChanges.add(client.ObjectKey{Namespace: app.Namespace, Name: app.Name}, false)
	}
	options.ClusterChanged = func(name string, urgent bool) { clusterChanges.add(client.ObjectKey{Name: name}, urgent) }
	fleet = dispatch.New(options)

	recheck := func(app *fleetv1.App, after time.Duration) {
		apps.AddAfter(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(app)}, after)
	}
	events := mgr.GetEventRecorder("pennant-hub")
	app := &appReconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), events: events, fleet: fleet, changes: appChanges, recheck: recheck}
	cluster := &clusterReconciler{client: mgr.GetClient(), events: events, fleet: fleet, changes: clusterChanges, writes: rate.NewLimiter(entryRate, entryRate)}
	isHold := predicate.NewPredicateFuncs(func(object client.Object) bool { return object.GetName() == hubhold.ConfigMap })
	return fleet, errors.Join(
		builder.ControllerManagedBy(mgr).Named("app").WithOptions(using(apps)).
			For(&fleetv1.App{}).Owns(&fleetv1.AppRevision{}).WatchesRawSource(options.Grants.Source(&fleetv1.AppList{})).
			Complete(onceLoaded(fleet, app.reconcile)),
		builder.ControllerManagedBy(mgr).Named("cluster").WithOptions(using(clusters)).
			For(&fleetv1.Cluster{}).Complete(onceLoaded(fleet, cluster.reconcile)),
		builder.ControllerManagedBy(mgr).Named("secret").
			For(&corev1.Secret{}).Complete(onceLoaded(fleet, func(ctx context.Context, secret client.ObjectKey) error {
			fleet.SecretChanged(ctx, secret)
			return nil
		})),
		builder.ControllerManagedBy(mgr).Named("hold").For(&corev1.ConfigMap{}, builder.WithPredicates(isHold)).
			Complete(onceLoaded(fleet, func(ctx context.Context, _ client.ObjectKey) error { return fleet.SyncHold(ctx) })),
	)
}

// newQueue makes a controller's queue ahead of it, so that the fleet can add to it at any time.
func newQueue(name string) queue {
	return priorityqueue.New(name, func(options *priorityqueue.Opts[reconcile.Request]) {
		options.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, 30*time.Second)
	})
}

func using(q queue) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   time.Minute,
		NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			return q
		},
	}
}

func onceLoaded(fleet *dispatch.Fleet, step func(context.Context, client.ObjectKey) error) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		select {
		case <-fleet.Loaded():
		case <-ctx.Done():
			return reconcile.Result{}, ctx.Err()
		}
		err := step(ctx, request.NamespacedName)
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			err = nil // the object has changed, and its watch brings it round again
		}
		return reconcile.Result{}, err
	}
}
