package access

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// checkLabels refuses a clone that the workload or a Service would select.
func (r *reconciler) checkLabels(ctx context.Context, pod *corev1.Pod, w *workload) error {
	if w.selector().Matches(labels.Set(pod.Labels)) {
		return endf(agentv1.ReasonGrantFailed,
			"The clone's labels would match the selector of %s; leave them out of spec.clone.patches", w.Metadata.Name)
	}
	var services corev1.ServiceList
	if err := r.client.List(ctx, &services, client.InNamespace(pod.Namespace)); err != nil {
		return endIfRefused(err, "to list the Services")
	}
	for _, service := range services.Items {
		if len(service.Spec.Selector) > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
			return endf(agentv1.ReasonGrantFailed,
				"The clone would take the traffic of Service %s; leave its labels out of spec.clone.patches", service.Name)
		}
	}
	return nil
}

// copyNetworkPolicies gives a clone its own copy of each policy that selects the workload's pods, whose labels it lacks.
func (r *reconciler) copyNetworkPolicies(ctx context.Context, grant *agentv1.AccessGrant, w *workload, role *rbacv1.Role) error {
	var policies networkingv1.NetworkPolicyList
	if err := r.client.List(ctx, &policies, client.InNamespace(role.Namespace)); err != nil {
		return endIfRefused(err, "to list the NetworkPolicies")
	}
	for _, policy := range policies.Items {
		selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
		if err != nil {
			return fmt.Errorf("reading NetworkPolicy %s: %w", policy.Name, err)
		}
		// An empty selector selects the clone already.
		if selector.Empty() || !selector.Matches(labels.Set(w.Spec.Template.Labels)) {
			continue
		}
		copied := &networkingv1.NetworkPolicy{ObjectMeta: metaFor(grant, role.Name+"-"+string(policy.UID), role), Spec: policy.Spec}
		copied.Spec.PodSelector = metav1.LabelSelector{MatchLabels: map[string]string{labelGrant: grant.Name}}
		if err := r.client.Create(ctx, copied); client.IgnoreAlreadyExists(err) != nil {
			return endIfRefused(err, "a copy of NetworkPolicy "+policy.Name)
		}
	}
	return nil
}

// protectVolumes keeps a clone from changing the data of live pods, except in the writable volumes.
func (r *reconciler) protectVolumes(ctx context.Context, pod *corev1.Pod, writable []string) error {
	var shared []string
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		if isPrivate(volume) {
			continue
		}
		mountable, err := r.allowsSecondPod(ctx, pod.Namespace, volume)
		if err != nil {
			return err
		}
		if !mountable {
			replaceWithEmptyDir(pod, volume)
			continue
		}
		shared = append(shared, volume.Name)
		if !slices.Contains(writable, volume.Name) {
			makeReadOnly(pod, volume)
		}
	}
	for _, name := range writable {
		if !slices.Contains(shared, name) {
			return endf(agentv1.ReasonGrantFailed,
				"spec.clone.writableVolumes names %q, but the volumes that the clone shares with live pods are %q", name, shared)
		}
	}
	return nil
}

// isPrivate says whether nothing that a pod does to a volume can reach another pod.
func isPrivate(v *corev1.Volume) bool {
	return v.ConfigMap != nil || v.Secret != nil || v.DownwardAPI != nil || v.Projected != nil || v.Image != nil ||
		v.EmptyDir != nil || v.Ephemeral != nil || v.VolumeSource == corev1.VolumeSource{}
}

// allowsSecondPod is true only of the volumes that are known to serve several pods at once.
func (r *reconciler) allowsSecondPod(ctx context.Context, namespace string, v *corev1.Volume) (bool, error) {
	if v.PersistentVolumeClaim == nil {
		return v.CSI != nil || v.HostPath != nil || v.NFS != nil, nil
	}
	var claim corev1.PersistentVolumeClaim
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: v.PersistentVolumeClaim.ClaimName}, &claim); err != nil {
		return false, endIfRefused(client.IgnoreNotFound(err), "to show a volume claim")
	}
	modes := claim.Spec.AccessModes
	return !slices.Contains(modes, corev1.ReadWriteOnce) && !slices.Contains(modes, corev1.ReadWriteOncePod), nil
}

// makeReadOnly marks the source as well as the mounts. That covers block devices, and keeps the kubelet from applying fsGroup.
func makeReadOnly(pod *corev1.Pod, volume *corev1.Volume) {
	switch {
	case volume.PersistentVolumeClaim != nil:
		volume.PersistentVolumeClaim.ReadOnly = true
	case volume.NFS != nil:
		volume.NFS.ReadOnly = true
	case volume.CSI != nil:
		volume.CSI.ReadOnly = new(true)
	}
	eachContainer(pod, func(c *corev1.Container) {
		for i := range c.VolumeMounts {
			mount := &c.VolumeMounts[i]
			if mount.Name != volume.Name {
				continue
			}
			mount.ReadOnly = true
			if volume.HostPath != nil {
				// Other file systems may be mounted below a host's path. Covering those rules out propagation.
				mount.RecursiveReadOnly, mount.MountPropagation = new(corev1.RecursiveReadOnlyIfPossible), nil
			}
		}
	})
}

func replaceWithEmptyDir(pod *corev1.Pod, volume *corev1.Volume) {
	volume.VolumeSource = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	eachContainer(pod, func(c *corev1.Container) {
		c.VolumeDevices = slices.DeleteFunc(c.VolumeDevices, func(device corev1.VolumeDevice) bool { return device.Name == volume.Name })
	})
}
