package access

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

const (
	// labelGrant is on every object that is created for a grant, and holds the grant's name.
	labelGrant = "agent.pennant.dev/access-grant"

	annotationRequester = "agent.pennant.dev/requester"
	annotationRequest   = "agent.pennant.dev/request"
)

// alias is the user that the agent runs a person's commands as. No other binding
// names it, so the Role alone bounds it, and the audit log still names the person.
func alias(grant *agentv1.AccessGrant) string {
	return "pennant:" + grant.Name + ":" + grant.Spec.Requester
}

func roleName(grant string) string { return "pennant-access-" + grant }

// metaFor returns the metadata of an object for a grant. The Role is created first and deleted last, and owns the others.
func metaFor(grant *agentv1.AccessGrant, name string, owner *rbacv1.Role) metav1.ObjectMeta {
	object := metav1.ObjectMeta{
		Namespace: grant.Spec.Target.Namespace, Name: name, Labels: map[string]string{labelGrant: grant.Name},
		Annotations: map[string]string{annotationRequester: grant.Spec.Requester, annotationRequest: grant.Spec.Request},
	}
	if owner != nil {
		// No workload adopts a pod that has a controller.
		object.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "Role", Name: owner.Name, UID: owner.UID, Controller: new(true),
		}}
	}
	return object
}

func (r *reconciler) ensureRole(ctx context.Context, grant *agentv1.AccessGrant) (*rbacv1.Role, error) {
	rule := func(resource string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{
			APIGroups: []string{""}, Resources: []string{resource}, ResourceNames: []string{grant.Status.Pod}, Verbs: verbs,
		}
	}
	role := &rbacv1.Role{
		ObjectMeta: metaFor(grant, roleName(grant.Name), nil),
		Rules:      []rbacv1.PolicyRule{rule("pods", "get"), rule("pods/log", "get"), rule("pods/exec", "get", "create")},
	}
	err := r.client.Get(ctx, client.ObjectKeyFromObject(role), role)
	if apierrors.IsNotFound(err) {
		err = endIfRefused(r.client.Create(ctx, role), "the Role")
	}
	return role, err
}

func (r *reconciler) bind(ctx context.Context, grant *agentv1.AccessGrant) error {
	role, err := r.ensureRole(ctx, grant)
	if err != nil {
		return err
	}
	// Kubernetes has no expiry for a binding. Only the agent can act as the alias, so its binding is harmless while the agent is down.
	subjects := []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: alias(grant)}}
	if grant.Spec.KubectlAccess {
		subjects = append(subjects, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: grant.Spec.Requester})
	}
	return endIfRefused(client.IgnoreAlreadyExists(r.client.Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metaFor(grant, role.Name, role),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role.Name},
		Subjects:   subjects,
	})), "the RoleBinding")
}

// deleteGranted deletes every object that was created for a grant.
func (r *reconciler) deleteGranted(ctx context.Context, namespace, grant string) error {
	name := metav1.ObjectMeta{Namespace: namespace, Name: roleName(grant)}
	inNamespace, ofGrant := client.InNamespace(namespace), client.MatchingLabels{labelGrant: grant}
	err := errors.Join(
		client.IgnoreNotFound(r.client.Delete(ctx, &rbacv1.RoleBinding{ObjectMeta: name})),
		// A clone holds no volume that another pod waits for, so it needs no grace.
		r.client.DeleteAllOf(ctx, &corev1.Pod{}, inNamespace, ofGrant, client.GracePeriodSeconds(0)),
	)
	if err == nil {
		err = r.client.DeleteAllOf(ctx, &networkingv1.NetworkPolicy{}, inNamespace, ofGrant)
	}
	if err == nil {
		err = client.IgnoreNotFound(r.client.Delete(ctx, &rbacv1.Role{ObjectMeta: name}))
	}
	if err != nil {
		return fmt.Errorf("ending the access: %w", err)
	}
	return nil
}

// deleteOrphan cleans up after an AccessGrant that has been deleted. It finds the namespace from the Role.
func (r *reconciler) deleteOrphan(ctx context.Context, grant string) error {
	roles, err := r.listRoles(ctx, client.MatchingLabels{labelGrant: grant})
	for _, role := range roles {
		err = errors.Join(err, r.deleteGranted(ctx, role.Namespace, grant))
	}
	return err
}

// findOrphans enqueues the grant of every Role, since one may have been deleted while no agent ran.
// It retries until it succeeds or the controller stops.
func (r *reconciler) findOrphans() {
	_ = wait.PollUntilContextCancel(r.ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
		roles, err := r.listRoles(ctx, client.HasLabels{labelGrant})
		for _, role := range roles {
			if grant := role.Labels[labelGrant]; role.Name == roleName(grant) {
				r.enqueue(grant)
			}
		}
		return err == nil, nil
	})
}

func (r *reconciler) listRoles(ctx context.Context, selector client.ListOption) ([]rbacv1.Role, error) {
	var roles rbacv1.RoleList
	if err := r.client.List(ctx, &roles, selector); err != nil {
		return nil, fmt.Errorf("listing Roles: %w", err)
	}
	return roles.Items, nil
}
