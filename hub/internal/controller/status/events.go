package status

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pennant.dev/pennant/messaging"
)

// Event is a change of status that a person would want to know of.
type Event struct {
	Reason, Message string
	Warning         bool
}

// Record records events. It logs them too, since Kubernetes keeps an event for only an hour.
func Record(ctx context.Context, recorder events.EventRecorder, object runtime.Object, all []Event) {
	for _, event := range all {
		eventType, message := corev1.EventTypeNormal, messaging.Truncate(event.Message)
		if event.Warning {
			eventType = corev1.EventTypeWarning
		}
		recorder.Eventf(object, nil, eventType, event.Reason, "Reconcile", "%s", message)
		log.FromContext(ctx).Info("Event", "type", eventType, "reason", event.Reason, "message", message)
	}
}

// ConditionEvents returns an event if a condition's status or reason has changed.
func ConditionEvents(before, after []metav1.Condition, conditionType string, warning bool) []Event {
	was, is := meta.FindStatusCondition(before, conditionType), meta.FindStatusCondition(after, conditionType)
	if is == nil || was != nil && was.Status == is.Status && was.Reason == is.Reason {
		return nil
	}
	return []Event{{Reason: is.Reason, Message: is.Message, Warning: warning}}
}
