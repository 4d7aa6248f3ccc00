package crds

import (
	"context"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/crd"
)

const (
	// repairPause stops two builds of one version from overwriting each other's CRDs in a tight loop.
	repairPause  = time.Second
	rewatchDelay = 5 * time.Second
)

// Repairer restores the CRDs when something overwrites them, as a replica of 0.1.0 does whenever it starts.
// It must be quick: while an older CRD is in place, the API server drops the newer fields of each object that is written.
// It does not bring back a CRD that was deleted.
type Repairer struct{ Client client.WithWatch }

// NeedLeaderElection is false, since an older replica may be the leader during an upgrade.
func (Repairer) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (r Repairer) Start(ctx context.Context) error {
	definitions, err := crd.Read(fleetv1.CRDs)
	var watches sync.WaitGroup
	for _, definition := range definitions {
		watches.Go(func() {
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				if err := r.watch(ctx, definition); err != nil && ctx.Err() == nil {
					log.FromContext(ctx).Error(err, "Cannot keep a CRD current; trying again", "crd", definition.Name)
				}
			}, rewatchDelay)
		})
	}
	watches.Wait()
	return err
}

// watch selects one CRD by name, since the hub has the right to watch no others. The first event is the CRD as it is.
func (r Repairer) watch(ctx context.Context, wanted *crd.Definition) error {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinitionList"))
	events, err := r.Client.Watch(ctx, list, client.MatchingFields{"metadata.name": wanted.Name})
	if err != nil {
		return err
	}
	defer events.Stop()
	for range events.ResultChan() {
		if err := crd.Update(ctx, r.Client, wanted, messaging.Version); client.IgnoreNotFound(err) != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(repairPause):
		}
	}
	return nil
}
