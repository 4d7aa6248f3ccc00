package revision

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

const (
	// appLabel lets the API server pick out one App's revisions.
	appLabel = "fleet.pennant.dev/app"
	// keptRevisions is how many of the newest are kept, besides those in use.
	keptRevisions = 5
)

// history is an App's revisions, newest first.
type history []fleetv1.AppRevision

func labelsOf(app *fleetv1.App) client.MatchingLabels {
	return client.MatchingLabels{appLabel: agentv1.Label(app.Name, 63)}
}

// List returns an App's revisions. The caller must not change them.
func List(ctx context.Context, reader client.Reader, app *fleetv1.App) ([]fleetv1.AppRevision, error) {
	var list fleetv1.AppRevisionList
	if err := reader.List(ctx, &list, client.InNamespace(app.Namespace), labelsOf(app), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing revisions: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(revision fleetv1.AppRevision) bool { return !metav1.IsControlledBy(&revision, app) }), nil
}

// history also deletes what an earlier App of the same name left behind.
func (r *reconciler) history(ctx context.Context, reader client.Reader, app *fleetv1.App) (history, error) {
	var list fleetv1.AppRevisionList
	if err := reader.List(ctx, &list, client.InNamespace(app.Namespace), labelsOf(app)); err != nil {
		return nil, fmt.Errorf("listing revisions: %w", err)
	}
	var own history
	for _, revision := range list.Items {
		if metav1.IsControlledBy(&revision, app) {
			own = append(own, revision)
		} else if revision.Spec.App == app.Name {
			if err := r.delete(ctx, &revision); err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(own, func(a, b fleetv1.AppRevision) int { return cmp.Compare(b.Spec.Number, a.Spec.Number) })
	return own, nil
}

func (r *reconciler) prune(ctx context.Context, expired history) error {
	for _, revision := range expired {
		if err := r.delete(ctx, &revision); err != nil {
			return err
		}
	}
	return nil
}

func (r *reconciler) delete(ctx context.Context, revision *fleetv1.AppRevision) error {
	if err := r.client.Delete(ctx, revision, client.Preconditions{UID: &revision.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting revision %s: %w", revision.Name, err)
	}
	return nil
}

func (h history) has(number int64) bool { return h.spec(number) != nil }

// numberOf returns the revision that has the same content and list of secrets, or 0.
func (h history) numberOf(spec fleetv1.AppRevisionSpec) int64 {
	// The digest of a migrated revision leaves its secrets out. See recordSecrets.
	digests, secrets := []fleetv1.Digest{spec.Digest}, spec.Secrets
	if spec.Secrets = nil; len(secrets) > 0 {
		migrated, _ := digestOf(&spec) // it was encoded a moment ago
		digests = append(digests, migrated)
	}
	for i := range h {
		if slices.Contains(digests, h[i].Spec.Digest) && slices.Equal(h[i].Spec.Secrets, secrets) {
			return h[i].Spec.Number
		}
	}
	return 0
}

// nextNumber does not give again a number that clusters know, even if its revision was deleted by hand.
func (h history) nextNumber(status fleetv1.AppStatus) int64 {
	numbers := append(inUse(status), 0)
	if len(h) > 0 {
		numbers = append(numbers, h[0].Spec.Number)
	}
	return slices.Max(numbers) + 1
}

func (h history) expired(status fleetv1.AppStatus) history {
	used := inUse(status)
	return slices.DeleteFunc(slices.Clone(h[min(keptRevisions, len(h)):]), func(revision fleetv1.AppRevision) bool {
		return slices.Contains(used, revision.Spec.Number)
	})
}

func inUse(status fleetv1.AppStatus) []int64 {
	var numbers []int64
	if status.Latest != nil {
		numbers = append(numbers, status.Latest.Revision)
	}
	if rollout := status.Rollout; rollout != nil {
		numbers = append(append(numbers, rollout.Target, rollout.Stable, rollout.Previous), rollout.Running...)
	}
	return numbers
}

// currentNumber is the revision that the App last stood on, or 0.
func currentNumber(status fleetv1.AppStatus) int64 {
	return cmp.Or(inUse(status)...)
}
