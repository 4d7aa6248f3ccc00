package deletion

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// WhenScaledPointer is the JSON pointer of the field that RetainOnScaleDown sets.
const WhenScaledPointer = "/spec/persistentVolumeClaimRetentionPolicy/whenScaled"

var whenScaled = []string{"spec", "persistentVolumeClaimRetentionPolicy", "whenScaled"}

// DeletesOnScaleDown says whether an object is a StatefulSet that loses data with each pod that it gives up.
func DeletesOnScaleDown(object *unstructured.Unstructured) bool {
	policy, _, _ := unstructured.NestedString(object.Object, whenScaled...)
	return kindOf(object) == statefulSetKind && policy == string(appsv1.DeletePersistentVolumeClaimRetentionPolicyType) &&
		!declaresNoData(object)
}

// RetainOnScaleDown sets whenScaled to Retain in wanted, if writing wanted over live would make Kubernetes delete claims.
func RetainOnScaleDown(live, wanted *unstructured.Unstructured) error {
	if !DeletesOnScaleDown(wanted) {
		return nil
	}
	liveStart, liveEnd := ordinals(live)
	start, end := ordinals(wanted)
	// Pods beyond the live spec remain while an earlier scale-down is under way.
	pods, _, _ := unstructured.NestedInt64(live.Object, "status", "replicas")
	if start <= liveStart && end >= max(liveEnd, liveStart+pods) {
		return nil
	}
	wanted.Object = wanted.DeepCopy().Object // it may share maps with live, or with a manifest
	return unstructured.SetNestedField(wanted.Object, string(appsv1.RetainPersistentVolumeClaimRetentionPolicyType), whenScaled...)
}

// ordinals returns the first ordinal of a StatefulSet's pods, and the one after its last.
func ordinals(set *unstructured.Unstructured) (start, end int64) {
	start, _, _ = unstructured.NestedInt64(set.Object, "spec", "ordinals", "start")
	replicas, found, _ := unstructured.NestedInt64(set.Object, "spec", "replicas")
	if !found {
		replicas = 1
	}
	return start, start + replicas
}
