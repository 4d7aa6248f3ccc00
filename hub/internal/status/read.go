package status

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
)

// read returns an App that is no older than any that this leader has acted on. It asks the API server if the cache cannot promise that.
func (r *appReconciler) read(ctx context.Context, key client.ObjectKey) (*fleetv1.App, error) {
	app := &fleetv1.App{}
	err := r.client.Get(ctx, key, app)
	if err == nil && rollout.Stale(app, r.versions.newest(key)) {
		app = &fleetv1.App{}
		err = r.live.Get(ctx, key, app)
	}
	if err == nil {
		r.versions.note(app)
	} else if apierrors.IsNotFound(err) {
		r.versions.forget(key)
	}
	return app, err
}

// versions holds the resourceVersion at which each App was last read or written. The zero value is ready for use.
type versions struct {
	mu    sync.Mutex
	byApp map[client.ObjectKey]string
}

func (v *versions) newest(key client.ObjectKey) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.byApp[key]
}

func (v *versions) note(app *fleetv1.App) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byApp == nil {
		v.byApp = map[client.ObjectKey]string{}
	}
	v.byApp[client.ObjectKeyFromObject(app)] = app.ResourceVersion
}

func (v *versions) forget(key client.ObjectKey) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.byApp, key)
}
