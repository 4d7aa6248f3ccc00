package health

import (
	"cmp"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// rollout is the part of an Argo Rollout that bears on its health.
type rollout struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Replicas *int32                `json:"replicas"`
		Paused   bool                  `json:"paused"`
		Selector *metav1.LabelSelector `json:"selector"`
	} `json:"spec"`
	Status struct {
		Conditions                 conditions         `json:"conditions"`
		Phase                      string             `json:"phase"`
		Message                    string             `json:"message"`
		ObservedGeneration         intstr.IntOrString `json:"observedGeneration"`
		WorkloadObservedGeneration string             `json:"workloadObservedGeneration"`
		ControllerPause            bool               `json:"controllerPause"`
		CurrentStepIndex           int32              `json:"currentStepIndex"`
		Replicas                   int32              `json:"replicas"`
		UpdatedReplicas            int32              `json:"updatedReplicas"`
		AvailableReplicas          int32              `json:"availableReplicas"`
	} `json:"status"`
}

func argoRollout(r *rollout) finding {
	status := r.Status
	phase, message := status.Phase, status.Message
	if phase == "" {
		phase, message = r.derivePhase()
	}
	if !r.observed() {
		phase = "Progressing"
	}
	switch phase {
	case "Healthy":
		return finding{}
	case "Paused":
		return finding{progressing: true, detail: "is paused", patience: forever}
	case "Degraded":
		return finding{state: failed, detail: "is degraded", quote: message, pods: r.Spec.Selector}
	}
	// Analysis may take any time, and the Rollout keeps a deadline of its own.
	f := finding{progressing: true, detail: detailUpdating, patience: forever, pods: r.Spec.Selector}
	if status.Conditions.find("Available").Status != metav1.ConditionTrue {
		f.state, f.detail, f.patience = down, detailUnavailable, 0
		f.position = fmt.Sprint(status.CurrentStepIndex, status.UpdatedReplicas, status.AvailableReplicas)
	}
	return f
}

// observed says whether the status describes the current spec. Early releases
// of Argo Rollouts put a hash where the generation belongs.
func (r *rollout) observed() bool {
	if seen, err := strconv.ParseInt(r.Status.ObservedGeneration.String(), 10, 64); err == nil && seen < r.Metadata.Generation {
		return false
	}
	workload := r.Metadata.Annotations["rollout.argoproj.io/workload-generation"]
	return workload == "" || workload == r.Status.WorkloadObservedGeneration
}

// derivePhase serves releases of Argo Rollouts that report no phase.
func (r *rollout) derivePhase() (phase, message string) {
	want, status := ptr.Deref(r.Spec.Replicas, 1), r.Status
	invalid, progress := status.Conditions.find("InvalidSpec"), status.Conditions.find("Progressing")
	switch {
	case invalid.Status == metav1.ConditionTrue:
		return "Degraded", cmp.Or(invalid.Message, invalid.Reason)
	case progress.Status == metav1.ConditionFalse:
		return "Degraded", cmp.Or(progress.Message, progress.Reason)
	case r.Spec.Paused || status.ControllerPause:
		return "Paused", ""
	case status.UpdatedReplicas < want || status.AvailableReplicas < want || status.Replicas > status.UpdatedReplicas:
		return "Progressing", ""
	default:
		return "Healthy", ""
	}
}
