package operator

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/controller/installation"
	"pennant.dev/pennant/agent/internal/kube/deletion"
	"pennant.dev/pennant/agent/internal/kube/impersonate"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var namespaceKind = schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}

func (r *reconciliation) namespace(ctx context.Context) (watch.Object, error) {
	return r.get(impersonate.Agent(ctx), watch.Ref{GroupVersionKind: namespaceKind, Name: r.operator.Spec.OperatorNamespace})
}

func (r *reconciliation) get(ctx context.Context, ref watch.Ref) (watch.Object, error) {
	object := r.watcher.Get(ctx, ref)
	if object.Err != nil {
		return object, fmt.Errorf("reading %s: %w", ref, object.Err)
	}
	return object, nil
}

// ensureNamespace creates the operator's namespace, with the App's label, and copies the App's Secrets there.
func (r *reconciliation) ensureNamespace(ctx context.Context) (*installation.Blocker, error) {
	name := r.operator.Spec.OperatorNamespace
	if name == r.operator.Spec.TargetNamespace {
		return nil, nil
	}
	if blocker := installation.CheckNamespace(ctx, name); blocker != nil {
		return blocker, nil
	}
	found, err := r.namespace(ctx)
	switch {
	case err != nil:
		return nil, err
	case found.Missing():
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: ownerLabel(r.operator)}}
		installation.SetPodSecurity(ctx, namespace)
		if err := r.installations.AgentClient.Create(ctx, namespace); client.IgnoreAlreadyExists(err) != nil {
			return nil, wrapWriteError("create", found.Ref, err)
		}
	case found.Live.GetDeletionTimestamp() != nil:
		blocker := waiting(agentv1.ReasonPending, "Namespace %s is being deleted, and will be created again once it has gone", name)
		blocker.RecheckIn = longestPoll / 4
		return blocker, nil
	}
	if blocker, err := r.installations.EnsurePodSecurity(ctx, name, r.completed()); blocker != nil || err != nil {
		return blocker, err
	}
	return r.installations.CopySecretsTo(ctx, r.operator, name)
}

// cleanUpNamespace deletes the copied Secrets. The namespace may hold what the operator made, such as keys,
// so it goes only with deleteData, and only if it was created for this App and nothing in it must stay.
func (r *reconciliation) cleanUpNamespace(ctx context.Context, kept []metav1.PartialObjectMetadata) (*installation.Blocker, error) {
	if err := r.installations.DeleteSecretsIn(ctx, r.operator, r.operator.Spec.OperatorNamespace); err != nil || !r.deletingData() {
		return nil, err
	}
	found, err := r.namespace(ctx)
	if err != nil || found.Missing() || !r.owns(found.Live) {
		return nil, err
	}
	if needed, err := r.namespaceInUse(ctx, found.Name, kept); needed || err != nil {
		return nil, err
	}
	if err = r.delete(ctx, found.Live); impersonate.Refused(ctx, err) {
		return nil, nil // few teams may delete a namespace, and leaving it does no harm
	}
	return waiting(agentv1.ReasonUninstalling, "Waiting for %s to go; if it stays, its conditions say why", found.Ref), err
}

// namespaceInUse says whether a namespace holds data that is kept, or serves another App.
func (r *reconciliation) namespaceInUse(ctx context.Context, namespace string, kept []metav1.PartialObjectMetadata) (bool, error) {
	if slices.ContainsFunc(kept, func(object metav1.PartialObjectMetadata) bool { return object.Namespace == namespace }) {
		return true, nil
	}
	stub := watch.Ref{GroupVersionKind: namespaceKind, Name: namespace}.Object()
	result, err := r.pruner().Preview(impersonate.Agent(ctx), []*unstructured.Unstructured{stub}, deletion.DeleteData)
	if len(result.Kept) > 0 || err != nil {
		return true, err
	}
	all, err := installation.List(ctx, r.installations.AgentClient, r.installations.Namespace)
	return slices.ContainsFunc(all, func(other agentv1.Installation) bool {
		operator, ok := other.(*agentv1.Operator)
		return other.GetUID() != r.operator.UID &&
			(other.Assigned().TargetNamespace == namespace || ok && operator.Spec.OperatorNamespace == namespace)
	}), err
}
