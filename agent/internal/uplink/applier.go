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

	"pennant.dev/pennant/agent/internal/controller/installation"
	"pennant.dev/pennant/agent/internal/kube/configmap"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
	"pennant.dev/pennant/messaging/window"
)

const (
	// maxDownloads limits concurrent downloads, and so their memory. An App with nothing to download does not wait for the limit.
	maxDownloads = 8
	// maxStagingDownloads is a limit of its own, so that no rollback waits for staging.
	maxStagingDownloads = 2

	// annotationContentRestored is set to trigger a reconcile after missing blobs have been stored again.
	annotationContentRestored = "pennant.dev/mended-at"
)

type fetchFunc func(ctx context.Context, app agentv1.AppReference, digest string) ([]byte, error)

// applier writes assignments and removals to the local objects. Each App has one call running at a time. Every step is idempotent.
type applier struct {
	store      *store
	fetch      fetchFunc
	downloads  *semaphore.Weighted
	tombstones *tombstones
}

func newApplier(store *store, fetch fetchFunc, downloads int64) *applier {
	return &applier{
		store: store, fetch: fetch, downloads: semaphore.NewWeighted(downloads),
		tombstones: &tombstones{configMap: configmap.New(store.client, store.namespace, tombstonesName)},
	}
}

// assign makes the App's local object match an assignment.
func (a *applier) assign(ctx context.Context, assignment messaging.Assignment, task *task) error {
	if !blob.IsDigest(assignment.Digest) || !blob.IsDigest(assignment.RevisionDigest) {
		return &refusalError{agentv1.ReasonUnsupported, "The hub uses a digest format that this agent does not know; upgrade the agent"}
	}
	existing, err := a.store.find(ctx, assignment.App)
	if err != nil {
		return err
	}
	if existing != nil && existing.Assigned().Digest == assignment.Digest && !contentMissing(existing) {
		return a.store.edit(ctx, existing, func(object agentv1.Installation) {
			spec := object.Assigned()
			spec.Remove = nil
			spec.Stamp, spec.Gate, spec.Rollout = assignment.Stamp, assignment.Gate, assignment.Rollout
			spec.Rollback, spec.AllowEmpty = assignment.Rollback, assignment.AllowEmpty
			setKeep(object, assignment.Keep)
		})
	}
	// Write a cordon at once, since the content may be slow to download, or be refused. The gate's other fields
	// wait for the content: lifting a cordon or a window early could deploy the content that is being replaced.
	if cordon := assignment.Gate.Cordon; existing != nil && cordon.InForce(a.store.clock.Now()) {
		if err := a.store.edit(ctx, existing, func(object agentv1.Installation) { object.Assigned().Gate.Cordon = cordon }); err != nil {
			return err
		}
	}
	return a.applyContent(ctx, assignment, existing, task)
}

// applyContent stores the blobs of new content, and then writes the local object. existing is nil if the App has no object yet.
func (a *applier) applyContent(ctx context.Context, assignment messaging.Assignment, existing agentv1.Installation, task *task) error {
	content, err := a.loadPayload(ctx, assignment, existing)
	if err != nil {
		return err
	}
	missing, err := a.store.missingBlobs(ctx, content.blobs)
	if err != nil {
		return err
	}
	// Validate first, so that an invalid spec causes no download and no uninstall. The most common edit,
	// to the values alone, skips the dry run, which would add about a tenth to its latency.
	needsDownload := slices.ContainsFunc(missing, func(digest string) bool { return content.blobs[digest] == nil })
	if needsDownload || existing != nil && !onlyContentDiffers(existing, content.object) {
		if err := a.store.dryRun(ctx, content.object, existing); err != nil {
			return err
		}
	}
	for _, digest := range missing {
		if err := a.storeBlob(ctx, assignment.App, digest, content.blobs[digest]); err != nil {
			return err
		}
	}
	// Write dependencies first. Until a dependency's new content is written, it still looks ready on its old content.
	if err := task.waitFor(ctx, dependencies(content.object)); err != nil {
		return err
	}
	switch {
	case existing == nil:
		return a.store.create(ctx, content.object)
	case installation.SameWorkload(existing, content.object):
		return a.update(ctx, existing, content.object, len(missing) > 0 && contentMissing(existing))
	default:
		return a.replace(ctx, content.object)
	}
}

func (a *applier) loadPayload(ctx context.Context, assignment messaging.Assignment, existing agentv1.Installation) (payload, error) {
	content, err := a.content(ctx, assignment.App, assignment.Digest, assignment.Content)
	if err != nil {
		return payload{}, err
	}
	p, err := unpack(assignment, content, a.store.namespace)
	if err != nil || p.content.HubImages == nil {
		return p, err
	}
	if err := a.checkDelivery(p.content); err != nil {
		return payload{}, err
	}
	p.object.Assigned().Images, err = a.deliveredImages(ctx, assignment, existing)
	return p, err
}

// content returns encoded content. It is downloaded unless it came with desired state, or is stored for a Staging.
func (a *applier) content(ctx context.Context, app agentv1.AppReference, digest string, inline []byte) (content []byte, err error) {
	if blob.Digest(inline) == digest {
		return inline, nil
	}
	err = a.store.call(ctx, func(ctx context.Context) (err error) {
		content, err = a.store.installations.Blobs.Get(ctx, digest)
		return err
	})
	if !errors.Is(err, blob.ErrNotFound) {
		return content, err
	}
	err = a.download(ctx, app, digest, func(data []byte) error {
		content = data
		return nil
	})
	return content, err
}

// storeBlob downloads the blob if data is nil.
func (a *applier) storeBlob(ctx context.Context, app agentv1.AppReference, digest string, data []byte) error {
	put := func(data []byte) error { return a.store.put(ctx, data) }
	if data == nil {
		return a.download(ctx, app, digest, put)
	}
	return put(data)
}

func (a *applier) download(ctx context.Context, app agentv1.AppReference, digest string, use func([]byte) error) error {
	if err := a.downloads.Acquire(ctx, 1); err != nil {
		return err
	}
	defer a.downloads.Release(1)
	data, err := a.fetch(ctx, app, digest)
	if err != nil {
		return asRefusal(err)
	}
	return use(data)
}

// update writes the wanted spec to an existing object. If missing content was restored, it also triggers a reconcile.
func (a *applier) update(ctx context.Context, existing, wanted agentv1.Installation, restored bool) error {
	return a.store.edit(ctx, existing, func(object agentv1.Installation) {
		copySpec(wanted, object)
		if restored {
			now := time.Now().UTC().Format(time.RFC3339Nano)
			object.SetAnnotations(labels.Merge(existing.GetAnnotations(), labels.Set{annotationContentRestored: now}))
		}
	})
}

// replace uninstalls the App's current workload, keeping its data, and then creates the wanted object.
func (a *applier) replace(ctx context.Context, wanted agentv1.Installation) error {
	app := wanted.Assigned().App
	// Read the object again, since the site may have cordoned it during a download.
	existing, err := a.store.find(ctx, app)
	if err != nil {
		return err
	}
	if existing != nil && existing.Assigned().Remove == nil {
		now := a.store.clock.Now()
		if existing.Assigned().Cordon.InForce(now) || wanted.Assigned().Gate.Cordon.InForce(now) {
			const message = "This content replaces the workload with another, so it waits until the cordon ends"
			return &refusalError{agentv1.ReasonCordoned, message}
		}
		// The removal must not do the waiting: an agent that restarted meanwhile would uninstall, and have nothing to install.
		if !window.Open(wanted.Assigned().Gate, now) {
			const message = "This content replaces the workload with another, so it waits until windows and freezes allow that"
			return &refusalError{agentv1.ReasonWaitingForWindow, message}
		}
		if err := a.markForRemoval(ctx, existing, messaging.Removal{Gate: &agentv1.Gate{}, Keep: keepOf(existing)}); err != nil {
			return err
		}
	}
	if err := a.awaitGone(ctx, app); err != nil {
		return err
	}
	return a.store.create(ctx, wanted)
}

// remove marks the App's local object for removal, and returns once the controller has deleted it.
func (a *applier) remove(ctx context.Context, removal messaging.Removal, task *task) error {
	if err := a.store.call(ctx, func(ctx context.Context) error { return a.tombstones.add(ctx, removal.Tombstone) }); err != nil {
		return err
	}
	if err := a.stage(ctx, removal.App, nil, nil); err != nil {
		return err
	}
	existing, err := a.store.find(ctx, removal.App)
	if existing == nil {
		return err
	}
	// Mark dependants first, because a controller waits only for dependants that are already marked for removal.
	dependants, err := a.store.dependants(ctx, removal.App)
	if err != nil {
		return err
	}
	if err := task.waitFor(ctx, dependants); err != nil {
		return err
	}
	if err := a.markForRemoval(ctx, existing, removal); err != nil {
		return err
	}
	task.markWritten()
	return a.awaitGone(ctx, removal.App)
}

func (a *applier) markForRemoval(ctx context.Context, existing agentv1.Installation, removal messaging.Removal) error {
	return client.IgnoreNotFound(a.store.edit(ctx, existing, func(object agentv1.Installation) {
		spec := object.Assigned()
		// Clear the hub's cordon. The hub sends a removal only after lifting its cordon, and sends no assignment to say so.
		spec.Remove, spec.Gate.Cordon = &agentv1.Removal{DeleteData: removal.DeleteData}, nil
		if removal.Gate != nil {
			spec.Gate, spec.CalendarsSerial = *removal.Gate, removal.CalendarsSerial
		}
		if removal.OverrideCordon {
			spec.Cordon = nil
		}
		setKeep(object, removal.Keep)
	}))
}

// awaitGone polls the API server until the App has no local object. A cache could lack an object that was only just created.
func (a *applier) awaitGone(ctx context.Context, app agentv1.AppReference) error {
	pause := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 1.5, Steps: math.MaxInt, Cap: 3 * time.Second}.DelayFunc()
	err := pause.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		existing, err := a.store.find(ctx, app)
		if existing != nil && existing.Assigned().Remove == nil {
			return false, errors.New("someone cleared spec.remove")
		}
		return existing == nil, err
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
