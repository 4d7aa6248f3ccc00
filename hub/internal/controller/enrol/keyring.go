package enrol

import (
	"context"
	"fmt"
	"slices"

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

const identityIndex = "enrol.identity"

// Index lets a cache find Clusters by their keys and UIDs, those of candidates included.
func Index(indexer client.FieldIndexer) error {
	return indexer.IndexField(context.Background(), &fleetv1.Cluster{}, identityIndex, func(object client.Object) []string {
		existing := object.(*fleetv1.Cluster).Spec.Identity
		values := []string{existing.Key, string(existing.ClusterUID), existing.Candidate.Key, string(existing.Candidate.ClusterUID)}
		return slices.DeleteFunc(values, func(value string) bool { return value == "" })
	})
}

// clustersWith returns the sorted names of the Clusters that have any of these keys or UIDs.
func clustersWith(ctx context.Context, cache client.Reader, values ...string) ([]string, error) {
	var names []string
	for _, value := range values {
		var found fleetv1.ClusterList
		if err := cache.List(ctx, &found, client.MatchingFields{identityIndex: value}, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("looking up an identity: %w", err)
		}
		for i := range found.Items {
			names = append(names, found.Items[i].Name)
		}
	}
	slices.Sort(names)
	return names, nil
}
