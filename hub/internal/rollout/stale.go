package rollout

import (
	"k8s.io/apimachinery/pkg/util/resourceversion"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// Stale says whether an App from a cache may be older than what this leader has acted on. newest is the last
// resourceVersion that the leader has read or written. It is empty at first, when the cache may lack the last leader's writes.
// Nothing may be planned from a stale App: its serial is behind the clusters', and its target may have been rejected since.
func Stale(cached *fleetv1.App, latest string) bool {
	order, err := resourceversion.CompareResourceVersion(cached.ResourceVersion, latest)
	return err != nil || order < 0
}
