package kube

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// VerbManager owns what verbs such as approve and cordon write. It is not the
// manager of apply, which would remove those fields for being absent from a file.
const VerbManager = "pennant-verb"

// Update reads an App, a Cluster or an AccessRequest, lets change decide, and writes the
// difference, unless the object has changed meanwhile: then change decides again.
func Update[T fleetv1.App | fleetv1.Cluster | fleetv1.AccessRequest, P interface {
	*T
	client.Object
}](ctx context.Context, hub *Cluster, key client.ObjectKey, change func(P) error) (P, error) {
	var object P
	err := retry.RetryOnConflict(ConflictBackoff, func() error {
		object = new(T)
		if err := hub.Get(ctx, key, object); err != nil {
			return err
		}
		before := object.DeepCopyObject().(P)
		if err := change(object); err != nil || equality.Semantic.DeepEqual(before, object) {
			return err
		}
		return hub.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), client.FieldOwner(VerbManager))
	})
	return object, err
}

func UpdateApp(ctx context.Context, hub *Cluster, name string, change func(*fleetv1.App) error) (*fleetv1.App, error) {
	key := client.ObjectKey{Namespace: hub.Namespace, Name: name}
	app, err := Update(ctx, hub, key, change)
	return app, ExplainNotFound(err, AppKind.Name, key)
}

func UpdateCluster(ctx context.Context, hub *Cluster, name string, change func(*fleetv1.Cluster) error) (*fleetv1.Cluster, error) {
	key := client.ObjectKey{Name: name}
	cluster, err := Update(ctx, hub, key, change)
	return cluster, ExplainNotFound(err, ClusterKind.Name, key)
}

func GetApp(ctx context.Context, hub *Cluster, name string) (*fleetv1.App, error) {
	app, key := &fleetv1.App{}, client.ObjectKey{Namespace: hub.Namespace, Name: name}
	return app, ExplainNotFound(hub.Get(ctx, key, app), AppKind.Name, key)
}

func GetCluster(ctx context.Context, hub *Cluster, name string) (*fleetv1.Cluster, error) {
	cluster, key := &fleetv1.Cluster{}, client.ObjectKey{Name: name}
	return cluster, ExplainNotFound(hub.Get(ctx, key, cluster), ClusterKind.Name, key)
}

// ConflictBackoff outlasts a hub that writes an App's status many times a second.
var ConflictBackoff = wait.Backoff{Steps: 20, Duration: 20 * time.Millisecond, Jitter: 1}

// ConfirmDeletion lets an App that is being deleted leave however many clusters it is on.
func ConfirmDeletion(ctx context.Context, hub *Cluster, deleted client.Object) error {
	_, err := Update(ctx, hub, client.ObjectKeyFromObject(deleted), func(app *fleetv1.App) error {
		if app.UID == deleted.GetUID() {
			metav1.SetMetaDataAnnotation(&app.ObjectMeta, fleetv1.AnnotationConfirmRemoval, fleetv1.ConfirmDeletion)
		}
		return nil
	})
	return client.IgnoreNotFound(err)
}

func ConfirmClusterRemovals(ctx context.Context, hub *Cluster, name, confirmation string) error {
	_, err := UpdateCluster(ctx, hub, name, func(cluster *fleetv1.Cluster) error {
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, fleetv1.AnnotationConfirmRemoval, confirmation)
		return nil
	})
	return err
}

func RequireRevision(ctx context.Context, hub *Cluster, app *fleetv1.App, number int64) error {
	var revision fleetv1.AppRevision
	err := hub.Get(ctx, client.ObjectKey{Namespace: app.Namespace, Name: fleetv1.RevisionName(app.Name, number)}, &revision)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading revision %d: %w", number, err)
	}
	if !metav1.IsControlledBy(&revision, app) {
		return fmt.Errorf("%s has no revision %d; 'pennant rollout history %[1]s' lists those that are kept", app.Name, number)
	}
	return nil
}
