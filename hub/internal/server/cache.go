package server

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/state"
)

// transformForCache is what each object goes through on its way into the cache.
func transformForCache(object any) (any, error) {
	if cluster, ok := object.(*fleetv1.Cluster); ok {
		state.Intern(cluster)
	}
	return cache.TransformStripManagedFields()(object)
}

// newInformer begins with a list of Clusters rather than a stream. Decoding a stream goes over
// each object's JSON five times and a list twice, and no agent is admitted until that is done.
func newInformer(
	source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers,
) toolscache.SharedIndexInformer {
	if _, ok := kind.(*fleetv1.Cluster); ok {
		source = listFirst{source, toolscache.ToListerWatcherWithContext(source)}
	}
	return toolscache.NewSharedIndexInformer(source, kind, resync, indexers)
}

type listFirst struct {
	toolscache.ListerWatcher
	toolscache.ListerWatcherWithContext
}

func (listFirst) IsWatchListSemanticsUnSupported() bool { return true }
