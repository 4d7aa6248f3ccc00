package profile

import (
	"context"
	"fmt"
	"maps"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	inventoryv1 "sigs.k8s.io/cluster-inventory-api/apis/v1alpha2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

const (
	// writesPerSecond keeps the export from delaying the status writes that rollouts wait for.
	writesPerSecond = 25
	crdPollInterval = 5 * time.Second
)

// Setup exports ClusterProfiles into a namespace, unless the namespace is empty.
// Pennant does not install their CRD, so the export waits for it while the rest of the hub runs.
func Setup(mgr manager.Manager, namespace string) error {
	if namespace == "" {
		return nil
	}
	if err := inventoryv1.AddToScheme(mgr.GetScheme()); err != nil {
		return err
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		if !awaitKind(ctx, mgr, namespace) {
			return nil
		}
		return start(ctx, mgr, namespace)
	}))
}

func awaitKind(ctx context.Context, mgr manager.Manager, namespace string) bool {
	logged := false
	return nil == wait.PollUntilContextCancel(ctx, crdPollInterval, true, func(ctx context.Context) (bool, error) {
		err := mgr.GetAPIReader().List(ctx, &inventoryv1.ClusterProfileList{}, client.InNamespace(namespace), client.Limit(1))
		if err != nil && !logged && ctx.Err() == nil {
			logged = true
			mgr.GetLogger().Error(err, "Cannot read ClusterProfiles, so none is exported yet; 'pennant check' says what to do",
				"namespace", namespace)
		}
		return err == nil, nil
	})
}

// start runs a cache of its own: the manager's cache cannot be limited to a namespace for a kind that is not installed yet.
func start(ctx context.Context, mgr manager.Manager, namespace string) error {
	profiles, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultNamespaces: map[string]cache.Config{namespace: {}}, DefaultTransform: cache.TransformStripManagedFields(),
	})
	if err != nil {
		return fmt.Errorf("caching ClusterProfiles: %w", err)
	}
	toCluster := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, profile *inventoryv1.ClusterProfile) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: profile.Name}}}
	})
	writes := rate.NewLimiter(writesPerSecond, writesPerSecond)
	r := &reconciler{client: mgr.GetClient(), profiles: profiles, namespace: namespace, writes: writes}
	err = builder.ControllerManagedBy(mgr).Named("clusterprofile").For(&fleetv1.Cluster{}).
		WatchesRawSource(source.Kind(profiles, &inventoryv1.ClusterProfile{}, toCluster)).Complete(r)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("exporting ClusterProfiles: %w", err)
	}
	return profiles.Start(ctx)
}

type reconciler struct {
	client    client.Client
	profiles  client.Reader
	namespace string
	writes    *rate.Limiter
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	write, err := r.nextWrite(ctx, request.Name)
	if err != nil || write == nil {
		return reconcile.Result{}, err
	}
	if err := r.writes.Wait(ctx); err != nil {
		return reconcile.Result{}, err
	}
	// A write that lost a race is made again when the winner's change is seen.
	if err := write(); err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		return reconcile.Result{}, fmt.Errorf("writing ClusterProfile %s/%s: %w", r.namespace, request.Name, err)
	}
	return reconcile.Result{}, nil
}

// nextWrite returns one step towards the wanted profile, or nil. Each write triggers the reconcile that makes the next.
func (r *reconciler) nextWrite(ctx context.Context, name string) (func() error, error) {
	cluster, profile := &fleetv1.Cluster{}, &inventoryv1.ClusterProfile{}
	if err := r.client.Get(ctx, client.ObjectKey{Name: name}, cluster, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if err := r.profiles.Get(ctx, client.ObjectKey{Namespace: r.namespace, Name: name}, profile); client.IgnoreNotFound(err) != nil {
		return nil, err
	}

	wanted, exists := cluster.UID != "", profile.UID != ""
	labels, status := labelsOf(cluster), statusOf(cluster, profile)
	switch {
	case !exists && wanted:
		profile.ObjectMeta = metav1.ObjectMeta{Namespace: r.namespace, Name: name, Labels: labels}
		profile.Spec = inventoryv1.ClusterProfileSpec{DisplayName: name, ClusterManager: inventoryv1.ClusterManager{Name: managerName}}
		return func() error { return r.client.Create(ctx, profile) }, nil
	case profile.Spec.ClusterManager.Name != managerName: // there is none, or it is another manager's
	case !wanted:
		return func() error {
			return client.IgnoreNotFound(r.client.Delete(ctx, profile, client.Preconditions{UID: &profile.UID}))
		}, nil
	case !maps.Equal(profile.Labels, labels):
		profile.Labels = labels
		return func() error { return r.client.Update(ctx, profile) }, nil
	case !equality.Semantic.DeepEqual(profile.Status, status):
		profile.Status = status
		return func() error { return r.client.Status().Update(ctx, profile) }, nil
	}
	return nil, nil
}
