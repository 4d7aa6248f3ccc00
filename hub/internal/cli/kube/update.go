package cli

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
)

// verbManager owns what verbs such as approve and cordon write. It is not the
// manager of apply, which would remove those fields for being absent from a file.
const verbManager = "pennant-verb"

// acknowledgeTimeout is how long a verb waits to hear what the hub made of it.
const acknowledgeTimeout = 15 * time.Second

// amend reads an App, a Cluster or an AccessRequest, lets change decide, and writes the
// difference, unless the object has changed meanwhile: then change decides again.
func amend[T fleetv1.App | fleetv1.Cluster | fleetv1.AccessRequest, P interface {
	*T
	client.Object
}](ctx context.Context, hub *kube.Cluster, key client.ObjectKey, change func(P) error) (P, error) {
	var object P
	err := retry.RetryOnConflict(patience, func() error {
		object = new(T)
		if err := hub.Get(ctx, key, object); err != nil {
			return err
		}
		before := object.DeepCopyObject().(P)
		if err := change(object); err != nil || equality.Semantic.DeepEqual(before, object) {
			return err
		}
		return hub.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), client.FieldOwner(verbManager))
	})
	return object, err
}

func amendApp(ctx context.Context, hub *kube.Cluster, name string, change func(*fleetv1.App) error) (*fleetv1.App, error) {
	key := client.ObjectKey{Namespace: hub.Namespace, Name: name}
	app, err := amend(ctx, hub, key, change)
	return app, notFound(err, appKind.name, key)
}

func amendCluster(ctx context.Context, hub *kube.Cluster, name string, change func(*fleetv1.Cluster) error) (*fleetv1.Cluster, error) {
	key := client.ObjectKey{Name: name}
	cluster, err := amend(ctx, hub, key, change)
	return cluster, notFound(err, clusterKind.name, key)
}

func getApp(ctx context.Context, hub *kube.Cluster, name string) (*fleetv1.App, error) {
	app, key := &fleetv1.App{}, client.ObjectKey{Namespace: hub.Namespace, Name: name}
	return app, notFound(hub.Get(ctx, key, app), appKind.name, key)
}

func getCluster(ctx context.Context, hub *kube.Cluster, name string) (*fleetv1.Cluster, error) {
	cluster, key := &fleetv1.Cluster{}, client.ObjectKey{Name: name}
	return cluster, notFound(hub.Get(ctx, key, cluster), clusterKind.name, key)
}
