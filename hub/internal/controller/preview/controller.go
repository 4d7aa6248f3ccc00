// Package preview answers AppPreviews. It renders the proposed App for each
// cluster, asks the agents what would change, and groups what they say. For `pennant show`
// it asks them what they have now. It shares no lock, queue or worker with delivery.
package preview

import (
	"context"
	"fmt"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/controller/preview/sealed"
	"pennant.dev/pennant/hub/internal/controller/revision"
	"pennant.dev/pennant/hub/internal/controller/timeline"
	"pennant.dev/pennant/hub/internal/grant"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

const (
	// maxConcurrent is how many previews are open at once, each with its archives in memory.
	maxConcurrent = 8
	// progressInterval is the time between writes of an open preview's status.
	progressInterval = time.Second
)

// Options connect the controller to the rest of the hub.
type Options struct {
	// Live reads past the cache.
	Live client.Client
	// Grants says what the Apps of each namespace may do. A preview may do no more.
	Grants *grant.Registry
	// Blobs returns a namespace's store.
	Blobs func(namespace string) blob.Store
	// Nudge tells an agent to ask for previews.
	Nudge func(cluster string)
	Clock clock.PassiveClock
}

type reconciler struct {
	Options
	client  client.Client
	drafter *revision.Drafter
	handler *Handler
}

// Setup adds the controller to a manager, and returns what its agents talk to.
func Setup(mgr manager.Manager, options Options) (*Handler, error) {
	drafter := revision.NewDrafter(options.Live, options.Grants, options.Blobs)
	r := &reconciler{Options: options, client: mgr.GetClient(), drafter: drafter, handler: &Handler{}}
	return r.handler, builder.ControllerManagedBy(mgr).
		Named("preview").
		For(&fleetv1.AppPreview{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: maxConcurrent}).
		Complete(reconcile.AsReconciler(r.client, r))
}

// Reconcile runs a preview to its end, so a new leader simply starts it again.
func (r *reconciler) Reconcile(ctx context.Context, preview *fleetv1.AppPreview) (reconcile.Result, error) {
	expiry := preview.CreationTimestamp.Add(fleetv1.PreviewLifetime)
	if !r.Clock.Now().Before(expiry) {
		return reconcile.Result{}, client.IgnoreNotFound(r.client.Delete(ctx, preview, client.Preconditions{UID: &preview.UID}))
	}
	if !preview.Status.Ended() {
		groups, err := r.run(ctx, preview)
		status := fleetv1.AppPreviewStatus{Phase: fleetv1.PreviewComplete, Groups: groups}
		if show := preview.Spec.Show; show != nil && err == nil {
			status.Groups = nil
			status.Encrypted, err = sealed.Seal(groups, show.Key)
		}
		if err != nil {
			status = fleetv1.AppPreviewStatus{Phase: fleetv1.PreviewFailed, Message: messaging.Truncate(err.Error())}
		}
		if err := r.save(ctx, preview, status); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}
	return reconcile.Result{RequeueAfter: max(expiry.Sub(r.Clock.Now()), time.Millisecond)}, nil
}

func (r *reconciler) run(ctx context.Context, preview *fleetv1.AppPreview) ([]fleetv1.PreviewGroup, error) {
	deadline := time.Now().Add(preview.Spec.Timeout.Or(fleetv1.DefaultPreviewTimeout))
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()

	asked, err := r.inquiryOf(ctx, preview)
	if err != nil {
		return nil, err
	}
	var clusters fleetv1.ClusterList
	if err := r.client.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing Clusters: %w", err)
	}
	round := newRound(ctx, preview, asked, clusters.Items, deadline)
	if show := preview.Spec.Show; show != nil && show.View == fleetv1.ViewLogs && len(round.pending()) > 0 {
		if err := timeline.RecordLogRead(ctx, r.Live, client.ObjectKey(round.app), show); err != nil {
			return nil, fmt.Errorf("no log was read, since the timeline could not record who asked: %w", err)
		}
	}
	defer r.handler.register(round)()
	for _, cluster := range round.pending() {
		r.Nudge(cluster)
	}
	r.await(ctx, preview, round)
	return round.finish(), nil
}

func (r *reconciler) inquiryOf(ctx context.Context, preview *fleetv1.AppPreview) (inquiry, error) {
	if preview.Spec.Show != nil {
		return r.compileInspection(ctx, preview)
	}
	return r.compile(ctx, preview)
}

// await returns once every cluster has answered, the timeout has passed, or the preview has been deleted.
func (r *reconciler) await(ctx context.Context, preview *fleetv1.AppPreview, round *round) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-round.answered:
			return
		case <-time.After(progressInterval):
		}
		var current fleetv1.AppPreview
		if err := r.client.Get(ctx, client.ObjectKeyFromObject(preview), &current); err != nil || current.UID != preview.UID {
			return
		}
		if waiting := int32(len(round.pending())); waiting != preview.Status.Waiting {
			// A failure here loses only a progress figure.
			_ = r.save(ctx, preview, fleetv1.AppPreviewStatus{Phase: fleetv1.PreviewRendering, Waiting: waiting})
		}
	}
}

func (r *reconciler) save(ctx context.Context, preview *fleetv1.AppPreview, status fleetv1.AppPreviewStatus) error {
	before := preview.DeepCopy()
	// Naming the UID keeps this from landing on another preview that has taken the name.
	before.UID = ""
	preview.Status = status
	if err := r.client.Status().Patch(ctx, preview, client.MergeFrom(before)); err != nil {
		return fmt.Errorf("saving status: %w", err)
	}
	return nil
}
