// Package cluster passes stored Clusters to the leader's state, and writes their statuses from that state.
package cluster

import (
	"context"
	"fmt"
	"reflect"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/controller/cluster/clusterapi"
	"pennant.dev/pennant/hub/internal/controller/status"
	"pennant.dev/pennant/hub/internal/state"
)

const (
	// entriesPerSecond limits status writes by their size, which is what they cost the API server and
	// etcd. With 20 Apps on each cluster, that is 120 writes a second. The queue decides which go first.
	entriesPerSecond = 3000
	// entriesPerWrite is the cost of the rest of a Cluster.
	entriesPerWrite = 5
)

// StateReconciler tells the state of each change to a Cluster. The state then decides when the status is due.
type StateReconciler struct {
	Cache client.Reader
	Store *state.Store
}

// Reconcile implements reconcile.Reconciler.
func (r StateReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cluster := &fleetv1.Cluster{}
	switch err := r.Cache.Get(ctx, request.NamespacedName, cluster, client.UnsafeDisableDeepCopy); {
	case apierrors.IsNotFound(err) || cluster.DeletionTimestamp != nil:
		r.Store.DeleteCluster(request.Name)
	case err != nil:
		return reconcile.Result{}, err
	default:
		r.Store.SetCluster(ctx, cluster)
	}
	return reconcile.Result{}, nil
}

// Reconciler writes the status of Clusters.
type Reconciler struct {
	client  client.Client
	api     clusterapi.Client
	events  events.EventRecorder
	store   *state.Store
	clock   clock.PassiveClock
	limiter *rate.Limiter
}

// NewReconciler returns a Reconciler.
func NewReconciler(mgr manager.Manager, store *state.Store, clock clock.PassiveClock) (*Reconciler, error) {
	api, err := clusterapi.New(mgr.GetConfig())
	return &Reconciler{
		client:  mgr.GetClient(),
		api:     api,
		events:  mgr.GetEventRecorder("pennant-hub"),
		store:   store,
		clock:   clock,
		limiter: rate.NewLimiter(entriesPerSecond, entriesPerSecond),
	}, err
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	view, found := r.store.ViewCluster(ctx, request.Name)
	if !found {
		return reconcile.Result{}, nil
	}
	var err error
	if next := StatusOf(view, r.clock.Now()); !sameStatus(view.Stored.Status, next) {
		err = r.saveStatus(ctx, view.Stored, next)
	} else if view.Decided {
		err = r.clearRemoveUnclaimed(ctx, view.Stored)
	}
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: status.ConflictRetry}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// sameStatus is equality.Semantic.DeepEqual, which it spares the many entries that are identical.
func sameStatus(a, b fleetv1.ClusterStatus) bool {
	if len(a.Apps) != len(b.Apps) {
		return false
	}
	for i := range a.Apps {
		if x, y := &a.Apps[i], &b.Apps[i]; !reflect.DeepEqual(x, y) && !equality.Semantic.DeepEqual(x, y) {
			return false
		}
	}
	a.Apps, b.Apps = nil, nil
	return equality.Semantic.DeepEqual(a, b)
}

func (r *Reconciler) saveStatus(ctx context.Context, cluster *fleetv1.Cluster, next fleetv1.ClusterStatus) error {
	if err := r.limiter.WaitN(ctx, min(entriesPerWrite+len(next.Apps), entriesPerSecond)); err != nil {
		return err
	}
	updated := *cluster
	updated.Status = next
	if err := r.api.UpdateStatus(ctx, updated); err != nil {
		return fmt.Errorf("saving status: %w", err)
	}
	status.Record(ctx, r.events, &updated, eventsFor(&cluster.Status, &next))
	return nil
}

// clearRemoveUnclaimed drops a request to remove unclaimed Apps, once the stored status has their removals.
func (r *Reconciler) clearRemoveUnclaimed(ctx context.Context, cluster *fleetv1.Cluster) error {
	if _, requested := cluster.Annotations[fleetv1.AnnotationRemoveUnclaimed]; !requested {
		return nil
	}
	cleared := cluster.DeepCopy()
	delete(cleared.Annotations, fleetv1.AnnotationRemoveUnclaimed)
	return r.client.Patch(ctx, cleared, client.MergeFromWithOptions(cluster, client.MergeFromWithOptimisticLock{}))
}

// eventsFor leaves out the cluster's Apps, which would cost an event for each cluster of each rollout.
func eventsFor(before, after *fleetv1.ClusterStatus) []status.Event {
	lost := !after.Reachable() && after.AgentVersion != ""
	all := status.ConditionEvents(before.Conditions, after.Conditions, fleetv1.ConditionAPIAvailable, lost)
	if meta.IsStatusConditionFalse(after.Conditions, fleetv1.ConditionBootstrapped) {
		all = append(all, status.ConditionEvents(before.Conditions, after.Conditions, fleetv1.ConditionBootstrapped, true)...)
	}
	if before.AgentVersion != "" && after.AgentVersion != "" && before.AgentVersion != after.AgentVersion {
		message := fmt.Sprintf("The agent is version %s, and was %s", after.AgentVersion, before.AgentVersion)
		all = append(all, status.Event{Reason: "AgentChanged", Message: message})
	}
	return all
}
