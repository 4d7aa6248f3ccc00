package calendar

import (
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/content/calendar"
	"pennant.dev/pennant/hub/internal/controller/status"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/window"
)

// statusOf judges a Calendar by the stored statuses of the clusters.
func statusOf(stored *fleetv1.Calendar, clusters []fleetv1.Cluster, now time.Time) fleetv1.CalendarStatus {
	next := fleetv1.CalendarStatus{ObservedGeneration: stored.Generation, Conditions: slices.Clone(stored.Status.Conditions)}
	// Most clusters share their Calendars and time zone, and finding that windows never overlap is slow.
	errorByGate, errorByCluster := map[string]error{}, map[string]error{}
	for i := range clusters {
		gate := agentv1.Gate{Calendars: clusters[i].Status.Calendars.Items, TimeZone: clusters[i].Spec.TimeZone}
		if !slices.ContainsFunc(gate.Calendars, func(bound agentv1.Calendar) bool { return bound.Name == stored.Name }) {
			continue
		}
		next.Clusters++
		digest := messaging.GateDigest(gate)
		if _, known := errorByGate[digest]; !known {
			_, errorByGate[digest] = window.Opening(gate, now)
		}
		if err := errorByGate[digest]; err != nil {
			errorByCluster[clusters[i].Name] = err
		}
	}
	status.SetConditions(&next.Conditions, stored.Generation, now, ready(stored, next.Clusters, errorByCluster))
	return next
}

func ready(stored *fleetv1.Calendar, bound int32, errorByCluster map[string]error) metav1.Condition {
	const is = fleetv1.ConditionReady
	switch invalid, closed := calendar.Check(stored), slices.Sorted(maps.Keys(errorByCluster)); {
	case invalid != nil:
		return status.Condition(is, metav1.ConditionFalse, fleetv1.ReasonInvalidSpec,
			messaging.Truncate("Its clusters take no upgrade or removal until this is corrected: "+invalid.Error()))
	case len(closed) > 0:
		return status.Condition(is, metav1.ConditionFalse, agentv1.ReasonNoWindow, messaging.Truncate(fmt.Sprintf(
			"No upgrade or removal can start on %s: %v", messaging.Summarize(closed), errorByCluster[closed[0]])))
	case bound == 0:
		return status.Condition(is, metav1.ConditionTrue, fleetv1.ReasonNoClustersSelected, "spec.clusters matches no cluster yet")
	default:
		return status.Condition(is, metav1.ConditionTrue, fleetv1.ReasonReady, "It binds every App on its clusters")
	}
}
