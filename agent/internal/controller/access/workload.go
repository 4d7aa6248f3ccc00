package access

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

const (
	annotationDefaultContainer = "kubectl.kubernetes.io/default-container"
	// podsPerPage keeps a DaemonSet of a large cluster out of memory.
	podsPerPage = 50
)

// workload is what the four kinds of target have in common.
type workload struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Selector *metav1.LabelSelector  `json:"selector"`
		Template corev1.PodTemplateSpec `json:"template"`
		// A StatefulSet has these.
		VolumeClaimTemplates []metav1.PartialObjectMetadata `json:"volumeClaimTemplates"`
		// A Rollout may take its template from another object.
		WorkloadRef *corev1.ObjectReference `json:"workloadRef"`
	} `json:"spec"`
	// Template is set if the object is a PodTemplate.
	Template *corev1.PodTemplateSpec `json:"template"`
}

func kindOf(target agentv1.AccessTarget) schema.GroupVersionKind {
	if target.Kind == "Rollout" {
		return schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: target.Kind}
	}
	return appsv1.SchemeGroupVersion.WithKind(target.Kind)
}

func (r *reconciler) getWorkload(ctx context.Context, target agentv1.AccessTarget) (*workload, error) {
	w, err := r.readWorkload(ctx, kindOf(target), target.Namespace, target.Name)
	if err != nil || w.Spec.WorkloadRef == nil {
		return w, err
	}
	source, err := r.readWorkload(ctx, w.Spec.WorkloadRef.GroupVersionKind(), target.Namespace, w.Spec.WorkloadRef.Name)
	if err != nil {
		return nil, err
	}
	w.Spec.Template, w.Spec.Selector = *cmp.Or(source.Template, &source.Spec.Template), cmp.Or(w.Spec.Selector, source.Spec.Selector)
	return w, nil
}

func (r *reconciler) readWorkload(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*workload, error) {
	object, w := &unstructured.Unstructured{}, &workload{}
	object.SetGroupVersionKind(kind)
	err := r.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, endf(agentv1.ReasonTargetNotFound, "The cluster has no %s %s/%s", kind.Kind, namespace, name)
	}
	if err != nil {
		return nil, endIfRefused(err, "to show the workload")
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, w); err != nil {
		return nil, endf(agentv1.ReasonGrantFailed, "%s %s/%s cannot be read: %v", kind.Kind, namespace, name, err)
	}
	return w, nil
}

func (w *workload) selector() labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(w.Spec.Selector, &metav1.LabelSelector{MatchLabels: w.Spec.Template.Labels}))
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// choosePod sets the pod in a grant's status. A clone gets only its name, since it does not exist yet.
func (r *reconciler) choosePod(ctx context.Context, grant *agentv1.AccessGrant) error {
	target := grant.Spec.Target
	if grant.Spec.Mode == agentv1.AccessClone {
		grant.Status.Pod = agentv1.Label(target.Name, 40) + "-access-" + grant.Name[:min(len(grant.Name), 8)]
		return nil
	}
	w, err := r.getWorkload(ctx, target)
	if err != nil {
		return err
	}
	ownership := &podOwnership{client: r.client, workload: w, owners: map[types.UID]bool{w.Metadata.UID: true}}
	var pod *corev1.Pod
	if grant.Spec.Pod != "" {
		pod, err = ownership.named(ctx, target, grant.Spec.Pod)
	} else {
		pod, err = ownership.pick(ctx, target)
	}
	if err == nil {
		grant.Status.Pod, grant.Status.PodUID, grant.Status.Container = pod.Name, string(pod.UID), defaultContainer(pod)
	}
	return err
}

// podOwnership recognises a workload's pods by their owner references, since any pod can carry its labels.
type podOwnership struct {
	client   client.Reader
	workload *workload
	// owners caches, by UID, whether an owner is the workload or one of its ReplicaSets.
	owners map[types.UID]bool
}

func (o *podOwnership) owns(ctx context.Context, pod *corev1.Pod) (bool, error) {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return false, nil
	}
	if _, known := o.owners[owner.UID]; !known && owner.Kind == "ReplicaSet" {
		set := &appsv1.ReplicaSet{}
		err := o.client.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}, set)
		if client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("reading the owner of pod %s: %w", pod.Name, err)
		}
		o.owners[owner.UID] = set.UID == owner.UID && metav1.IsControlledBy(set, &o.workload.Metadata)
	}
	return o.owners[owner.UID], nil
}

func (o *podOwnership) named(ctx context.Context, target agentv1.AccessTarget, name string) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := o.client.Get(ctx, client.ObjectKey{Namespace: target.Namespace, Name: name}, pod); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	// The answer is the same for a pod that does not exist, and so tells nothing of others' pods.
	owned, err := o.owns(ctx, pod)
	if owned || err != nil {
		return pod, err
	}
	return nil, endf(agentv1.ReasonPodNotInTarget, "%s has no pod %s; name one of its own, or none", target, name)
}

// pick returns the first pod by name that can be entered, or else the first that has a log to read.
func (o *podOwnership) pick(ctx context.Context, target agentv1.AccessTarget) (*corev1.Pod, error) {
	var fallback *corev1.Pod
	for next, more := "", true; more; more = next != "" {
		var page corev1.PodList
		err := o.client.List(ctx, &page, client.InNamespace(target.Namespace),
			client.MatchingLabelsSelector{Selector: o.workload.selector()}, client.Limit(podsPerPage), client.Continue(next))
		if err != nil {
			return nil, endIfRefused(err, "to list the pods")
		}
		for i := range page.Items {
			pod := &page.Items[i]
			owned, err := o.owns(ctx, pod)
			switch {
			case err != nil:
				return nil, err
			case !owned || pod.DeletionTimestamp != nil:
			case running(pod):
				return pod, nil
			default:
				fallback = cmp.Or(fallback, pod)
			}
		}
		next = page.Continue
	}
	if fallback == nil {
		return nil, endf(agentv1.ReasonPodNotFound, "%s has no pod; a template in mode Clone needs none", target)
	}
	return fallback, nil
}

func running(pod *corev1.Pod) bool {
	container := defaultContainer(pod)
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == container && c.State.Running != nil
	})
}

// defaultContainer is the one that kubectl would choose.
func defaultContainer(pod *corev1.Pod) string {
	if name := pod.Annotations[annotationDefaultContainer]; containerNamed(pod, name) != nil || len(pod.Spec.Containers) == 0 {
		return name
	}
	return pod.Spec.Containers[0].Name
}

func containerNamed(pod *corev1.Pod, name string) *corev1.Container {
	if i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
		return &pod.Spec.Containers[i]
	}
	return nil
}
