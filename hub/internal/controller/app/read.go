package app

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/controller/revision"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/hub/internal/state"
)

// Stale says whether a cached App may be older than the resourceVersion that this leader last read or wrote.
// lastSeen is empty before the first read, when the cache may lack the previous leader's writes.
// Nothing may be planned from a stale App: its serial is behind the clusters', and its target may have been rejected since.
func Stale(cached *fleetv1.App, lastSeen string) bool {
	order, err := resourceversion.CompareResourceVersion(cached.ResourceVersion, lastSeen)
	return err != nil || order < 0
}

// readApp reads from the cache, or from the API server if the cache is stale.
func (r *Reconciler) readApp(ctx context.Context, key client.ObjectKey) (*fleetv1.App, error) {
	app := &fleetv1.App{}
	err := r.client.Get(ctx, key, app)
	if err == nil && Stale(app, r.versions.get(key)) {
		app = &fleetv1.App{}
		err = r.live.Get(ctx, key, app)
	}
	if err == nil {
		r.versions.set(key, app.ResourceVersion)
	}
	return app, err
}

// readRevisions returns a new status.latest, if there is one, and the App's revisions.
// It asks the API server if the cache lacks the latest revision or the target.
func (r *Reconciler) readRevisions(ctx context.Context, app state.App) (latest *fleetv1.Latest, _ []fleetv1.AppRevision, err error) {
	number := rollout.LatestRevision(app.App)
	if result := r.results.get(client.ObjectKeyFromObject(app)); result.AppliesTo(app.App) {
		latest, number, app.Revisions = result.Latest, result.Latest.Revision, result.Revisions
	} else if app.Revisions, err = revision.List(ctx, r.client, app.App); err != nil || !app.Granted() {
		return nil, app.Revisions, err
	}
	lacks := func(n int64) bool { return n != 0 && app.Digests()[n] == "" }
	if lacks(number) || app.Status.Rollout != nil && lacks(app.Status.Rollout.Target) {
		app.Revisions, err = revision.List(ctx, r.live, app.App)
	}
	if err == nil && lacks(number) {
		err = fmt.Errorf("revision %d is missing, and is about to be made again", number)
	}
	return latest, app.Revisions, err
}

// byApp is a map that is safe for concurrent use. The zero value is empty.
type byApp[Value any] struct {
	mu     sync.Mutex
	values map[client.ObjectKey]Value
}

func (m *byApp[Value]) get(key client.ObjectKey) Value {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key]
}

func (m *byApp[Value]) set(key client.ObjectKey, value Value) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[client.ObjectKey]Value{}
	}
	m.values[key] = value
}

func (m *byApp[Value]) delete(key client.ObjectKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.values, key)
}
