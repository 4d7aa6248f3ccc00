package enrol

import (
	"context"
	"fmt"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// Keyring looks up clusters' keys in a cache.
type Keyring struct{ Cache cache.Cache }

// KeyOf returns a cluster's key, or "" if it has none or has been revoked.
func (k *Keyring) KeyOf(ctx context.Context, name string) string {
	var cluster fleetv1.Cluster
	if k.Cache.Get(ctx, client.ObjectKey{Name: name}, &cluster, client.UnsafeDisableDeepCopy) != nil {
		return ""
	}
	return keyIn(&cluster)
}

// OnRevoke calls revoked for each cluster whose key is removed or replaced, after KeyOf has stopped returning that key.
// It returns once the cache has synced.
func (k *Keyring) OnRevoke(ctx context.Context, revoked func(cluster string)) error {
	informer, err := k.Cache.GetInformer(ctx, &fleetv1.Cluster{})
	if err != nil {
		return fmt.Errorf("watching Clusters: %w", err)
	}
	changed := func(before, after any) {
		if key := keyIn(before); key != "" && key != keyIn(after) {
			name, _ := toolscache.DeletionHandlingMetaNamespaceKeyFunc(before) // it cannot fail for a Cluster
			revoked(name)
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		UpdateFunc: changed,
		DeleteFunc: func(before any) { changed(before, nil) },
	})
	return err
}

func keyIn(object any) string {
	if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	if cluster, ok := object.(*fleetv1.Cluster); ok && cluster.DeletionTimestamp == nil {
		return cluster.Spec.Identity.Key
	}
	return ""
}
