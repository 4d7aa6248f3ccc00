package enrol

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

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
