package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/charts"
)

// SystemNamespace is where the hub and the agent live by default.
const SystemNamespace = "pennant-system"

// leaseSlack is well over the hub's renewal period, and allows for this machine's clock.
const leaseSlack = 45 * time.Second

// RequireHub fails unless the cluster serves the hub's API.
func (c *Cluster) RequireHub(ctx context.Context) error {
	err := c.probe(ctx, "/apis/"+fleetv1.GroupVersion.String())
	if !apierrors.IsNotFound(err) {
		return err
	}
	if hub := c.Program(ctx, charts.Hub); hub != nil {
		return fmt.Errorf("the hub is installed on %s but has not started yet; see why with 'kubectl --namespace %s describe pods'",
			c.Name, hub.Namespace)
	}
	if c.Program(ctx, charts.Agent) != nil {
		return fmt.Errorf("%s runs an agent, not the hub; pick the hub's cluster with --context or --kubeconfig", c.Name)
	}
	return fmt.Errorf("there is no hub on %s; pick the hub's cluster with --context, or run 'pennant install --address wss://HOST'", c.Name)
}

// Program returns the Deployment of charts.Hub or charts.Agent, in whichever
// namespace it is. It is nil if there is none, or the user may not see it.
func (c *Cluster) Program(ctx context.Context, name string) *appsv1.Deployment {
	var found appsv1.DeploymentList
	for _, namespace := range []string{"", SystemNamespace} {
		err := c.List(ctx, &found, client.InNamespace(namespace), client.MatchingFields{"metadata.name": name})
		if err == nil && len(found.Items) > 0 {
			return &found.Items[0]
		}
	}
	return nil
}

// Flag returns the values that a program's chart gives one of its flags. A nil Deployment has none.
func Flag(program *appsv1.Deployment, name string) (values []string) {
	if program == nil {
		return nil
	}
	for _, argument := range program.Spec.Template.Spec.Containers[0].Args {
		if value, ok := strings.CutPrefix(argument, "--"+name+"="); ok {
			values = append(values, value)
		}
	}
	return values
}

// Version returns a program's version, whose + the chart's label spells as _. A nil Deployment has none.
func Version(program *appsv1.Deployment) string {
	if program == nil {
		return ""
	}
	return strings.ReplaceAll(program.Labels["app.kubernetes.io/version"], "_", "+")
}

// HubVersion returns the version of the hub, or "" if the user cannot see it.
func (c *Cluster) HubVersion(ctx context.Context) string { return Version(c.Program(ctx, charts.Hub)) }

// HubNamespace returns the namespace that the hub is installed in, or the default one if the user cannot see that.
func (c *Cluster) HubNamespace(ctx context.Context) string {
	if hub := c.Program(ctx, charts.Hub); hub != nil {
		return hub.Namespace
	}
	return SystemNamespace
}

// HubRunning says whether a hub is renewing its Lease.
func (c *Cluster) HubRunning(ctx context.Context) bool {
	return slices.ContainsFunc(c.hubLeases(ctx), LeaseHeld)
}

// HubStopped says whether the hub's Lease shows that no hub is keeping statuses
// current. Like HubRunning, it is false when the user can see no Lease.
func (c *Cluster) HubStopped(ctx context.Context) bool {
	leases := c.hubLeases(ctx)
	return len(leases) > 0 && !slices.ContainsFunc(leases, LeaseHeld)
}

func (c *Cluster) hubLeases(ctx context.Context) []coordinationv1.Lease {
	var leases coordinationv1.LeaseList
	_ = c.List(ctx, &leases, client.MatchingFields{"metadata.name": charts.Hub}) // most users may not list Leases, and miss only a warning
	return leases.Items
}

// LeaseHeld says whether a program is renewing a Lease.
func LeaseHeld(lease coordinationv1.Lease) bool {
	spec := lease.Spec
	return ptr.Deref(spec.HolderIdentity, "") != "" && spec.RenewTime != nil && time.Since(spec.RenewTime.Time) < leaseSlack
}

// Starting says what keeps a program's Deployment from running its newest pod, or "" if nothing does.
func (c *Cluster) Starting(ctx context.Context, namespace, name string) (string, error) {
	var deployment appsv1.Deployment
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &deployment); err != nil {
		return "", err
	}
	want, status := ptr.Deref(deployment.Spec.Replicas, 1), deployment.Status
	current := status.ObservedGeneration >= deployment.Generation && status.UpdatedReplicas == want && status.Replicas == want
	if want == 0 || current && status.AvailableReplicas == want {
		return "", nil
	}
	for _, condition := range status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return "its pod cannot be created: " + condition.Message, nil
		}
	}
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels)); err != nil {
		return "", err
	}
	for i := range pods.Items {
		if problem := podProblem(&pods.Items[i]); problem != "" {
			return fmt.Sprintf("pod %s %s", pods.Items[i].Name, problem), nil
		}
	}
	return "its pod is starting", nil
}

// Stopping names a pod of a program that has not stopped yet, or returns "". A pod that is terminating may still be at work.
func (c *Cluster) Stopping(ctx context.Context, namespace, name string) (string, error) {
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels{"app.kubernetes.io/name": name}); err != nil {
		return "", err
	}
	for _, pod := range pods.Items {
		if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			return "pod " + pod.Name + " has not stopped yet", nil
		}
	}
	return "", nil
}

func podProblem(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return "cannot be scheduled: " + condition.Message
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		waiting, ended := container.State.Waiting, container.LastTerminationState.Terminated
		switch {
		case waiting == nil || waiting.Reason == "ContainerCreating":
		case strings.Contains(waiting.Reason, "Image"):
			return fmt.Sprintf("cannot get image %s; build and push it with 'make images REGISTRY=… PUSH=true', "+
				"load it into the nodes, or set imagePullSecrets", container.Image)
		case ended != nil:
			log := strings.TrimSpace(ended.Message)
			return fmt.Sprintf("keeps exiting (%s): %s", ended.Reason, log[strings.LastIndex(log, "\n")+1:])
		default:
			return fmt.Sprintf("is waiting (%s): %s", waiting.Reason, waiting.Message)
		}
	}
	return ""
}
