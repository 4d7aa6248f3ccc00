package status

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/crds"
	"pennant.dev/pennant/hub/internal/rollout"
)

// unconfirmedRecheck is how soon an App that waits for confirmation notices that its namespace is being deleted too.
const unconfirmedRecheck = 10 * time.Second

// remove lets a deleted App go, once whatever its deletion means has been done or recorded.
func (r *appReconciler) remove(ctx context.Context, app *fleetv1.App) error {
	if !controllerutil.ContainsFinalizer(app, fleetv1.FinalizerUninstall) {
		r.fleet.Forget(ctx, app.Reference())
		return nil
	}
	meant, err := r.meant(ctx, app)
	if err != nil {
		return err
	}
	if !meant {
		return r.changeFinalizer(ctx, app, controllerutil.RemoveFinalizer)
	}
	if !app.Status.Uninstalling {
		if err := r.confirm(ctx, app); err != nil {
			return err
		}
	}

	suspended, err := r.fleet.Publish(ctx, app, nil)
	if err != nil {
		return err
	}
	observations := r.fleet.Observe(app.Reference())
	if app.Status.Uninstalling && len(awaited(app, observations)) == 0 {
		return r.changeFinalizer(ctx, app, controllerutil.RemoveFinalizer)
	}
	if !app.Status.Uninstalling {
		r.recheck(app, unconfirmedRecheck)
	}
	return r.save(ctx, app, ofApp(app, suspended, observations, r.fleet.Clock.Now()))
}

// meant says whether an App's deletion is an order to uninstall it. It is not
// when the App only goes because its namespace or its CRD does.
func (r *appReconciler) meant(ctx context.Context, app *fleetv1.App) (bool, error) {
	if granted := r.fleet.Granted(app); !granted || app.Status.Uninstalling {
		return granted, nil
	}
	var namespace corev1.Namespace
	if err := r.live.Get(ctx, client.ObjectKey{Name: app.Namespace}, &namespace); err != nil {
		return false, fmt.Errorf("reading the App's namespace: %w", err)
	}
	terminating, err := crds.AppsTerminating(ctx, r.live)
	if err != nil {
		return false, fmt.Errorf("reading the App CRD: %w", err)
	}
	return namespace.DeletionTimestamp == nil && !terminating && !rollout.Keeps(app), nil
}

// confirm stores whether the guard lets the App leave all the clusters that run it.
func (r *appReconciler) confirm(ctx context.Context, app *fleetv1.App) error {
	running := namesOf(membersOf(r.fleet.Observe(app.Reference())), func(member rollout.Observation) bool {
		claim := member.Entry.Claim
		return claim != nil && app.Is(claim.AppUID) && claim.Removal == nil && member.Entry.Digest != ""
	})
	status := *app.Status.DeepCopy()
	status.Removal = rollout.GuardDeletion(app, len(running), r.fleet.Clock.Now())
	status.Uninstalling = status.Removal.Unconfirmed == 0
	return r.save(ctx, app, status)
}
