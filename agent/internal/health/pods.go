package health

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func pod(p *corev1.Pod) finding {
	switch {
	case p.Status.Phase == corev1.PodSucceeded:
		return finding{}
	case p.Status.Phase == corev1.PodFailed:
		return finding{state: failed, detail: "failed", quote: cmp.Or(p.Status.Message, p.Status.Reason)}
	case podReady(p):
		return finding{}
	}
	f := finding{state: down, progressing: true, detail: "is not ready"}
	if cause, quote := podCause(p); cause != "" {
		f.cause, f.quote = "it "+cause, quote
	}
	return f
}

// blame adds what a workload's pods reveal. It names one pod, the first by
// name, so that the text stays the same as the others come and go.
func blame(f finding, pods []corev1.Pod) finding {
	pods = slices.SortedFunc(slices.Values(pods), func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	for _, p := range pods {
		if p.DeletionTimestamp != nil || p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed || podReady(&p) {
			continue
		}
		if cause, quote := podCause(&p); cause != "" {
			f.cause, f.quote = "pod "+p.Name+" "+cause, quote
			return f
		}
		f.hint = cmp.Or(f.hint, "pod "+p.Name+" is not ready; see its events and its readiness probe")
	}
	return f
}

func podReady(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// podCause says what keeps a pod from running, or nothing if it may just be slow. The quote is as in a finding.
func podCause(p *corev1.Pod) (cause, quote string) {
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable {
			return unschedulable(p, c.Message)
		}
	}
	for _, container := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if cause, quote := containerCause(container); cause != "" {
			return cause, quote
		}
	}
	return "", ""
}

// containerCause gives one text for all the states that a retry passes through.
func containerCause(c corev1.ContainerStatus) (cause, quote string) {
	var waiting corev1.ContainerStateWaiting
	if c.State.Waiting != nil {
		waiting = *c.State.Waiting
	}
	switch waiting.Reason {
	case "InvalidImageName":
		// A valid reference is a name, like that of an object. Anything else may be a misplaced secret.
		return fmt.Sprintf("cannot pull image for container %s, since its name is invalid", c.Name), c.Image
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "RegistryUnavailable", "ImageInspectError":
		return fmt.Sprintf("cannot pull image %q (ImagePullBackOff); check the name and the pull secrets", c.Image), ""
	case "CreateContainerConfigError":
		return "cannot start container " + c.Name, waiting.Message
	case "CreateContainerError":
		return fmt.Sprintf("cannot create container %s; see the pod's events", c.Name), ""
	}
	exit := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
	crashed := exit != nil && (exit.ExitCode != 0 || c.RestartCount > 1)
	// A container that runs again after a single crash may have got over it.
	recovering := c.State.Running != nil && c.RestartCount <= 1
	switch {
	case c.Ready, waiting.Reason != "CrashLoopBackOff" && (!crashed || recovering):
		return "", ""
	case exit != nil && exit.Reason == "OOMKilled":
		return fmt.Sprintf("keeps running out of memory in container %s (OOMKilled); raise its limit", c.Name), ""
	default:
		return fmt.Sprintf("keeps crashing in container %s (CrashLoopBackOff); see its logs", c.Name), ""
	}
}

// nodeCounts matches the tallies in a scheduler's message.
var nodeCounts = regexp.MustCompile(`^\d+/\d+ nodes are available: (\d+ )?|(, )\d+ `)

func unschedulable(p *corev1.Pod, message string) (cause, quote string) {
	if strings.Contains(message, "unbound immediate PersistentVolumeClaims") {
		var claims []string
		for _, volume := range p.Spec.Volumes {
			if volume.PersistentVolumeClaim != nil {
				claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
			}
		}
		return fmt.Sprintf("waits for an unbound claim (%s); check the StorageClass", strings.Join(claims, ", ")), ""
	}
	// The sentences after the first are about preemption and devices.
	message, _, _ = strings.Cut(message, ". ")
	reasons := strings.Split(strings.TrimRight(nodeCounts.ReplaceAllString(message, "$2"), ". "), ", ")
	slices.Sort(reasons)
	return "is unschedulable", strings.Join(reasons, ", ")
}
