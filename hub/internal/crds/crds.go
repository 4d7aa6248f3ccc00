// Package crds keeps the hub's CustomResourceDefinitions current. The hub applies
// them itself, so that a Helm upgrade updates them and an uninstall leaves them.
package crds

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/crd"
)

// patience is how long a starting hub waits for its API server, which a pod on a new node cannot reach at first.
const patience = 2 * time.Minute

// EnsurePatiently is Ensure for a hub that is starting, and tries again for a while.
func EnsurePatiently(ctx context.Context, c client.Client) error {
	for deadline := time.Now().Add(patience); ; {
		err := Ensure(ctx, c)
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
		log.FromContext(ctx).Error(err, "The hub's CRDs are not in place yet; trying again")
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// Ensure applies the CRDs, except over those of a newer hub, and returns once their kinds are served.
func Ensure(ctx context.Context, c client.Client) error {
	definitions, err := crd.Read(fleetv1.CRDs)
	if err != nil {
		return err
	}
	if err := crd.Ensure(ctx, c, definitions, messaging.Version); err != nil {
		return err
	}
	// Discovery can lag behind Established, and a controller cannot be set up for a kind that it lacks.
	for _, definition := range definitions {
		kind := fleetv1.GroupVersion.WithKind(definition.Spec.Names.Kind)
		err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			_, err := c.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
			return err == nil, nil
		})
		if err != nil {
			return fmt.Errorf("waiting for %s to be served: %w", definition.Name, err)
		}
	}
	return nil
}

// AppsTerminating says whether the App CRD is being deleted, and with it every App.
func AppsTerminating(ctx context.Context, c client.Reader) (bool, error) {
	definition := &crd.Definition{}
	err := c.Get(ctx, client.ObjectKey{Name: "apps." + fleetv1.GroupVersion.Group}, definition)
	return definition.DeletionTimestamp != nil, err
}
