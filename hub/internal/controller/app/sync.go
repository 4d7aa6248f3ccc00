package app

import (
	"cmp"
	"context"
	"time"

	"k8s.io/utils/clock"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/controller/revision"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/hub/internal/state"
)

// Syncer moves an App one step on.
type Syncer struct {
	Store *state.Store
	Clock clock.PassiveClock
	// SaveStatus stores a status, and puts it in the App. It fails if the App has changed.
	SaveStatus func(context.Context, *fleetv1.App, fleetv1.AppStatus) error
}

// Sync observes the fleet, plans, stores the status, and only then publishes. So no cluster gets anything
// that the hub could forget. If publishing changes what there is to observe, the Store enqueues the App again.
// latest, unless it is nil, is a new status.latest.
func (s Syncer) Sync(ctx context.Context, app state.App, latest *fleetv1.Latest) (rollout.AppPlan, error) {
	fleet, now := s.Store.Observe(ctx, app), s.Clock.Now()
	plan := rollout.PlanApp(rollout.AppInput{
		App: app.App, Latest: latest, Digests: app.Digests(), PartsOf: revision.PartsOf(app.Revisions), Fleet: fleet, Now: now,
	})
	if plan.Uninstalled {
		return plan, nil
	}
	if err := s.SaveStatus(ctx, app.App, nextStatus(app, plan, fleet, now)); err != nil || awaitsFirstRevision(app) {
		return plan, err
	}
	return plan, s.Store.Publish(ctx, app, plan)
}

// awaitsFirstRevision says whether an App has nothing to publish yet.
func awaitsFirstRevision(app state.App) bool {
	return app.Status.Rollout == nil && rollout.Resolving(app.App) && app.DeletionTimestamp == nil && app.Granted()
}

// nextStatus adds conditions and counts to a plan's status, if the snapshot can tell them.
func nextStatus(app state.App, plan rollout.AppPlan, fleet rollout.Snapshot, now time.Time) fleetv1.AppStatus {
	stored := app.Status
	app.App = new(*app.App)
	app.Status = plan.Status
	if !plan.Evaluated && !awaitsFirstRevision(app) {
		return plan.Status
	}
	if plan.Evaluated && fleet.Suspended == (rollout.Problem{}) {
		app.Status.Confined = !app.Scope.Admin()
	}
	next := summarize(app.App, cmp.Or(fleet.Suspended, fleet.NotGranted), fleet.Clusters, now)
	if storedIsNewer(stored, next, fleet.Clusters) {
		return stored
	}
	return next
}
