// Package access is the hub's part in just-in-time access. It decides each AccessRequest against its template,
// tells agents their desired access, keeps the record, and tells the broker which keys may open exec sessions.
package access

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/grant"
	"pennant.dev/pennant/messaging"
)

// Indexes of the requests that are not finished.
const (
	byCluster  = "access.cluster"
	byTemplate = "access.template"
	byUID      = "access.uid"
)

// statusDelay batches the changes of many clusters into one update of a template's status.
const statusDelay = 500 * time.Millisecond

// Options connect the controllers to the rest of the hub.
type Options struct {
	// Live reads past the cache.
	Live client.Client
	// Grants says which clusters and namespaces the templates of each namespace may reach.
	Grants *grant.Registry
	// Endpoint says how the broker is reached.
	Endpoint func() messaging.Endpoint
	// Nudge tells an agent to ask for its desired access.
	Nudge func(cluster string)
	Clock clock.PassiveClock
}

// Setup adds the controllers to a manager, and returns the handler of agents' requests.
func Setup(mgr manager.Manager, options Options) (*Handler, error) {
	c := mgr.GetClient()
	agents := &Handler{
		options: options, cache: c, clusters: map[string]clusterState{},
		templates: &templateCache{cache: c, grants: options.Grants, compiled: map[client.ObjectKey]*template{}},
	}
	keys := &mapper{cache: c}
	agents.onReport = keys.onReport
	requests := &requestReconciler{Options: options, client: c, handler: agents, events: mgr.GetEventRecorder("pennant-hub")}
	fastRetry := controller.Options{
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, 5*time.Second),
	}
	onEdit := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	onClusterChange := builder.WithPredicates(predicate.Funcs{UpdateFunc: clusterChanged})

	return agents, errors.Join(
		index(mgr, byCluster, func(r *fleetv1.AccessRequest) string { return r.Spec.Cluster }),
		index(mgr, byTemplate, func(r *fleetv1.AccessRequest) string { return r.Namespace + "/" + r.Spec.Template }),
		index(mgr, byUID, func(r *fleetv1.AccessRequest) string { return string(r.UID) }),

		builder.ControllerManagedBy(mgr).Named("accessrequest").WithOptions(fastRetry).
			For(&fleetv1.AccessRequest{}).
			Watches(&fleetv1.AccessTemplate{}, handler.EnqueueRequestsFromMapFunc(keys.requestsOfTemplate), onEdit).
			Watches(&fleetv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(keys.requestsOfCluster), onClusterChange).
			WatchesRawSource(&keys.requests).
			WatchesRawSource(options.Grants.Source(&fleetv1.AccessRequestList{})).
			Complete(reconcile.AsReconciler(c, requests)),
		builder.ControllerManagedBy(mgr).Named("accesstemplate").
			For(&fleetv1.AccessTemplate{}).
			Watches(&fleetv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(keys.enqueueTemplates), onClusterChange).
			WatchesRawSource(&keys.templates).
			WatchesRawSource(options.Grants.Source(&fleetv1.AccessTemplateList{})).
			Complete(&templateReconciler{Options: options, client: c, handler: agents}),
		builder.ControllerManagedBy(mgr).Named("accessorders").
			Watches(&fleetv1.Cluster{}, &handler.EnqueueRequestForObject{}, onClusterChange).
			Watches(&fleetv1.AccessTemplate{}, handler.EnqueueRequestsFromMapFunc(keys.allClusters), onEdit).
			Watches(&fleetv1.AccessRequest{}, handler.EnqueueRequestsFromMapFunc(clusterOf)).
			WatchesRawSource(options.Grants.Changes(keys.clustersOfNamespace)).
			Complete(reconcile.Func(agents.reconcile)),
	)
}

func index(mgr manager.Manager, name string, keyOf func(*fleetv1.AccessRequest) string) error {
	return mgr.GetFieldIndexer().IndexField(context.Background(), &fleetv1.AccessRequest{}, name, func(object client.Object) []string {
		if request := object.(*fleetv1.AccessRequest); !finished(request) {
			return []string{keyOf(request)}
		}
		return nil
	})
}

// clusterChanged ignores the many updates of a Cluster that concern only its Apps.
func clusterChanged(update event.UpdateEvent) bool {
	was, is := update.ObjectOld.(*fleetv1.Cluster), update.ObjectNew.(*fleetv1.Cluster)
	connected := func(c *fleetv1.Cluster) bool {
		return meta.IsStatusConditionTrue(c.Status.Conditions, fleetv1.ConditionConnected)
	}
	return was.Generation != is.Generation || !maps.Equal(was.Labels, is.Labels) || !reflect.DeepEqual(was.Status.Facts, is.Status.Facts) ||
		was.Status.Reachable() != is.Status.Reachable() || connected(was) != connected(is)
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// trigger is a source that other goroutines enqueue requests to. It drops them until
// its controller has started, since a controller starts by reconciling every object.
type trigger struct{ queue atomic.Pointer[queue] }

// Start implements source.Source.
func (t *trigger) Start(_ context.Context, q queue) error {
	t.queue.Store(&q)
	return nil
}

func (t *trigger) enqueue(after time.Duration, requests []reconcile.Request) {
	if q := t.queue.Load(); q != nil {
		for _, request := range requests {
			(*q).AddAfter(request, after)
		}
	}
}
