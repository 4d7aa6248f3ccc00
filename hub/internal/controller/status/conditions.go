// Package status has what the App and Cluster controllers share for writing a status: conditions and events.
package status

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConflictRetry is how long the cache gets to catch up after a write has conflicted.
const ConflictRetry = 200 * time.Millisecond

// Condition returns a condition that SetConditions completes.
func Condition(conditionType string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: status, Reason: reason, Message: message}
}

// SetConditions puts conditions in a list. A transition time changes only if the condition's status does.
func SetConditions(list *[]metav1.Condition, generation int64, now time.Time, conditions ...metav1.Condition) {
	for _, condition := range conditions {
		condition.ObservedGeneration = generation
		condition.LastTransitionTime = metav1.NewTime(now.Truncate(time.Second))
		meta.SetStatusCondition(list, condition)
	}
}
