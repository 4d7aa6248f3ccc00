package uplink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/controller/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging/blob"
)

// maxCalls limits concurrent calls to the API server.
const maxCalls = 8

// store reads and writes local objects and blobs, without a cache.
type store struct {
	client        client.Client
	installations *installation.Manager
	namespace     string
	clock         clock.PassiveClock
	calls         *semaphore.Weighted
}

func newStore(c client.Client, installations *installation.Manager) *store {
	return &store{
		client: client.WithFieldValidation(c, "Strict"), installations: installations, namespace: installations.Namespace,
		clock: installations.Clock, calls: semaphore.NewWeighted(maxCalls),
	}
}

// call runs one step, within maxCalls. It never cancels a step that has started, because a cancelled
// write could still be applied after a newer one.
func (s *store) call(ctx context.Context, step func(context.Context) error) error {
	if err := s.calls.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.calls.Release(1)
	return asRefusal(step(context.WithoutCancel(ctx)))
}

// asRefusal converts an error that a retry will not fix into a refusalError.
func asRefusal(err error) error {
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) ||
		apierrors.IsRequestEntityTooLargeError(err) || errors.Is(err, blob.ErrTooLarge) {
		return &refusalError{agentv1.ReasonRefused, fmt.Sprintf("The cluster cannot take this content, so nothing was changed: %v", err)}
	}
	return err
}

// find returns an App's local object, of whichever kind, or nil.
func (s *store) find(ctx context.Context, app agentv1.AppReference) (found agentv1.Installation, err error) {
	err = s.call(ctx, func(ctx context.Context) (err error) {
		found, err = installation.Find(ctx, s.client, s.namespace, app)
		return err
	})
	return found, err
}

// edit patches an object, unless change leaves it the same. The patch has no resourceVersion, so it cannot conflict
// with status updates. That is safe because the only other writer of the spec is a person setting spec.cordon.
func (s *store) edit(
	ctx context.Context, object agentv1.Installation, change func(agentv1.Installation), options ...client.PatchOption,
) error {
	changed := object.DeepCopyObject().(agentv1.Installation)
	change(changed)
	if equality.Semantic.DeepEqual(object, changed) {
		return nil
	}
	return s.call(ctx, func(ctx context.Context) error {
		return s.client.Patch(ctx, changed, client.MergeFrom(object), options...)
	})
}

func (s *store) create(ctx context.Context, object agentv1.Installation, options ...client.CreateOption) error {
	return s.call(ctx, func(ctx context.Context) error {
		return s.client.Create(ctx, object.DeepCopyObject().(client.Object), options...)
	})
}

// dryRun checks that the API server would accept wanted. existing is the App's current object, or nil.
func (s *store) dryRun(ctx context.Context, wanted, existing agentv1.Installation) error {
	if existing != nil && installation.SameWorkload(existing, wanted) {
		return s.edit(ctx, existing, func(object agentv1.Installation) { copySpec(wanted, object) }, client.DryRunAll)
	}
	// The API server validates before it checks the name, so AlreadyExists means that the object is valid.
	return client.IgnoreAlreadyExists(s.create(ctx, wanted, client.DryRunAll))
}

// missingBlobs returns the digests of the blobs that are absent or damaged.
func (s *store) missingBlobs(ctx context.Context, blobs map[string][]byte) (missing []string, err error) {
	for digest := range blobs {
		err := s.call(ctx, func(ctx context.Context) error {
			_, err := s.installations.Blobs.Get(ctx, digest)
			return err
		})
		if errors.Is(err, blob.ErrNotFound) {
			missing = append(missing, digest)
		} else if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

func (s *store) put(ctx context.Context, data []byte) error {
	return s.call(ctx, func(ctx context.Context) error {
		_, err := s.installations.Blobs.Put(ctx, data)
		return err
	})
}

// dependants returns the Apps whose local objects depend on app.
func (s *store) dependants(ctx context.Context, app agentv1.AppReference) (apps []agentv1.AppReference, err error) {
	err = s.call(ctx, func(ctx context.Context) error {
		existing, err := installation.List(ctx, s.client, s.namespace)
		for _, object := range existing {
			if slices.Contains(dependencies(object), app) {
				apps = append(apps, object.Assigned().App)
			}
		}
		return err
	})
	return apps, err
}

func dependencies(object agentv1.Installation) []agentv1.AppReference {
	var apps []agentv1.AppReference
	for _, dependency := range object.Assigned().DependsOn {
		apps = append(apps, agentv1.AppReference{Namespace: object.Assigned().App.Namespace, Name: dependency.Name})
	}
	return apps
}
