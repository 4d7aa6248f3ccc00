package kube

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// agePerCluster spares the API server: a fleet of 1,000, whose list is megabytes, is listed every 5 s.
const agePerCluster = 5 * time.Millisecond

// ClusterCache is a recent list of the fleet's Clusters. It is empty for a user
// who may not list them, who then gets only what each App's own status says.
type ClusterCache struct {
	Hub    *Cluster
	Items  []fleetv1.Cluster
	size   int
	listed time.Time
}

// Refresh at first only counts the fleet, so that a short wait does not last as long as listing a large one.
func (v *ClusterCache) Refresh(ctx context.Context) error {
	if v.listed.IsZero() {
		var first fleetv1.ClusterList
		if err := v.Hub.List(ctx, &first, client.Limit(1)); err != nil && !apierrors.IsForbidden(err) {
			return fmt.Errorf("listing clusters: %w", err)
		}
		v.size, v.listed = int(ptr.Deref(first.RemainingItemCount, 0)), time.Now()
	}
	if time.Since(v.listed) < time.Duration(v.size)*agePerCluster {
		return nil
	}
	return v.List(ctx)
}

func (v *ClusterCache) List(ctx context.Context) error {
	var list fleetv1.ClusterList
	if err := v.Hub.List(ctx, &list); err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("listing clusters: %w", err)
	}
	v.Items, v.size, v.listed = list.Items, len(list.Items), time.Now()
	return nil
}
