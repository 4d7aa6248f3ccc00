// Package hubhold keeps a restored hub from changing anything until someone has seen what it would change.
// The hub is held for as long as one ConfigMap is in its namespace.
package hubhold

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ConfigMap is the name of the one that holds the hub.
const ConfigMap = "pennant-hub-held"

// Explanation says what being held means, and how it ends.
const Explanation = "The hub is held after a restore: nothing is sent to any cluster, and no token works. " +
	"'pennant restore --confirm' shows what would change, and lets it go on"

func marker(namespace string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: ConfigMap}, Data: map[string]string{"about": Explanation},
	}
}

// Begin holds the hub of a namespace, which need not be running.
func Begin(ctx context.Context, c client.Client, namespace string) error {
	if err := client.IgnoreAlreadyExists(c.Create(ctx, marker(namespace))); err != nil {
		return fmt.Errorf("holding the hub: %w", err)
	}
	return nil
}

// End lets the hub go on.
func End(ctx context.Context, c client.Client, namespace string) error {
	if err := client.IgnoreNotFound(c.Delete(ctx, marker(namespace))); err != nil {
		return fmt.Errorf("ending the hub's hold: %w", err)
	}
	return nil
}

// InForce says whether the hub is held.
func InForce(ctx context.Context, reader client.Reader, namespace string) (bool, error) {
	err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ConfigMap}, &corev1.ConfigMap{})
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("finding out whether the hub is held: %w", err)
	}
	return err == nil, nil
}
