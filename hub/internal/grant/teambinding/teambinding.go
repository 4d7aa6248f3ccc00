// Package teambinding manages the RoleBinding that lets the hub read and store Apps' inputs in a team's namespace.
// The hub has no right to create one. The CLI does so with its user's rights, or a GitOps tool does.
package teambinding

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// Name is the name of the RoleBinding, and of the ClusterRole that it binds.
	Name = "pennant-hub-team"
	// hubAccount is the name of the hub's ServiceAccount, and of its ClusterRoleBinding.
	hubAccount = "pennant-hub"
)

// In returns an empty RoleBinding with the name that it has in a namespace.
func In(namespace string) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: Name}}
}

// Command returns the kubectl command that creates the RoleBinding.
func Command(namespace, hubNamespace string) string {
	return fmt.Sprintf("kubectl -n %s create rolebinding %s --clusterrole %[2]s --serviceaccount %s:%s",
		namespace, Name, hubNamespace, hubAccount)
}

// HubNamespace returns the namespace of the hub's ServiceAccount. It reads the hub's ClusterRoleBinding, which only an
// administrator can write: anyone with a namespace could create a Deployment that looks like the hub's.
func HubNamespace(ctx context.Context, c client.Reader) (string, error) {
	var binding rbacv1.ClusterRoleBinding
	if err := c.Get(ctx, client.ObjectKey{Name: hubAccount}, &binding); err != nil {
		return "", fmt.Errorf("finding the hub's ServiceAccount: %w", err)
	}
	for _, subject := range binding.Subjects {
		if subject.Kind == rbacv1.ServiceAccountKind && subject.Name == hubAccount {
			return subject.Namespace, nil
		}
	}
	return "", fmt.Errorf("ClusterRoleBinding %s does not name ServiceAccount %[1]s; run 'pennant install' again", hubAccount)
}

// Ensure creates the RoleBinding, or corrects one that does not name the hub. It says whether it wrote anything.
func Ensure(ctx context.Context, c client.Client, namespace, hubNamespace string) (written bool, err error) {
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: Name}
	hub := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: hubNamespace, Name: hubAccount}
	binding, write := In(namespace), func(binding *rbacv1.RoleBinding) error { return c.Update(ctx, binding) }
	switch err := c.Get(ctx, client.ObjectKeyFromObject(binding), binding); {
	case apierrors.IsNotFound(err):
		write = func(binding *rbacv1.RoleBinding) error { return c.Create(ctx, binding) }
	case err != nil:
		return false, err
	case binding.RoleRef == role && slices.Contains(binding.Subjects, hub):
		return false, nil
	}
	binding.RoleRef, binding.Subjects = role, []rbacv1.Subject{hub}
	err = write(binding)
	return err == nil, err
}
