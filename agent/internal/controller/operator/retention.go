package operator

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"pennant.dev/pennant/agent/internal/kube/deletion"
	"pennant.dev/pennant/agent/internal/kube/impersonate"
	"pennant.dev/pennant/agent/internal/watch"
)

// retention says whether one of the App's resources is kept. The zero value means that it is deleted.
type retention struct {
	// reason is why the resource is not deleted.
	reason string
	// undecided is true if that is only because the resource has no keep. Such a resource blocks a removal.
	undecided bool
}

func (r *reconciliation) deletingData() bool {
	return r.operator.Spec.Remove != nil && r.operator.Spec.Remove.DeleteData
}

// pruner treats the objects of the operator's own chart as the App's too.
func (r *reconciliation) pruner() deletion.Pruner {
	return deletion.Pruner{Client: r.client, Owns: func(object metav1.Object) bool { return r.owns(object) || r.inRelease(object) }}
}

func (r *reconciliation) inRelease(object metav1.Object) bool {
	spec, annotations := &r.operator.Spec, object.GetAnnotations()
	return spec.Release != nil && annotations["meta.helm.sh/release-name"] == spec.Release.ReleaseName &&
		annotations["meta.helm.sh/release-namespace"] == spec.OperatorNamespace
}

// retentionsOf decides which of the App's live resources are kept.
func (r *reconciliation) retentionsOf(ctx context.Context, own []metav1.PartialObjectMetadata) (map[types.UID]retention, error) {
	retentions := map[types.UID]retention{}
	if r.deletingData() {
		result, err := r.pruner().Preview(impersonate.Agent(ctx), stubsOf(own), deletion.DeleteData)
		if err != nil {
			return nil, err
		}
		for _, object := range own {
			i := slices.IndexFunc(result.Kept, func(kept deletion.Kept) bool { return kept.Ref == watch.RefTo(&object) })
			if i >= 0 {
				retentions[object.UID] = retention{reason: result.Kept[i].Reason}
			}
		}
	} else {
		for _, object := range own {
			retentions[object.UID] = r.retentionOf(&object)
		}
	}
	keepOwners(own, retentions)
	return retentions, nil
}

// retentionOf decides on a resource without deleteData. Nothing tells which of an operator's
// kinds hold data, so only a resource with `keep: false` is deleted.
func (r *reconciliation) retentionOf(object *metav1.PartialObjectMetadata) retention {
	resource, listed := r.resourceFor(object)
	keep, set := r.currentKeep(object)
	switch {
	case listed && r.operator.Spec.Remove == nil:
		return retention{reason: "the App lists it"}
	case deletion.IsData(object):
		return retention{reason: deletion.ReasonData}
	case deletion.MarkedToKeep(object):
		return retention{reason: deletion.ReasonMarked}
	case keep || ptr.Deref(resource.Keep, false) || object.Annotations[annotationKeep] == "true":
		return retention{reason: "it has keep: true"}
	case set || object.DeletionTimestamp != nil:
		return retention{}
	}
	return retention{reason: "it does not have keep: false", undecided: true}
}

// currentKeep looks an object up in spec.keep. The key of a cluster-scoped resource may have any namespace.
func (r *reconciliation) currentKeep(object *metav1.PartialObjectMetadata) (keep, set bool) {
	kind := object.GroupVersionKind().GroupKind().String()
	for key, value := range r.operator.Spec.Keep {
		parts := strings.SplitN(key, "/", 3)
		if len(parts) == 3 && parts[0] == kind && parts[2] == object.Name && (object.Namespace == "" || object.Namespace == parts[1]) {
			keep, set = keep || value, true
		}
	}
	return keep, set
}

// keepOwners keeps each resource whose deletion would cascade to one that stays.
func keepOwners(own []metav1.PartialObjectMetadata, retentions map[types.UID]retention) {
	for changed := true; changed; {
		changed = false
		for _, object := range own {
			stays := retentions[object.UID]
			for _, owner := range object.OwnerReferences {
				if stays.reason != "" && retentions[owner.UID].reason == "" {
					retentions[owner.UID], changed = retention{reason: "it owns " + watch.RefTo(&object).String()}, true
				}
			}
		}
	}
}

// stubsOf returns objects with no more than their names, in the form that a Pruner takes.
func stubsOf(objects []metav1.PartialObjectMetadata) []*unstructured.Unstructured {
	names := make([]*unstructured.Unstructured, len(objects))
	for i := range objects {
		names[i] = watch.RefTo(&objects[i]).Object()
	}
	return names
}
