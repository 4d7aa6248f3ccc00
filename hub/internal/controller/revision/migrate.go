package revision

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// recordSecrets gives the App's list of secrets to each revision that release 0.1.0 stored. That release applied
// the list to every revision and stored it in none. Their digests stay as they are, so no rollout starts.
func (r *reconciler) recordSecrets(ctx context.Context, app *fleetv1.App, revisions history) error {
	for i := range revisions {
		stored := &revisions[i]
		if stored.Spec.Secrets != nil {
			continue
		}
		before := stored.DeepCopy()
		stored.Spec.Secrets = secretsOf(app)
		if err := r.client.Patch(ctx, stored, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return fmt.Errorf("recording the secrets of revision %d: %w", stored.Spec.Number, err)
		}
	}
	return nil
}

// secretsOf is never nil, which tells a revision with no secrets from one that has yet to be migrated.
func secretsOf(app *fleetv1.App) []fleetv1.SecretCopy {
	return append([]fleetv1.SecretCopy{}, app.Spec.Secrets...)
}
