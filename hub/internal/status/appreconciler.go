package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/dispatch"
	"pennant.dev/pennant/hub/internal/revision"
	"pennant.dev/pennant/hub/internal/rollout"
)

type appReconciler struct {
	client client.Client
	live   client.Reader
	events events.EventRecorder
	fleet  *dispatch.Fleet
	// changes are those that the fleet has made to Apps' entries.
	changes *gatherer
	// recheck brings an App round again after a while.
	recheck func(*fleetv1.App, time.Duration)

	interims interims
	versions versions
}

// reconcile stores each decision before the fleet acts on it, and then stores the outcome.
func (r *appReconciler) reconcile(ctx context.Context, key client.ObjectKey) error {
	r.changes.forget(key)
	app, err := r.read(ctx, key)
	if apierrors.IsNotFound(err) {
		r.fleet.Forget(ctx, agentv1.AppReference{Namespace: key.Namespace, Name: key.Name})
		r.interims.end(key)
		return nil
	} else if err != nil {
		return err
	}
	r.fleet.Rescope(ctx, app.Reference())
	if app.DeletionTimestamp != nil {
		return r.remove(ctx, app)
	}

	granted := r.fleet.Granted(app)
	if granted && !controllerutil.ContainsFinalizer(app, fleetv1.FinalizerUninstall) {
		return r.changeFinalizer(ctx, app, controllerutil.AddFinalizer)
	}
	// Most edits are frozen before the status can say that they are not. Only a slower one is planned without its revision.
	if granted && rollout.Resolving(app) && (app.Status.Rollout == nil || app.Status.ObservedGeneration != app.Generation) {
		return r.sumUp(ctx, app, ofApp(app, rollout.Problem{}, r.fleet.Observe(app.Reference()), r.fleet.Clock.Now()))
	}

	revisions, err := r.revisions(ctx, app)
	if err != nil {
		return err
	}
	status := *app.Status.DeepCopy()
	status.Rollout = advance(app, revisions, r.fleet)
	if err := r.save(ctx, app, status); err != nil {
		return err
	}
	return r.step(ctx, app, revisions)
}

func advance(app *fleetv1.App, revisions []fleetv1.AppRevision, fleet *dispatch.Fleet) *fleetv1.RolloutStatus {
	members := membersOf(fleet.Observe(app.Reference()))
	// An edit overwrites clusters that are ahead. One that came back with a snapshot is older than what those clusters now report.
	if rollout.LatestRevision(app) != 0 && fleet.InheritedEdit(app) {
		members = slices.DeleteFunc(members, func(member rollout.Observation) bool { return member.HasReported })
	}
	return rollout.Advance(app, dispatch.Digests(revisions), revision.PartsOf(revisions), members)
}

// step moves the App's rollout and its removals on, as far as its clusters allow.
func (r *appReconciler) step(ctx context.Context, app *fleetv1.App, revisions []fleetv1.AppRevision) error {
	suspended, err := r.fleet.Publish(ctx, app, revisions)
	if err != nil {
		return err
	}
	observations, now := r.fleet.Observe(app.Reference()), r.fleet.Clock.Now()
	if suspended != (rollout.Problem{}) {
		return r.save(ctx, app, ofApp(app, suspended, observations, now))
	}

	members, next := membersOf(observations), app.DeepCopy()
	plan := rollout.Next(app, members, r.fleet.LoadedAt(), now)
	removal, release := rollout.Guard(app, members, now)
	next.Status.Confined = !r.fleet.Grants.Of(app.Namespace).Admin()
	next.Status.Rollout, next.Status.Removal = plan.Status, removal
	if status := ofApp(next, r.fleet.Overreach(app, observations), observations, now); !stands(app.Status, status, observations) {
		if err := r.sumUp(ctx, app, status); err != nil {
			return err
		}
	}
	if _, err := r.fleet.Publish(ctx, app, revisions); err != nil {
		return err
	}
	r.fleet.Start(ctx, app.Reference(), plan.Start)
	r.fleet.Release(ctx, app.Reference(), release)
	if !plan.RecheckAt.IsZero() {
		r.recheck(app, plan.RecheckAt.Sub(now))
	}
	return nil
}

func namesOf(members []rollout.Observation, test func(rollout.Observation) bool) []string {
	var names []string
	for _, member := range members {
		if test(member) {
			names = append(names, member.Name)
		}
	}
	return names
}

// revisions returns the App's revisions, the newest and the target among them however the cache lags.
func (r *appReconciler) revisions(ctx context.Context, app *fleetv1.App) ([]fleetv1.AppRevision, error) {
	newest := rollout.LatestRevision(app)
	for _, reader := range []client.Reader{r.client, r.live} {
		var list fleetv1.AppRevisionList
		if err := reader.List(ctx, &list, client.InNamespace(app.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing revisions: %w", err)
		}
		own := slices.DeleteFunc(list.Items, func(revision fleetv1.AppRevision) bool { return !metav1.IsControlledBy(&revision, app) })
		digests, status := dispatch.Digests(own), app.Status.Rollout
		lacksTarget := reader == r.client && status != nil && digests[status.Target] == ""
		if (newest == 0 || digests[newest] != "") && !lacksTarget || !r.fleet.Granted(app) {
			return own, nil
		}
	}
	return nil, fmt.Errorf("revision %d is missing, and is about to be made again", newest)
}

// changeFinalizer patches, since an update would write the whole spec back in the hub's own spelling.
func (r *appReconciler) changeFinalizer(ctx context.Context, app *fleetv1.App, change func(client.Object, string) bool) error {
	before := app.DeepCopy()
	change(app, fleetv1.FinalizerUninstall)
	return r.client.Patch(ctx, app, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func (r *appReconciler) save(ctx context.Context, app *fleetv1.App, status fleetv1.AppStatus) error {
	if err := saveApp(ctx, r.client, r.events, app, status); err != nil {
		return err
	}
	r.versions.note(app)
	return nil
}

func saveApp(ctx context.Context, writer client.Client, recorder events.EventRecorder, app *fleetv1.App, status fleetv1.AppStatus) error {
	before := app.Status
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	app.Status = status
	if err := writer.Status().Update(ctx, app); err != nil {
		return fmt.Errorf("saving status: %w", err)
	}
	announce(ctx, recorder, app, appNews(&before, &status))
	return nil
}
