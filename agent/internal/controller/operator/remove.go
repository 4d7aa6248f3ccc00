package operator

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/controller/installation"
	"pennant.dev/pennant/agent/internal/kube/deletion"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// reconcileRemoval takes the next step of a teardown, and retires the Operator after the last.
func (r *reconciliation) reconcileRemoval(ctx context.Context) error {
	blocker, err := r.installations.PrepareRemoval(ctx, r.operator)
	if blocker == nil && err == nil {
		blocker, err = r.tearDown(ctx)
	}
	switch {
	case err != nil:
		return err
	case blocker != nil:
		r.setBlocked(blocker)
		return nil
	}
	return r.FinishRemoval(ctx)
}

// tearDown deletes the resources kind by kind, then the operator, and with deleteData its namespace.
func (r *reconciliation) tearDown(ctx context.Context) (*installation.Blocker, error) {
	r.forget(r.key)
	if status := &r.operator.Status; status.Started != "" {
		// If the removal is cancelled, the deleted resources must be created again in order.
		status.Started, status.Completed = "", ""
		status.Outputs, status.Jobs = nil, nil
		r.setBlocked(waiting(agentv1.ReasonUninstalling, "The teardown is starting"))
		if err := r.save(ctx); err != nil {
			return nil, err
		}
	}
	operator, err := r.source.presence(ctx)
	if err != nil {
		return nil, err
	}
	steps, kept, err := r.planTeardown(ctx)
	if err != nil {
		return nil, err
	}
	toDelete, blocker := nextRemoval(operator, steps)
	if blocker != nil {
		return blocker, r.deleteResources(ctx, toDelete)
	}
	if blocker, err := r.source.uninstall(ctx); blocker != nil || err != nil {
		return blocker, err
	}
	return r.cleanUpNamespace(ctx, kept)
}

// planTeardown finds what a teardown must delete or wait for, and what it leaves.
func (r *reconciliation) planTeardown(ctx context.Context) (steps []teardownStep, kept []metav1.PartialObjectMetadata, err error) {
	order := teardownOrder(r.operator)
	own, others, err := r.listResources(ctx, order)
	if err != nil {
		return nil, nil, err
	}
	retentions, err := r.retentionsOf(ctx, own)
	if err != nil {
		return nil, nil, err
	}
	// One more step holds volumes, claims and the like. They go last and together, since each may wait for another object.
	steps = make([]teardownStep, len(order)+1)
	for i, kind := range order {
		steps[i].custom = r.isCustom(kind)
	}
	stepOf := func(object *metav1.PartialObjectMetadata) *teardownStep {
		if deletion.IsData(object) {
			return &steps[len(order)]
		}
		return &steps[slices.Index(order, object.GroupVersionKind().GroupKind())]
	}
	for _, object := range own {
		t, retention := stepOf(&object), retentions[object.UID]
		switch {
		case retention.undecided:
			t.undecided = append(t.undecided, object)
		case retention.reason != "":
			kept = append(kept, object)
		default:
			t.toDelete = append(t.toDelete, object)
		}
	}
	for _, object := range others {
		if !r.unaffected(&object, kept) {
			t := stepOf(&object)
			t.others = append(t.others, object)
		}
	}
	return steps, kept, nil
}

func (r *reconciliation) isCustom(kind schema.GroupKind) bool {
	return len(r.client.Scheme().VersionsForGroupKind(kind)) == 0
}

// listResources returns the App's own resources of some kinds, and the objects of others that a teardown may have to wait for.
func (r *reconciliation) listResources(
	ctx context.Context, kinds []schema.GroupKind,
) (own, others []metav1.PartialObjectMetadata, err error) {
	spec, scope := &r.operator.Spec, watchScope{all: true}
	if spec.Subscription != nil && spec.Remove != nil {
		scope, err = subscription{r}.watchScope(ctx)
		if err != nil {
			return nil, nil, err
		}
	}
	for _, kind := range kinds {
		declared := len(spec.Teardown) == 0 || slices.Contains(spec.Teardown, kind.String())
		var only []client.ListOption
		if spec.Remove == nil || !r.isCustom(kind) || !declared {
			only = append(only, ownerLabel(r.operator))
		}
		objects, err := r.list(ctx, kind, only...)
		if err != nil {
			return nil, nil, err
		}
		for _, object := range objects {
			switch {
			case r.isOperatorPart(&object):
			case r.owns(&object):
				own = append(own, object)
			case object.Namespace == "" || object.Namespace == spec.OperatorNamespace || scope.covers(object.Namespace):
				others = append(others, object)
			}
		}
	}
	return own, others, nil
}

// unaffected says whether somebody else's object can stay after the operator has gone.
func (r *reconciliation) unaffected(object *metav1.PartialObjectMetadata, kept []metav1.PartialObjectMetadata) bool {
	spec := &r.operator.Spec
	for _, owner := range object.OwnerReferences {
		if slices.ContainsFunc(kept, func(k metav1.PartialObjectMetadata) bool { return k.UID == owner.UID }) {
			return true
		}
	}
	// Another App's resource has an operator of its own, but may share this one's CRD.
	another := object.Labels[labelCreatedFor] != ""
	if spec.Release != nil {
		return another && !spec.Remove.DeleteData || r.inRelease(object)
	}
	return another
}

// isOperatorPart tells the operator's own namespace and OLM objects from resources of those kinds, which have the same label.
func (r *reconciliation) isOperatorPart(object *metav1.PartialObjectMetadata) bool {
	spec, kind := &r.operator.Spec, object.GroupVersionKind()
	if _, listed := r.resourceFor(object); listed || !r.owns(object) {
		return false
	}
	return kind == namespaceKind && object.Name == spec.OperatorNamespace ||
		spec.Subscription != nil && kind.Group == olmGroup && object.Namespace == spec.OperatorNamespace &&
			(kind.Kind == csvKind.Kind || object.Name == spec.Subscription.Package)
}

func (r *reconciliation) resourceFor(object *metav1.PartialObjectMetadata) (agentv1.Resource, bool) {
	for _, resource := range r.operator.Spec.Resources {
		if refOf(resource).GroupKind() == object.GroupVersionKind().GroupKind() && resource.Name == object.Name &&
			(object.Namespace == "" || object.Namespace == resource.Namespace) {
			return resource, true
		}
	}
	return agentv1.Resource{}, false
}

// unlistedResources finds the resources that have left the spec and are to be deleted: those of the first kind that has any.
func (r *reconciliation) unlistedResources(ctx context.Context) ([]metav1.PartialObjectMetadata, error) {
	own, _, err := r.listResources(ctx, teardownOrder(r.operator))
	if err != nil {
		return nil, err
	}
	retentions, err := r.retentionsOf(ctx, own)
	var unlisted []metav1.PartialObjectMetadata
	for _, object := range own {
		if retentions[object.UID].reason == "" && (unlisted == nil || unlisted[0].TypeMeta == object.TypeMeta) {
			unlisted = append(unlisted, object)
		}
	}
	return unlisted, err
}

// deleteResources deletes resources in a teardown. With deleteData, their claims go with them.
func (r *reconciliation) deleteResources(ctx context.Context, objects []metav1.PartialObjectMetadata) error {
	if !r.deletingData() {
		return r.deleteAll(ctx, objects)
	}
	for i, object := range objects {
		if object.DeletionTimestamp != nil {
			continue
		}
		if _, err := r.pruner().Prune(ctx, stubsOf(objects[i:i+1]), deletion.DeleteData); err != nil {
			return wrapWriteError("delete", watch.RefTo(&object), err)
		}
	}
	return nil
}

func (r *reconciliation) deleteAll(ctx context.Context, objects []metav1.PartialObjectMetadata) error {
	for i := range objects {
		if err := r.delete(ctx, &objects[i]); err != nil {
			return err
		}
	}
	return nil
}
