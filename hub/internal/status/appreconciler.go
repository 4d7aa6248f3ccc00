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
}

// reconcile stores each decision before the fleet acts on it, and then stores the outcome.
func (r *appReconciler) reconcile(ctx context.Context, key client.ObjectKey) error {
	r.changes.forget(key)
	app := &fleetv1.App{}
	if err := r.client.Get(ctx, key, app); apierrors.IsNotFound(err) {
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
	// While an edit is being frozen the App stays as it was published, or a newly
	// selected cluster would get the old content first.
	if granted && resolving(app) {
		return r.sumUp(ctx, app, ofApp(app, rollout.Problem{}, r.fleet.Observe(app.Reference()), r.fleet.Clock.Now()))
	}

	revisions, err := r.revisions(ctx, app)
	if err != nil {
		return err
	}
	status := *app.Status.DeepCopy()
	status.Rollout = rollout.Advance(app, dispatch.Digests(revisions), membersOf(r.fleet.Observe(app.Reference())))
	if err := r.save(ctx, app, status); err != nil {
		return err
	}
	return r.step(ctx, app, revisions)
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
	plan, leaving := rollout.Next(app, members, r.fleet.LoadedAt(), now), namesOf(members, rollout.Member.Leaving)
	next.Status.Confined = !r.fleet.Grants.Of(app.Namespace).Admin()
	next.Status.Rollout, next.Status.Removal = plan.Status, rollout.Guard(app, members, len(leaving), now)
	if status := ofApp(next, r.fleet.Overreach(app, observations), observations, now); !stands(app.Status, status, observations) {
		if err := r.sumUp(ctx, app, status); err != nil {
			return err
		}
	}
	if _, err := r.fleet.Publish(ctx, app, revisions); err != nil {
		return err
	}
	r.fleet.Start(ctx, app.Reference(), plan.Start)
	if app.Status.Removal.Unconfirmed == 0 {
		r.fleet.Release(ctx, app.Reference(), leaving)
	}
	if !plan.RecheckAt.IsZero() {
		r.recheck(app, plan.RecheckAt.Sub(now))
	}
	return nil
}

func namesOf(members []rollout.Member, test func(rollout.Member) bool) []string {
	var names []string
	for _, member := range members {
		if test(member) {
			names = append(names, member.Cluster)
		}
	}
	return names
}

// revisions returns the App's revisions, the newest among them however the cache lags.
func (r *appReconciler) revisions(ctx context.Context, app *fleetv1.App) ([]fleetv1.AppRevision, error) {
	newest := rollout.Frozen(app)
	for _, reader := range []client.Reader{r.client, r.live} {
		var list fleetv1.AppRevisionList
		if err := reader.List(ctx, &list, client.InNamespace(app.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing revisions: %w", err)
		}
		own := slices.DeleteFunc(list.Items, func(revision fleetv1.AppRevision) bool { return !metav1.IsControlledBy(&revision, app) })
		if newest == 0 || dispatch.Digests(own)[newest] != "" || !r.fleet.Granted(app) {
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
	before := app.Status
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	app.Status = status
	if err := r.client.Status().Update(ctx, app); err != nil {
		return fmt.Errorf("saving status: %w", err)
	}
	announce(ctx, r.events, app, appNews(&before, &status))
	return nil
}
