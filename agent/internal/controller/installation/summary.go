package installation

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// Summary is the reason and message of the condition that most needs attention. It is empty if the installation is ready.
type Summary struct {
	Reason  string
	Message string
	// Warning is true for a problem, and false for work in progress.
	Warning bool
}

// conditionRule matches one state of a condition. An empty field matches any value.
type conditionRule struct {
	condition string
	status    metav1.ConditionStatus
	reason    string
	warning   bool
}

// conditionPriority lists the states of conditions, most urgent first.
var conditionPriority = []conditionRule{
	{agentv1.ConditionInstalled, metav1.ConditionFalse, "", true},
	{agentv1.ConditionInstalled, metav1.ConditionUnknown, "", false},
	{agentv1.ConditionHealthy, metav1.ConditionFalse, agentv1.ReasonUnhealthy, true},
	{agentv1.ConditionProgressing, metav1.ConditionTrue, agentv1.ReasonStuck, true},
	{agentv1.ConditionHealthy, metav1.ConditionFalse, agentv1.ReasonStarting, false},
	{agentv1.ConditionHealthy, metav1.ConditionFalse, "", true},
	{agentv1.ConditionHealthy, metav1.ConditionUnknown, agentv1.ReasonUnreadable, true},
	{agentv1.ConditionHealthy, metav1.ConditionUnknown, "", false},
	{agentv1.ConditionHealthy, metav1.ConditionTrue, agentv1.ReasonDegraded, true},
	{agentv1.ConditionProgressing, metav1.ConditionTrue, "", false},
	{agentv1.ConditionProgressing, metav1.ConditionUnknown, "", false},
	{agentv1.ConditionInstalled, metav1.ConditionTrue, agentv1.ReasonCordoned, false},
	{agentv1.ConditionInstalled, metav1.ConditionTrue, agentv1.ReasonWaitingForWindow, false},
	{agentv1.ConditionInstalled, metav1.ConditionTrue, agentv1.ReasonAwaitingAdoption, false},
	{agentv1.ConditionInstalled, "", "", true},
	{agentv1.ConditionHealthy, "", "", true},
	{agentv1.ConditionProgressing, "", "", true},
}

// SummaryOf returns the condition that most needs attention.
func SummaryOf(conditions []metav1.Condition) Summary {
	for _, rule := range conditionPriority {
		if found := meta.FindStatusCondition(conditions, rule.condition); found != nil && rule.matches(found) {
			return Summary{Reason: found.Reason, Message: found.Message, Warning: rule.warning}
		}
	}
	return Summary{}
}

func (c conditionRule) matches(condition *metav1.Condition) bool {
	switch condition.Reason {
	case agentv1.ReasonInstalled, agentv1.ReasonHealthy, agentv1.ReasonSettled:
		return false
	}
	return (c.status == "" || c.status == condition.Status) && (c.reason == "" || c.reason == condition.Reason)
}

// ListNames lists up to five names and counts the rest. The same names give the same text in any order.
func ListNames(names []string) string {
	return messaging.SummarizeAfter(slices.Compact(slices.Sorted(slices.Values(names))), 5)
}
