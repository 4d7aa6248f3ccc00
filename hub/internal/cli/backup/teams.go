package backup

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/grant/teambinding"
)

// teamNamespaces returns the namespaces that the backup's ClusterGrants name.
func (b *Backup) teamNamespaces() sets.Set[string] {
	namespaces := sets.New[string]()
	for _, object := range b.Objects {
		if object.GetKind() == "ClusterGrant" {
			namespaces.Insert(typed[fleetv1.ClusterGrant](object).Spec.Namespaces...)
		}
	}
	return namespaces
}

// noteUnbound records the teams' namespaces that lack the hub's RoleBinding.
// If the user may not read RoleBindings, every namespace counts as having it.
func (b *Backup) noteUnbound(ctx context.Context, c client.Reader) error {
	for _, namespace := range sets.List(b.teamNamespaces()) {
		binding := teambinding.In(namespace)
		if err := c.Get(ctx, client.ObjectKeyFromObject(binding), binding); apierrors.IsNotFound(err) {
			b.UnboundNamespaces = append(b.UnboundNamespaces, namespace)
		} else if err != nil && !apierrors.IsForbidden(err) {
			return fmt.Errorf("reading RoleBinding %s in namespace %s: %w", binding.Name, namespace, err)
		}
	}
	return nil
}

// bindHub gives the restored hub the teams' namespaces that the original one had.
func (r *restorer) bindHub(ctx context.Context) error {
	for _, namespace := range sets.List(r.teamNamespaces().Delete(r.UnboundNamespaces...)) {
		// A grant may name a namespace that does not exist.
		if _, err := teambinding.Ensure(ctx, r.client, namespace, r.Hub.Namespace); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("restoring RoleBinding %s/%s: %w", namespace, teambinding.Name, err)
		}
	}
	return nil
}
