package access

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// maxCopied bounds what a patch's copy operations may add, in bytes. Each can double the pod.
const maxCopied = 256 << 10

// createClone creates the clone, and notes it in the grant's status.
func (r *reconciler) createClone(ctx context.Context, grant *agentv1.AccessGrant, left time.Duration) error {
	w, err := r.getWorkload(ctx, grant.Spec.Target)
	if err != nil {
		return err
	}
	role, err := r.ensureRole(ctx, grant)
	if err != nil {
		return err
	}
	pod, err := cloneOf(w, grant.Spec.Clone, metaFor(grant, grant.Status.Pod, role))
	if err != nil {
		return endf(agentv1.ReasonGrantFailed, "The clone cannot be made: %v", err)
	}
	// The kubelet stops it on time even if the agent is down.
	pod.Spec.ActiveDeadlineSeconds = new(max(int64(math.Ceil(left.Seconds())), 1))
	// These come last, so that no patch can undo them.
	if err := r.checkLabels(ctx, pod, w); err != nil {
		return err
	}
	if err := r.protectVolumes(ctx, pod, grant.Spec.Clone.WritableVolumes); err != nil {
		return err
	}
	if err := r.copyNetworkPolicies(ctx, grant, w, role); err != nil {
		return err
	}

	err = r.client.Create(ctx, pod)
	if apierrors.IsAlreadyExists(err) {
		key := client.ObjectKeyFromObject(pod)
		pod = &corev1.Pod{}
		err = r.client.Get(ctx, key, pod)
		if err == nil && !metav1.IsControlledBy(pod, role) {
			return endf(agentv1.ReasonGrantFailed, "Another pod has the clone's name, %s; make a new request", pod.Name)
		}
	}
	if err == nil {
		grant.Status.PodUID, grant.Status.Container = string(pod.UID), defaultContainer(pod)
	}
	return endIfRefused(err, "the clone")
}

// cloneOf makes a pod from a workload's template, without its labels.
func cloneOf(w *workload, changes *agentv1.Clone, identity metav1.ObjectMeta) (*corev1.Pod, error) {
	if err := changes.Validate(); err != nil {
		return nil, err
	}
	template := w.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: identity.Labels, Annotations: template.Annotations}, Spec: template.Spec}
	for _, claim := range w.Spec.VolumeClaimTemplates {
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == claim.Name })
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name})
		replaceWithEmptyDir(pod, &pod.Spec.Volumes[len(pod.Spec.Volumes)-1])
	}
	// These would keep it from running beside the pods that it copies.
	pod.Spec.TopologySpreadConstraints = nil
	if pod.Spec.Affinity != nil {
		pod.Spec.Affinity.PodAntiAffinity = nil
	}
	eachContainer(pod, func(c *corev1.Container) { c.Ports = nil })

	if err := applyChanges(pod, changes); err != nil {
		return nil, err
	}
	pod, err := applyPatches(pod, changes.Patches)
	if err != nil {
		return nil, fmt.Errorf("spec.clone.patches: %w", err)
	}
	if !changes.RunOriginal {
		dropOriginalPrograms(pod, &w.Spec.Template.Spec)
	}

	// These come after the patches, so that no patch can change them.
	identity.Labels = labels.Merge(pod.Labels, identity.Labels)
	identity.Annotations = labels.Merge(pod.Annotations, identity.Annotations)
	pod.ObjectMeta = identity
	pod.Spec.TerminationGracePeriodSeconds, pod.Spec.ReadinessGates = new(int64(1)), nil
	eachContainer(pod, func(c *corev1.Container) { c.LivenessProbe, c.ReadinessProbe, c.StartupProbe = nil, nil, nil })
	return pod, nil
}

func applyChanges(pod *corev1.Pod, changes *agentv1.Clone) error {
	name := cmp.Or(changes.Container, defaultContainer(pod))
	container := containerNamed(pod, name)
	if container == nil {
		return fmt.Errorf("spec.clone.container is %q, and the workload has no such container", name)
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotationDefaultContainer, name)
	if len(changes.Command) > 0 {
		container.Command, container.Args = changes.Command, nil
	}
	for _, variable := range changes.Env {
		// A variable keeps its place, since later ones may refer to it.
		i := slices.IndexFunc(container.Env, func(old corev1.EnvVar) bool { return old.Name == variable.Name })
		if i >= 0 {
			container.Env[i] = variable
		} else {
			container.Env = append(container.Env, variable)
		}
	}
	container.Resources = *cmp.Or(changes.Resources, &container.Resources)
	pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, changes.NodeSelector)
	return nil
}

func applyPatches(pod *corev1.Pod, patches []agentv1.PodPatch) (*corev1.Pod, error) {
	if len(patches) == 0 {
		return pod, nil
	}
	// Both were decoded from JSON.
	document, _ := json.Marshal(pod)
	encoded, _ := json.Marshal(patches)
	operations, err := jsonpatch.DecodePatch(encoded)
	if err != nil {
		return nil, err
	}
	options := jsonpatch.NewApplyOptions()
	options.AccumulatedCopySizeLimit, options.EnsurePathExistsOnAdd = maxCopied, true
	if document, err = operations.ApplyWithOptions(document, options); err != nil {
		return nil, err
	}
	patched, decoder := &corev1.Pod{}, json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	return patched, decoder.Decode(patched)
}

// dropOriginalPrograms leaves a clone only the container that runs its command, and any that a patch added.
// It comes after the patches, whose paths count the workload's containers.
func dropOriginalPrograms(pod *corev1.Pod, original *corev1.PodSpec) {
	main := defaultContainer(pod)
	for _, container := range slices.Concat(original.InitContainers, original.Containers) {
		if container.Name == main {
			continue
		}
		same := func(c corev1.Container) bool { return c.Name == container.Name }
		pod.Spec.InitContainers = slices.DeleteFunc(pod.Spec.InitContainers, same)
		pod.Spec.Containers = slices.DeleteFunc(pod.Spec.Containers, same)
		// The API server refuses this annotation for a container that the pod lacks.
		delete(pod.Annotations, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix+container.Name)
	}
	if container := containerNamed(pod, main); container != nil {
		container.Lifecycle = nil
	}
}

func eachContainer(pod *corev1.Pod, visit func(*corev1.Container)) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			visit(&containers[i])
		}
	}
}
