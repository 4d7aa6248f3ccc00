package blob

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Grace is how long a blob outlives its last reference.
const Grace = time.Hour

// Collector deletes a store's unreferenced blobs. It remembers in memory since when each has been unreferenced,
// so it writes nothing while it waits. After a restart, the blobs only live longer.
type Collector struct {
	Store Store
	idle  map[string]idleSecret
}

type idleSecret struct {
	version string
	since   time.Time
}

// Collect deletes the blobs that have been neither referenced nor stored again for Grace. Call it every few minutes, from one goroutine.
func (c *Collector) Collect(ctx context.Context, referenced sets.Set[string], now time.Time) error {
	secrets, err := c.Store.list(ctx)
	if err != nil {
		return err
	}
	before := c.idle
	c.idle = map[string]idleSecret{}
	for _, secret := range secrets {
		if referenced.Has(secret.Annotations[annotationDigest]) {
			continue
		}
		idle := before[secret.Name]
		if idle.version != secret.ResourceVersion {
			idle = idleSecret{version: secret.ResourceVersion, since: now}
		}
		c.idle[secret.Name] = idle
		if now.Sub(idle.since) < Grace {
			continue
		}
		// The precondition spares a blob that is being stored again at this moment.
		err := c.Store.Client.Delete(ctx,
			&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: secret.Namespace, Name: secret.Name}},
			client.Preconditions{ResourceVersion: &idle.version})
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return fmt.Errorf("collecting %s: %w", secret.Name, err)
		}
	}
	return nil
}
