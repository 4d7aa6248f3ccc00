package operator

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/deletion"
	"pennant.dev/pennant/agent/internal/installation"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// remove takes the next step of a teardown, and retires the Operator after the last.
func (p *pass) remove(ctx context.Context) error {
	hold, err := p.keeper.PrepareRemoval(ctx, p.operator)
	if hold == nil && err == nil {
		hold, err = p.tearDown(ctx)
	}
	switch {
	case err != nil:
		return err
	case hold != nil:
		p.await(hold)
		return nil
	}
	return p.Retire(ctx)
}

// tearDown deletes the resources kind by kind, then the operator, and with deleteData its namespace.
func (p *pass) tearDown(ctx context.Context) (*installation.Hold, error) {
	p.forget(p.key)
	if status := &p.operator.Status; status.Started != "" {
		// If the removal is cancelled, what it took must come back in order.
		status.Started, status.Completed = "", ""
		status.Outputs, status.Jobs = nil, nil
		p.await(waiting(agentv1.ReasonUninstalling, "The teardown is starting"))
		if err := p.save(ctx); err != nil {
			return nil, err
		}
	}
	operator, err := p.source.presence(ctx)
	if err != nil {
		return nil, err
	}
	tiers, kept, err := p.survey(ctx)
	if err != nil {
		return nil, err
	}
	if doomed, hold := nextRemoval(operator, tiers); hold != nil {
		return hold, p.deleteResources(ctx, doomed)
	}
	if hold, err := p.source.uninstall(ctx); hold != nil || err != nil {
		return hold, err
	}
	return p.vacateNamespace(ctx, kept)
}

// survey finds what a teardown must delete or wait for, and what it leaves.
func (p *pass) survey(ctx context.Context) (tiers []tier, kept []metav1.PartialObjectMetadata, err error) {
	order := teardownOrder(p.operator)
	own, others, err := p.listResources(ctx, order)
	if err != nil {
		return nil, nil, err
	}
	fates, err := p.fatesOf(ctx, own)
	if err != nil {
		return nil, nil, err
	}
	// One more tier holds volumes, claims and the like. They go last and together, since each may wait for another object.
	tiers = make([]tier, len(order)+1)
	for i, kind := range order {
		tiers[i].custom = p.custom(kind)
	}
	tierOf := func(object *metav1.PartialObjectMetadata) *tier {
		if deletion.IsData(object) {
			return &tiers[len(order)]
		}
		return &tiers[slices.Index(order, object.GroupVersionKind().GroupKind())]
	}
	for _, object := range own {
		switch t, fate := tierOf(&object), fates[object.UID]; {
		case fate.undecided:
			t.undecided = append(t.undecided, object)
		case fate.keep != "":
			kept = append(kept, object)
		default:
			t.doomed = append(t.doomed, object)
		}
	}
	for _, object := range others {
		if t := tierOf(&object); !p.unaffected(&object, kept) {
			t.others = append(t.others, object)
		}
	}
	return tiers, kept, nil
}

func (p *pass) custom(kind schema.GroupKind) bool {
	return len(p.client.Scheme().VersionsForGroupKind(kind)) == 0
}

// listResources returns the App's own resources of some kinds, and the objects of others that a teardown may have to wait for.
func (p *pass) listResources(ctx context.Context, kinds []schema.GroupKind) (own, others []metav1.PartialObjectMetadata, err error) {
	spec, scope := &p.operator.Spec, watchScope{all: true}
	if spec.Subscription != nil && spec.Remove != nil {
		if scope, err = (subscription{p}).watchScope(ctx); err != nil {
			return nil, nil, err
		}
	}
	for _, kind := range kinds {
		declared := len(spec.Teardown) == 0 || slices.Contains(spec.Teardown, kind.String())
		var only []client.ListOption
		if spec.Remove == nil || !p.custom(kind) || !declared {
			only = append(only, mark(p.operator))
		}
		objects, err := p.list(ctx, kind, only...)
		if err != nil {
			return nil, nil, err
		}
		for _, object := range objects {
			switch {
			case p.ofOperator(&object):
			case p.owns(&object):
				own = append(own, object)
			case object.Namespace == "" || object.Namespace == spec.OperatorNamespace || scope.covers(object.Namespace):
				others = append(others, object)
			}
		}
	}
	return own, others, nil
}

// unaffected says whether the operator may go while an object of its kinds, not one of its resources, stays.
func (p *pass) unaffected(object *metav1.PartialObjectMetadata, kept []metav1.PartialObjectMetadata) bool {
	spec := &p.operator.Spec
	for _, owner := range object.OwnerReferences {
		if slices.ContainsFunc(kept, func(k metav1.PartialObjectMetadata) bool { return k.UID == owner.UID }) {
			return true
		}
	}
	// Another App's resource has an operator of its own, but may share this one's CRD.
	another := object.Labels[labelCreatedFor] != ""
	if spec.Release != nil {
		return another && !spec.Remove.DeleteData || p.ofRelease(object)
	}
	return another
}

// ofOperator tells the operator's own namespace and OLM objects from resources of those kinds, which have the same mark.
func (p *pass) ofOperator(object *metav1.PartialObjectMetadata) bool {
	spec, kind := &p.operator.Spec, object.GroupVersionKind()
	if _, listed := p.resourceFor(object); listed || !p.owns(object) {
		return false
	}
	return kind == namespaceKind && object.Name == spec.OperatorNamespace ||
		spec.Subscription != nil && kind.Group == olmGroup && object.Namespace == spec.OperatorNamespace &&
			(kind.Kind == csvKind.Kind || object.Name == spec.Subscription.Package)
}

func (p *pass) resourceFor(object *metav1.PartialObjectMetadata) (agentv1.Resource, bool) {
	for _, resource := range p.operator.Spec.Resources {
		if refOf(resource).GroupKind() == object.GroupVersionKind().GroupKind() && resource.Name == object.Name &&
			(object.Namespace == "" || object.Namespace == resource.Namespace) {
			return resource, true
		}
	}
	return agentv1.Resource{}, false
}

// strays finds the resources that have left the spec and are to be deleted: those of the first kind that has any.
func (p *pass) strays(ctx context.Context) ([]metav1.PartialObjectMetadata, error) {
	own, _, err := p.listResources(ctx, teardownOrder(p.operator))
	if err != nil {
		return nil, err
	}
	fates, err := p.fatesOf(ctx, own)
	var strays []metav1.PartialObjectMetadata
	for _, object := range own {
		if fates[object.UID].keep == "" && (strays == nil || strays[0].TypeMeta == object.TypeMeta) {
			strays = append(strays, object)
		}
	}
	return strays, err
}

// deleteResources deletes resources in a teardown. With deleteData, their claims go with them.
func (p *pass) deleteResources(ctx context.Context, objects []metav1.PartialObjectMetadata) error {
	if !p.deletingData() {
		return p.deleteAll(ctx, objects)
	}
	for i, object := range objects {
		if object.DeletionTimestamp != nil {
			continue
		}
		if _, err := p.pruner().Prune(ctx, named(objects[i:i+1]), deletion.DeleteData); err != nil {
			return explain("delete", watch.RefTo(&object), err)
		}
	}
	return nil
}

func (p *pass) deleteAll(ctx context.Context, objects []metav1.PartialObjectMetadata) error {
	for i := range objects {
		if err := p.delete(ctx, &objects[i]); err != nil {
			return err
		}
	}
	return nil
}
