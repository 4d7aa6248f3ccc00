package uplink

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

const (
	// maxTransfers bounds the blobs in flight, and so the memory that they take.
	// An App with nothing to fetch never waits for one.
	maxTransfers = 8

	// annotationMended wakes a controller whose missing content is back.
	annotationMended = "pennant.dev/mended-at"
)

type fetchFunc func(ctx context.Context, app agentv1.AppReference, digest string) ([]byte, error)

// turn is an order's place among the others.
type turn interface {
	// after waits until the like orders for other Apps are written.
	after(ctx context.Context, apps []agentv1.AppReference) error
	// written lets those that wait for this order go on before it is complete.
	written()
}

// courier carries out one order at a time for each App. Every step is safe to repeat.
type courier struct {
	store      *store
	fetch      fetchFunc
	transfers  *semaphore.Weighted
	tombstones *tombstones
}

func newCourier(store *store, fetch fetchFunc) *courier {
	return &courier{
		store: store, fetch: fetch, transfers: semaphore.NewWeighted(maxTransfers),
		tombstones: &tombstones{client: store.client, namespace: store.namespace},
	}
}

// assign makes the App's local object match an assignment.
func (c *courier) assign(ctx context.Context, assignment messaging.Assignment, turn turn) error {
	if !blob.IsDigest(assignment.Digest) || !blob.IsDigest(assignment.RevisionDigest) {
		return &refusalError{agentv1.ReasonUnsupported, "The hub uses a digest format that this agent does not know; upgrade the agent"}
	}
	held, err := c.store.find(ctx, assignment.App)
	if err != nil {
		return err
	}
	if held != nil && held.Assigned().Digest == assignment.Digest && !contentMissing(held) {
		return c.store.edit(ctx, held, func(object agentv1.Installation) {
			spec := object.Assigned()
			spec.Remove = nil
			spec.Stamp, spec.Gate = assignment.Stamp, assignment.Gate
			spec.Rollback, spec.AllowEmpty = assignment.Rollback, assignment.AllowEmpty
			setKeep(object, assignment.Keep)
		})
	}
	// A cordon must not wait for content, which may be slow or refused. The rest of
	// the gate must: opened early, it would let through the content that is being replaced.
	if cordon := assignment.Gate.Cordon; held != nil && cordon.InForce(c.store.clock.Now()) {
		if err := c.store.edit(ctx, held, func(object agentv1.Installation) { object.Assigned().Gate.Cordon = cordon }); err != nil {
			return err
		}
	}
	return c.deliver(ctx, assignment, held, turn)
}

// deliver stores new content, and writes it to the local object, which is held if there is one yet.
func (c *courier) deliver(ctx context.Context, assignment messaging.Assignment, held agentv1.Installation, turn turn) error {
	parcel, err := c.open(ctx, assignment)
	if err != nil {
		return err
	}
	missing, err := c.store.missingBlobs(ctx, parcel.blobs)
	if err != nil {
		return err
	}
	// Content that the cluster would refuse must not cost a transfer or a running workload.
	needsDownload := slices.ContainsFunc(missing, func(digest string) bool { return parcel.blobs[digest] == nil })
	if needsDownload || held != nil && !sameButForBlobs(held, parcel.object) {
		if err := c.store.vet(ctx, parcel.object, held); err != nil {
			return err
		}
	}
	for _, digest := range missing {
		if err := c.storeBlob(ctx, assignment.App, digest, parcel.blobs[digest]); err != nil {
			return err
		}
	}
	// Until a dependency's new content is written, it looks ready on the old.
	if err := turn.after(ctx, dependencies(parcel.object)); err != nil {
		return err
	}
	switch {
	case held == nil:
		return c.store.create(ctx, parcel.object)
	case installation.SameWorkload(held, parcel.object):
		return c.update(ctx, held, parcel.object, len(missing) > 0 && contentMissing(held))
	default:
		return c.replace(ctx, parcel.object)
	}
}

func (c *courier) open(ctx context.Context, assignment messaging.Assignment) (parcel, error) {
	content := assignment.Content
	if blob.Digest(content) != assignment.Digest {
		err := c.transfer(ctx, assignment.App, assignment.Digest, func(data []byte) error {
			content = data
			return nil
		})
		if err != nil {
			return parcel{}, err
		}
	}
	return unpack(assignment, content, c.store.namespace)
}

// storeBlob downloads the blob if data is nil.
func (c *courier) storeBlob(ctx context.Context, app agentv1.AppReference, digest string, data []byte) error {
	put := func(data []byte) error { return c.store.put(ctx, data) }
	if data == nil {
		return c.transfer(ctx, app, digest, put)
	}
	return put(data)
}

func (c *courier) transfer(ctx context.Context, app agentv1.AppReference, digest string, use func([]byte) error) error {
	if err := c.transfers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.transfers.Release(1)
	data, err := c.fetch(ctx, app, digest)
	if err != nil {
		return rejection(err)
	}
	return use(data)
}

// update writes the wanted spec to an existing object. If missing content was restored, it also triggers a reconcile.
func (c *courier) update(ctx context.Context, held, wanted agentv1.Installation, restored bool) error {
	return c.store.edit(ctx, held, func(object agentv1.Installation) {
		copySpec(wanted, object)
		if restored {
			now := time.Now().UTC().Format(time.RFC3339Nano)
			object.SetAnnotations(labels.Merge(held.GetAnnotations(), labels.Set{annotationMended: now}))
		}
	})
}

// replace uninstalls the App's current workload, keeping its data, and then creates the wanted object.
func (c *courier) replace(ctx context.Context, wanted agentv1.Installation) error {
	app := wanted.Assigned().App
	// Read the object again, since the site may have cordoned it during a download.
	held, err := c.store.find(ctx, app)
	if err != nil {
		return err
	}
	if held != nil && held.Assigned().Remove == nil {
		now := c.store.clock.Now()
		if held.Assigned().Cordon.InForce(now) || wanted.Assigned().Gate.Cordon.InForce(now) {
			return &refusalError{agentv1.ReasonCordoned, "This content replaces the workload with another, so it waits until the cordon ends"}
		}
		if err := c.mark(ctx, held, messaging.Removal{Keep: keepOf(held)}); err != nil {
			return err
		}
	}
	if err := c.awaitGone(ctx, app); err != nil {
		return err
	}
	return c.store.create(ctx, wanted)
}

// remove has the App uninstalled, and returns once its local object has gone.
func (c *courier) remove(ctx context.Context, removal messaging.Removal, turn turn) error {
	if err := c.store.call(ctx, func(ctx context.Context) error { return c.tombstones.add(ctx, removal.Tombstone) }); err != nil {
		return err
	}
	held, err := c.store.find(ctx, removal.App)
	if held == nil {
		return err
	}
	// A controller waits only for the dependants that it can see are leaving.
	dependants, err := c.store.dependants(ctx, removal.App)
	if err != nil {
		return err
	}
	if err := turn.after(ctx, dependants); err != nil {
		return err
	}
	if err := c.mark(ctx, held, removal); err != nil {
		return err
	}
	turn.written()
	return c.awaitGone(ctx, removal.App)
}

func (c *courier) mark(ctx context.Context, held agentv1.Installation, removal messaging.Removal) error {
	return client.IgnoreNotFound(c.store.edit(ctx, held, func(object agentv1.Installation) {
		spec := object.Assigned()
		// The hub orders no removal under its own cordon, and sends no assignment to say that one has been lifted.
		spec.Remove, spec.Gate.Cordon = &agentv1.Removal{DeleteData: removal.DeleteData}, nil
		if removal.OverrideCordon {
			spec.Cordon = nil
		}
		setKeep(object, removal.Keep)
	}))
}

// awaitGone asks the API server: a cache that lacks an object may not have seen it yet.
func (c *courier) awaitGone(ctx context.Context, app agentv1.AppReference) error {
	pause := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 1.5, Steps: math.MaxInt, Cap: 3 * time.Second}.DelayFunc()
	err := pause.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		held, err := c.store.find(ctx, app)
		if held != nil && held.Assigned().Remove == nil {
			return false, errors.New("someone cleared spec.remove")
		}
		return held == nil, err
	})
	if err != nil {
		return fmt.Errorf("waiting for the uninstall: %w", err)
	}
	return nil
}

func contentMissing(object agentv1.Installation) bool {
	installed := meta.FindStatusCondition(object.Observed().Conditions, agentv1.ConditionInstalled)
	return installed != nil && installed.Reason == agentv1.ReasonContentMissing
}
