package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/controller/installation"
	"pennant.dev/pennant/agent/internal/kube/deletion"
	"pennant.dev/pennant/agent/internal/kube/impersonate"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging/blob"
)

// The tracking metadata on each object that an Operator creates. It is all that a reconcile needs to know of earlier ones.
const (
	managedBy         = "Pennant"
	labelCreatedFor   = "pennant.dev/created-for"
	annotationApplied = "pennant.dev/applied"
	annotationKeep    = "pennant.dev/keep"
)

var secretKind = schema.GroupVersionKind{Version: "v1", Kind: "Secret"}

// ownerLabel selects every object that was created for an Operator.
func ownerLabel(operator *agentv1.Operator) client.MatchingLabels {
	return client.MatchingLabels{labelCreatedFor: agentv1.Label(operator.Name, validation.LabelValueMaxLength)}
}

func (r *reconciliation) owns(object metav1.Object) bool {
	return object.GetLabels()[labelCreatedFor] == ownerLabel(r.operator)[labelCreatedFor]
}

// addTrackingMetadata labels an object as the Operator's, and annotates it with its own digest.
func (r *reconciliation) addTrackingMetadata(object *unstructured.Unstructured) error {
	tracking := labels.Merge(labels.Set(ownerLabel(r.operator)), labels.Set{watch.ManagedByLabel: managedBy})
	object.SetLabels(labels.Merge(object.GetLabels(), tracking))
	encoded, err := json.Marshal(object.Object)
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{annotationApplied: blob.Digest(encoded)}))
	return err
}

// upToDate says whether live was last applied from desired, which has its tracking metadata.
func upToDate(live, desired metav1.Object) bool {
	return live.GetAnnotations()[annotationApplied] == desired.GetAnnotations()[annotationApplied]
}

func (r *reconciliation) apply(ctx context.Context, object *unstructured.Unstructured) error {
	defer r.watcher.Refresh(r.key)
	err := r.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object.DeepCopy()), client.ForceOwnership)
	// A field that does not fit the schema gets this answer, though nothing is wrong with the server.
	if err != nil && strings.Contains(err.Error(), "failed to create typed patch object") {
		err = apierrors.NewBadRequest(err.Error())
	}
	return wrapWriteError("apply", watch.RefTo(object), err)
}

func (r *reconciliation) delete(ctx context.Context, object client.Object) error {
	return wrapWriteError("delete", watch.RefTo(object), deletion.Delete(ctx, r.client, object))
}

// list reads the metadata of a kind's objects. A kind that is not served has none.
// It lists as the agent, since a team cannot list across namespaces, and then drops what the team may not see.
func (r *reconciliation) list(
	ctx context.Context, kind schema.GroupKind, options ...client.ListOption,
) ([]metav1.PartialObjectMetadata, error) {
	list := &metav1.PartialObjectMetadataList{}
	mapping, err := r.client.RESTMapper().RESTMapping(kind)
	if err == nil {
		list.SetGroupVersionKind(mapping.GroupVersionKind.GroupVersion().WithKind(kind.Kind + "List"))
		err = r.installations.AgentClient.List(ctx, list, options...)
	}
	if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("listing objects of kind %s: %w", kind, err)
	}
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(mapping.GroupVersionKind)
	}
	return slices.DeleteFunc(list.Items, func(object metav1.PartialObjectMetadata) bool {
		actor := impersonate.From(ctx)
		return actor != nil && !r.owns(&object) && (object.Namespace == "" || !actor.Permits(object.Namespace))
	}), nil
}

// refusedError is a write that the API server understood and refused.
type refusedError struct{ reason, message string }

func (e *refusedError) Error() string { return e.message }

// wrapWriteError names the write that failed. For a Secret it drops the server's message, which may quote the data.
func wrapWriteError(verb string, ref watch.Ref, err error) error {
	if err == nil {
		return nil
	}
	reason := apierrors.ReasonForError(err)
	refused := apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsNotFound(err)
	if ref.GroupVersionKind == secretKind && reason != metav1.StatusReasonUnknown {
		err = errors.New(string(reason))
	}
	if refused {
		return &refusedError{message: fmt.Sprintf("The API server refuses to %s %s: %v", verb, ref, err)}
	}
	return fmt.Errorf("trying to %s %s: %w", verb, ref, err)
}

// names lists objects in a message of bounded length.
func names(objects []metav1.PartialObjectMetadata) string {
	all := make([]string, len(objects))
	for i := range objects {
		all[i] = watch.RefTo(&objects[i]).String()
	}
	return installation.ListNames(all)
}
