package health

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

const detailUnobserved = "is waiting for its controller"

type condition struct {
	Type    string                 `json:"type"`
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
}

type conditions []condition

// UnmarshalJSON takes conditions of the wrong shape for none, so that they do
// not hide the rest of a status.
func (list *conditions) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*[]condition)(list)) != nil {
		*list = nil
	}
	return nil
}

// find returns the zero condition if there is none of that type.
func (list *conditions) find(conditionType string) condition {
	for _, c := range *list {
		if c.Type == conditionType {
			return c
		}
	}
	return condition{}
}

// conditioned is any object that is judged by its conditions alone.
type conditioned struct {
	Status struct {
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

func service(s *corev1.Service) finding {
	if s.Spec.Type == corev1.ServiceTypeLoadBalancer && len(s.Status.LoadBalancer.Ingress) == 0 {
		return finding{state: down, detail: "has no address yet", hint: "check that the cluster provides load balancers"}
	}
	return finding{}
}

func claim(c *corev1.PersistentVolumeClaim) finding {
	switch c.Status.Phase {
	case corev1.ClaimBound:
		return finding{}
	case corev1.ClaimLost:
		return finding{state: failed, detail: "has lost its volume"}
	}
	f := finding{state: down, detail: "is not bound", hint: "check its StorageClass"}
	// The scheduler sets this annotation when the first consumer arrives.
	if c.Annotations["volume.kubernetes.io/selected-node"] == "" {
		f.class = ptr.Deref(c.Spec.StorageClassName, "")
	}
	return f
}

func definition(crd *conditioned) finding {
	if names := crd.Status.Conditions.find("NamesAccepted"); names.Status == metav1.ConditionFalse {
		return finding{state: failed, detail: "was not accepted", quote: cmp.Or(names.Message, names.Reason)}
	}
	if crd.Status.Conditions.find("Established").Status != metav1.ConditionTrue {
		return finding{state: down, detail: "is not established"}
	}
	return finding{}
}

func apiService(api *conditioned) finding {
	if available := api.Status.Conditions.find("Available"); available.Status != metav1.ConditionTrue {
		return finding{state: down, detail: "is not available", hint: available.Reason}
	}
	return finding{}
}

// conventional judges the other kinds of Kubernetes itself, as kstatus does.
func conventional(live *unstructured.Unstructured) finding {
	if unobserved(live) {
		return finding{state: down, progressing: true, detail: detailUnobserved}
	}
	result, err := kstatus.Compute(live)
	if err != nil {
		return malformed(err)
	}
	switch result.Status {
	case kstatus.CurrentStatus:
		return finding{}
	case kstatus.FailedStatus:
		return finding{state: failed, detail: "failed", quote: result.Message}
	}
	return finding{state: down, progressing: true, detail: "is not ready", position: result.Message}
}

// unobserved says that the object's status describes an earlier spec.
func unobserved(live *unstructured.Unstructured) bool {
	// Some controllers write the number as text, and some a hash.
	written, _, _ := unstructured.NestedFieldNoCopy(live.Object, "status", "observedGeneration")
	seen, err := strconv.ParseInt(fmt.Sprint(written), 10, 64)
	return err == nil && seen < live.GetGeneration()
}
