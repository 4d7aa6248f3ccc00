package operator

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"pennant.dev/pennant/agent/internal/deletion"
	"pennant.dev/pennant/agent/internal/impersonate"
	"pennant.dev/pennant/agent/internal/watch"
)

// fate is what becomes of one of the App's resources. The zero value is that it is deleted.
type fate struct {
	// keep is why the resource is not deleted.
	keep string
	// undecided is true if that is only because the resource has no keep. Such a resource blocks a removal.
	undecided bool
}

func (p *pass) deletingData() bool {
	return p.operator.Spec.Remove != nil && p.operator.Spec.Remove.DeleteData
}

// pruner treats the objects of the operator's own chart as the App's too.
func (p *pass) pruner() deletion.Pruner {
	return deletion.Pruner{Client: p.client, Owns: func(object metav1.Object) bool { return p.owns(object) || p.ofRelease(object) }}
}

func (p *pass) ofRelease(object metav1.Object) bool {
	spec, annotations := &p.operator.Spec, object.GetAnnotations()
	return spec.Release != nil && annotations["meta.helm.sh/release-name"] == spec.Release.ReleaseName &&
		annotations["meta.helm.sh/release-namespace"] == spec.OperatorNamespace
}

// fatesOf decides on the App's live resources.
func (p *pass) fatesOf(ctx context.Context, own []metav1.PartialObjectMetadata) (map[types.UID]fate, error) {
	fates := map[types.UID]fate{}
	if p.deletingData() {
		result, err := p.pruner().Preview(impersonate.Agent(ctx), named(own), deletion.DeleteData)
		if err != nil {
			return nil, err
		}
		for _, object := range own {
			if i := slices.IndexFunc(result.Kept, func(kept deletion.Kept) bool { return kept.Ref == watch.RefTo(&object) }); i >= 0 {
				fates[object.UID] = fate{keep: result.Kept[i].Reason}
			}
		}
	} else {
		for _, object := range own {
			fates[object.UID] = p.fateOf(&object)
		}
	}
	keepOwners(own, fates)
	return fates, nil
}

// fateOf decides on a resource without deleteData. Nothing tells which of an operator's
// kinds hold data, so only a resource with `keep: false` is deleted.
func (p *pass) fateOf(object *metav1.PartialObjectMetadata) fate {
	resource, listed := p.resourceFor(object)
	keep, set := p.currentKeep(object)
	switch {
	case listed && p.operator.Spec.Remove == nil:
		return fate{keep: "the App lists it"}
	case deletion.IsData(object):
		return fate{keep: deletion.ReasonData}
	case deletion.MarkedToKeep(object):
		return fate{keep: deletion.ReasonMarked}
	case keep || ptr.Deref(resource.Keep, false) || object.Annotations[annotationKeep] == "true":
		return fate{keep: "it has keep: true"}
	case set || object.DeletionTimestamp != nil:
		return fate{}
	}
	return fate{keep: "it does not have keep: false", undecided: true}
}

// currentKeep looks an object up in spec.keep. The key of a cluster-scoped resource may have any namespace.
func (p *pass) currentKeep(object *metav1.PartialObjectMetadata) (keep, set bool) {
	kind := object.GroupVersionKind().GroupKind().String()
	for key, value := range p.operator.Spec.Keep {
		parts := strings.SplitN(key, "/", 3)
		if len(parts) == 3 && parts[0] == kind && parts[2] == object.Name && (object.Namespace == "" || object.Namespace == parts[1]) {
			keep, set = keep || value, true
		}
	}
	return keep, set
}

// keepOwners keeps each resource whose deletion would cascade to one that stays.
func keepOwners(own []metav1.PartialObjectMetadata, fates map[types.UID]fate) {
	for changed := true; changed; {
		changed = false
		for _, object := range own {
			stays := fates[object.UID]
			for _, owner := range object.OwnerReferences {
				if stays.keep != "" && fates[owner.UID].keep == "" {
					fates[owner.UID], changed = fate{keep: "it owns " + watch.RefTo(&object).String()}, true
				}
			}
		}
	}
}

// named returns objects with no more than their names, in the form that a Pruner takes.
func named(objects []metav1.PartialObjectMetadata) []*unstructured.Unstructured {
	names := make([]*unstructured.Unstructured, len(objects))
	for i := range objects {
		names[i] = watch.RefTo(&objects[i]).Object()
	}
	return names
}
