package nats

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/kube/impersonate"
)

// uidRangeAnnotation is on each namespace in which OpenShift assigns user and group IDs.
const uidRangeAnnotation = "openshift.io/sa.scc.uid-range"

// environment is what a cluster's objects depend on in the target namespace.
type environment struct {
	// assignsIDs says that the platform gives pods their user and group IDs, and refuses others.
	assignsIDs bool
	// clientsRestricted says that another NetworkPolicy decides which clients may connect.
	clientsRestricted bool
}

func (r *reconciler) readEnvironment(ctx context.Context, b *builder) (found environment, err error) {
	if !b.Defaults.Hardened {
		return found, nil
	}
	namespace := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}}
	err = r.client.Get(impersonate.Agent(ctx), client.ObjectKey{Name: b.servers.Namespace}, namespace)
	if client.IgnoreNotFound(err) != nil {
		return found, fmt.Errorf("reading namespace %s: %w", b.servers.Namespace, err)
	}
	found.assignsIDs = namespace.Annotations[uidRangeAnnotation] != ""
	if b.want.hasNetworkPolicy() {
		found.clientsRestricted, err = r.clientsRestricted(ctx, b)
		return found, err
	}
	return found, nil
}
