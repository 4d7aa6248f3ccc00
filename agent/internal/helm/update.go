package helm

import (
	"slices"

	"helm.sh/helm/v3/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/deletion"
	"pennant.dev/pennant/agent/internal/drift"
)

var crdKind = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

// Update moves objects from one revision to the next. Unlike Helm's, it merges
// custom resources three ways, undoes what failed revisions left, leaves replicas
// to an autoscaler, and prunes only what is safe to.
func (s *session) Update(original, target kube.ResourceList, _ bool) (*kube.Result, error) {
	if err := s.leaveReplicas(target, append([]kube.ResourceList{original}, s.unfinished...)); err != nil {
		return &kube.Result{}, s.because(err)
	}
	helm := s.Interface.(kube.InterfaceThreeWayMerge)
	for _, failed := range s.unfinished {
		// Whatever goes wrong here goes wrong again below, in the right order.
		_, _ = helm.UpdateThreeWayMerge(failed.Intersect(target), clone(target.Intersect(failed)), false)
	}
	result, err := helm.UpdateThreeWayMerge(original.Intersect(target), target, false)
	if err != nil {
		return result, s.because(err)
	}
	// Once this revision is recorded as deployed, nothing looks at the failed ones again.
	dropped := slices.Concat(append(s.unfinished, original)...).Difference(target)
	s.unfinished = nil
	return result, s.because(s.pruneDropped(dropped))
}

// UpdateThreeWayMerge is what Helm calls to adopt objects.
func (s *session) UpdateThreeWayMerge(original, target kube.ResourceList, force bool) (*kube.Result, error) {
	return s.Update(original, target, force)
}

// leaveReplicas takes the replicas of autoscaled workloads out of both sides of the merge.
func (s *session) leaveReplicas(target kube.ResourceList, originals []kube.ResourceList) error {
	for _, info := range target {
		if _, set, _ := unstructured.NestedFieldNoCopy(objectOf(info).Object, "spec", "replicas"); !set {
			continue
		}
		if scaled, err := drift.Autoscaled(s.ctx, s.Client, objectOf(info)); err != nil {
			return err
		} else if !scaled {
			continue
		}
		for _, list := range append([]kube.ResourceList{target}, originals...) {
			if same := list.Get(info); same != nil {
				unstructured.RemoveNestedField(objectOf(same).Object, "spec", "replicas")
			}
		}
	}
	return nil
}

func clone(list kube.ResourceList) kube.ResourceList {
	clones := make(kube.ResourceList, len(list))
	for i, info := range list {
		clones[i] = new(*info)
		clones[i].Object = info.Object.DeepCopyObject()
	}
	return clones
}

// pruneDropped deletes objects that the release no longer has.
func (s *session) pruneDropped(dropped kube.ResourceList) error {
	if len(dropped) == 0 {
		return nil
	}
	// Under an API version that has gone, an object would seem gone too.
	s.cluster.mapper.Reset()
	_, err := s.prune(dropped, deletion.Upgrade)
	return err
}

func (s *session) prune(list kube.ResourceList, mode deletion.Mode) (deletion.Result, error) {
	objects := make([]*unstructured.Unstructured, len(list))
	for i, info := range list {
		objects[i] = objectOf(info)
	}
	owns := func(live metav1.Object) bool { return s.owns(live) || s.created(live) && releaseOf(live).Name == "" }
	return deletion.Pruner{Client: s.Client, Owns: owns}.Prune(s.ctx, objects, mode)
}

func (s *session) delete(live *metav1.PartialObjectMetadata) error {
	return deletion.Delete(s.ctx, s.Client, live)
}

func (s *session) owns(object metav1.Object) bool {
	return releaseOf(object) == client.ObjectKey{Namespace: s.namespace, Name: s.name}
}

func releaseOf(object metav1.Object) client.ObjectKey {
	annotations := object.GetAnnotations()
	return client.ObjectKey{Namespace: annotations[annotationReleaseNamespace], Name: annotations[annotationReleaseName]}
}
