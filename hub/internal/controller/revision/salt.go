package revision

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source/fault"
	"pennant.dev/pennant/messaging/blob"
)

const (
	// SaltSecret is in each namespace that has an App with valuesFrom.
	SaltSecret = "pennant-hub-salt"
	saltKey    = "salt"
)

// salt goes into each digest of valuesFrom. Whoever may read revisions could otherwise test guesses at a password.
type salt []byte

// prefix puts the salt before encoded values as a YAML comment, so the result reads as the same values.
func (s salt) prefix(values []byte) []byte { return fmt.Appendf(nil, "# %x\n%s", []byte(s), values) }

// saltOf returns a namespace's salt, and makes one if there is none.
func (r *reconciler) saltOf(ctx context.Context, namespace string) (salt, error) {
	var secret corev1.Secret
	if exists, err := r.read(ctx, namespace, SaltSecret, &secret); exists || err != nil {
		return secret.Data[saltKey], err
	}
	secret = corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: SaltSecret},
		Immutable:  new(true),
		Data:       map[string][]byte{saltKey: []byte(rand.Text())},
	}
	if err := r.client.Create(ctx, &secret); err != nil {
		if apierrors.IsForbidden(err) {
			return nil, fault.TooLarge("the API server refuses to store Secret %s in namespace %s; "+
				"check its quota of Secrets, and the hub's rights there", SaltSecret, namespace)
		}
		// Another App's reconcile may just have made one.
		if exists, _ := r.read(ctx, namespace, SaltSecret, &secret); !exists {
			return nil, fmt.Errorf("creating Secret %s: %w", SaltSecret, err)
		}
	}
	return secret.Data[saltKey], nil
}

// saltedValues returns the App's valuesFrom as it is stored, or nil if it gives no values, and what each entry gave.
func (r *reconciler) saltedValues(ctx context.Context, app *fleetv1.App, revisions history) ([]byte, []fleetv1.ValuesSource, error) {
	values, sources, err := r.valuesFrom(ctx, app)
	if err != nil || values == nil {
		return nil, sources, err
	}
	salt, err := r.saltOf(ctx, app.Namespace)
	if err != nil {
		return nil, nil, err
	}
	for i, source := range sources {
		if source.Digest != "" {
			sources[i].Digest = fleetv1.Digest(blob.Digest(salt.prefix([]byte(source.Digest))))
		}
	}
	// Release 0.1.0 stored values with no salt. Those keep their digest until they change, so that no rollout starts.
	unsalted := fleetv1.Digest(blob.Digest(values))
	if slices.ContainsFunc(revisions, func(revision fleetv1.AppRevision) bool { return revision.Spec.ValuesFrom == unsalted }) {
		return values, sources, nil
	}
	return salt.prefix(values), sources, nil
}
