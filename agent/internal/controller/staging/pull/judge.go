package pull

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/imageref"
)

// Grace is how long a pull may be refused before staging fails. The image may be about to be pushed.
const Grace = 30 * time.Second

var (
	// lasting matches the errors that waiting for a better link will not cure.
	lasting = regexp.MustCompile(`(?i)not ?found|manifest unknown|name unknown|unauthorized|forbidden|denied|authorization failed|` +
		`no basic auth credentials|no match for platform|no image found in|no space left|invalid reference format`)
	// signedURL matches a query, which in a redirect to a registry's storage is a credential.
	signedURL = regexp.MustCompile(`\?[^\s"]+`)
)

// Tally sums up the pods of one revision.
type Tally struct {
	// Causes has the last error of each container, since the kubelet replaces it with a
	// note that it is backing off. Pass the map on from one tally to the next.
	Causes map[string]string
	// Stuck has what WhyStuck has said of each idle pod.
	Stuck map[types.UID]string
	Now   time.Time
	// ByDefault is true if the App does not ask for staging. A node that cannot pull is then passed over with a warning.
	ByDefault bool
	// FromStore is true if the images are on the nodes' own disks. No error of a pull is then worth waiting out.
	FromStore bool
	// Redact hides secrets in what the kubelet says.
	Redact func(string) string

	total, done               int
	failure, trouble, warning string
	// awaited are the nodes whose pulls have not ended.
	awaited []string
	// unable has, for each required image, why its first node cannot take it. It has "" once some node can.
	unable map[string]string
}

// Add counts one pull. pod is nil if it has none yet.
func (t *Tally) Add(pull Pull, pod *corev1.Pod) {
	if pod != nil && pod.Status.Reason == "NodeAffinity" {
		return // the namespace's own node selector keeps the workload off this node too
	}
	for i, image := range slices.Sorted(maps.Keys(pull.Images)) {
		if pull.Images[image] == Kept {
			continue
		}
		t.total++
		if t.ended(pull, pod, image, statusOf(pod, containerName(i))) {
			t.done++
		} else if !slices.Contains(t.awaited, pull.Node) {
			t.awaited = append(t.awaited, pull.Node)
		}
	}
}

// ended says whether there is no more to wait for from the pull of one image, and notes what is wrong with it.
func (t *Tally) ended(pull Pull, pod *corev1.Pod, image string, status corev1.ContainerStatus) bool {
	required, obstacle := pull.Images[image] == Required, t.obstacle(pod)
	cause := cmp.Or(obstacle, t.cause(pod, status))
	// Only the first message of each kind is shown, so the others are not redacted.
	note := func(message *string, format string) {
		if *message == "" {
			*message = fmt.Sprintf(format, pull.Node, imageref.Shown(image), t.Redact(cause))
		}
	}

	unable := ""
	if pull.DiskPressure {
		unable = fmt.Sprintf("Node %s is short of disk space, so it cannot keep %s", pull.Node, imageref.Shown(image))
	} else if !pulled(status) && (strings.Contains(cause, "no space left") || t.FromStore && cause != "" && obstacle == "") &&
		t.pastGrace(pod) {
		note(&unable, "Node %s cannot pull %s: %s")
	}
	if required {
		t.noteUnable(image, unable)
	}
	switch {
	case unable != "" && required && !t.ByDefault:
		t.failure = cmp.Or(t.failure, unable)
	case unable != "":
		t.warning = cmp.Or(t.warning, unable)
	case pulled(status):
	case cause == "":
		return false
	case !required || t.ByDefault && obstacle != "":
		note(&t.warning, "Node %s was passed over for %s: %s")
	case obstacle == "" && lasting.MatchString(cause) && t.pastGrace(pod):
		note(&t.failure, "Node %s cannot pull %s: %s")
	default:
		note(&t.trouble, "; node %s keeps trying to pull %s: %s")
		return false
	}
	return true
}

func (t *Tally) pastGrace(pod *corev1.Pod) bool {
	return t.Now.Sub(pod.CreationTimestamp.Time) >= Grace
}

func (t *Tally) noteUnable(image, unable string) {
	if t.unable == nil {
		t.unable = map[string]string{}
	}
	if _, seen := t.unable[image]; !seen || unable == "" {
		t.unable[image] = unable
	}
}

// obstacle returns why a pod's node does not get as far as pulling, or "".
func (t *Tally) obstacle(pod *corev1.Pod) string {
	switch {
	case pod == nil:
		return ""
	case Rejected(pod):
		return cmp.Or(pod.Status.Message, pod.Status.Reason, "its pod was stopped")
	default:
		return t.Stuck[pod.UID]
	}
}

// cause returns why the pull of a container's image has failed, or "" if nothing has gone wrong.
func (t *Tally) cause(pod *corev1.Pod, status corev1.ContainerStatus) string {
	if pod == nil {
		return ""
	}
	key := string(pod.UID) + "/" + status.Name
	if waiting := status.State.Waiting; waiting != nil {
		switch message := signedURL.ReplaceAllString(cmp.Or(waiting.Message, waiting.Reason), ""); waiting.Reason {
		case "ErrImagePull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
			t.Causes[key] = message
		case "ImagePullBackOff":
			t.Causes[key] = cmp.Or(t.Causes[key], message)
		}
	}
	return t.Causes[key]
}

// Verdict returns the state of staging, and its message.
func (t *Tally) Verdict(alwaysPulled []string) (agentv1.StagingState, string) {
	failure := t.failure
	for _, image := range slices.Sorted(maps.Keys(t.unable)) {
		failure = cmp.Or(failure, t.unable[image])
	}
	switch {
	case failure != "":
		return agentv1.StagingFailed, failure
	case t.done < t.total:
		return agentv1.StagingPulling, fmt.Sprintf("%d of %d image pulls are done%s", t.done, t.total,
			cmp.Or(t.trouble, "; waiting for node "+messaging.Summarize(t.awaited)))
	case t.warning == "" && len(alwaysPulled) > 0:
		shown := make([]string, len(alwaysPulled))
		for i, image := range alwaysPulled {
			shown[i] = imageref.Shown(image)
		}
		return agentv1.StagingStaged, fmt.Sprintf("imagePullPolicy is Always for %s, so pods still need the registry to start; "+
			"set it to IfNotPresent", messaging.Summarize(shown))
	default:
		return agentv1.StagingStaged, t.warning
	}
}

// Rejected says whether a pod has ended before it pulled all its images, as when its node was full.
func Rejected(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "NodeAffinity" && !Finished(pod)
}

// Finished says whether a pod has pulled all its images.
func Finished(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool { return !pulled(statusOf(pod, container.Name)) })
}

func statusOf(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for i := 0; pod != nil && i < len(pod.Status.ContainerStatuses); i++ {
		if status := pod.Status.ContainerStatuses[i]; status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{Name: container}
}

// pulled says whether the kubelet has got past pulling a container's image.
func pulled(status corev1.ContainerStatus) bool {
	switch state := status.State; {
	case status.ImageID != "" || state.Running != nil:
		return true
	case state.Terminated != nil:
		return state.Terminated.Reason != "ContainerStatusUnknown"
	case state.Waiting != nil:
		return state.Waiting.Reason == "CreateContainerError" || state.Waiting.Reason == "RunContainerError"
	default:
		return false
	}
}
