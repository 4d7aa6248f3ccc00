package enrol

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

const (
	rotationWorkers = 4
	rotationBacklog = 1024
)

// Rotator replaces clusters' keys with the keys that their agents offer. The agent needs no reply:
// it stores the new key before offering it, and dials with the new key once the old one is refused.
type Rotator struct {
	client client.Client
	offers chan offer
}

type offer struct {
	cluster *fleetv1.Cluster
	messaging.KeyOffer
}

// NewRotator returns a Rotator, for a manager to start.
func NewRotator(c client.Client) *Rotator {
	return &Rotator{client: c, offers: make(chan offer, rotationBacklog)}
}

// Offer queues a new key for a Cluster whose key is being rotated. It never blocks: an offer
// that is dropped comes again with the next heartbeat.
func (r *Rotator) Offer(cluster *fleetv1.Cluster, key messaging.KeyOffer) {
	select {
	case r.offers <- offer{cluster, key}:
	default:
	}
}

// Start implements manager.Runnable.
func (r *Rotator) Start(ctx context.Context) error {
	var workers sync.WaitGroup
	for range rotationWorkers {
		workers.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case next := <-r.offers:
					r.rotate(ctx, next)
				}
			}
		})
	}
	workers.Wait()
	return nil
}

func (r *Rotator) rotate(ctx context.Context, o offer) {
	if o.Key == o.cluster.Spec.Identity.Key || !o.Proven(o.cluster.Name) {
		return
	}
	rotated := o.cluster.DeepCopy()
	rotated.Spec.Identity.Key = o.Key
	delete(rotated.Annotations, fleetv1.AnnotationRotateKey)
	// The optimistic lock keeps this from undoing a revocation.
	err := r.client.Patch(ctx, rotated, client.MergeFromWithOptions(o.cluster, client.MergeFromWithOptimisticLock{}))
	switch {
	case err == nil:
		log.FromContext(ctx).Info("Replaced a cluster's key", "cluster", rotated.Name, "key", o.Key)
	case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil:
		log.FromContext(ctx).Error(err, "Cannot replace a cluster's key; its agent offers the new one again", "cluster", rotated.Name)
	}
}
