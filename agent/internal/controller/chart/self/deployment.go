// Package self handles what is special about the agent's own Helm release: the rollout of its
// Deployment, the objects that an upgrade must keep, and the values that were set at the site.
package self

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Name is the name of the agent's Deployment, ServiceAccount and ClusterRoleBinding.
const Name = "pennant-agent"

// Deployment is the agent's own Deployment. It is empty if the agent runs outside a pod.
type Deployment struct{ appsv1.Deployment }

// Read returns the Deployment of the agent that lives in a namespace.
func Read(ctx context.Context, reader client.Reader, namespace string) (*Deployment, error) {
	d := &Deployment{}
	if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: Name}, &d.Deployment); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the agent's Deployment: %w", err)
	}
	return d, nil
}

// RollingOut says whether a pod of an earlier version may still be there.
func (d *Deployment) RollingOut() bool {
	return d.Status.ObservedGeneration < d.Generation || d.Status.Replicas > d.Status.UpdatedReplicas
}

// RolledOut says whether the newest pod has become Ready, and the others have gone.
func (d *Deployment) RolledOut() bool {
	return !d.RollingOut() && d.Status.AvailableReplicas >= ptr.Deref(d.Spec.Replicas, 1)
}

// RolloutProblem says why the newest pod has not taken over. The text continues a sentence that starts with "the new agent".
func (d *Deployment) RolloutProblem(ctx context.Context, reader client.Reader) string {
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return "has no pod: " + condition.Message
		}
	}
	var pods corev1.PodList
	if d.Spec.Selector != nil {
		// An error only makes the message less exact.
		_ = reader.List(ctx, &pods, client.InNamespace(d.Namespace), client.MatchingLabels(d.Spec.Selector.MatchLabels))
	}
	if len(pods.Items) == 0 {
		return "has not started"
	}
	newest := slices.MaxFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return podProblem(&newest)
}

func podProblem(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return "cannot be scheduled beside the old one: " + condition.Message
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		waiting := container.State.Waiting
		switch {
		case container.RestartCount > 0:
			return "keeps exiting"
		case waiting != nil:
			return fmt.Sprintf("has not started from image %s (%s)", container.Image, waiting.Reason)
		case container.State.Running != nil:
			return "runs, but has not reached the hub; check hubAddresses and any proxy"
		}
	}
	return "has not started"
}

// ValidateUpgrade rejects a revision that would leave the cluster with no agent, or stop the old agent before the new one is Ready.
func (d *Deployment) ValidateUpgrade(objects []*unstructured.Unstructured) error {
	var next appsv1.Deployment
	for _, kind := range []string{"Deployment", "ServiceAccount", "ClusterRoleBinding"} {
		i := slices.IndexFunc(objects, func(object *unstructured.Unstructured) bool {
			return object.GetKind() == kind && object.GetName() == Name
		})
		if i < 0 {
			return fmt.Errorf("it has no %s %s; use the pennant-agent chart", kind, Name)
		}
		if kind == "Deployment" && runtime.DefaultUnstructuredConverter.FromUnstructured(objects[i].Object, &next) != nil {
			return errors.New("its Deployment cannot be read")
		}
	}
	rolling, pod := next.Spec.Strategy.RollingUpdate, next.Spec.Template.Spec
	switch {
	case ptr.Deref(next.Spec.Replicas, 1) == 0 && ptr.Deref(d.Spec.Replicas, 1) > 0:
		return errors.New("it would stop the agent; leave out replicas")
	case rolling == nil || rolling.MaxUnavailable == nil || rolling.MaxUnavailable.String() != "0" ||
		len(pod.Containers) == 0 || pod.Containers[0].ReadinessProbe == nil:
		return errors.New("it would stop the old agent before the new one is Ready; keep the chart's strategy and readinessProbe")
	}
	return nil
}
