package status

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/dispatch"
	"pennant.dev/pennant/hub/internal/rollout"
)

// SaveLatest returns a function that stores an App's status.latest. The same write makes
// a new revision the target, since an edit has to wait for both before it can be sent.
func SaveLatest(mgr manager.Manager, fleet *dispatch.Fleet) func(context.Context, *fleetv1.App, *fleetv1.Latest, []fleetv1.AppRevision) error {
	events := mgr.GetEventRecorder("pennant-hub")
	return func(ctx context.Context, app *fleetv1.App, latest *fleetv1.Latest, revisions []fleetv1.AppRevision) error {
		if fleet.Granted(app) && !controllerutil.ContainsFinalizer(app, fleetv1.FinalizerUninstall) {
			// The finalizer is on its way, and a write that it would make stale costs as much as any.
			return apierrors.NewConflict(fleetv1.GroupVersion.WithResource("apps").GroupResource(), app.Name, errors.New("the App has no finalizer yet"))
		}
		next := app.DeepCopy()
		next.Status.Latest, next.Status.Removal.AllowEmpty = latest, rollout.AllowEmptyWith(app, latest)
		select {
		case <-fleet.Loaded():
			next.Status.Rollout = advance(next, revisions, fleet)
		default: // the App's own reconcile does it, once the fleet is known
		}
		return saveApp(ctx, mgr.GetClient(), events, app, next.Status)
	}
}
