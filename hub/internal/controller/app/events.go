package app

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/controller/status"
)

func eventsFor(before, after *fleetv1.AppStatus) []status.Event {
	all := rolloutEvents(before.Rollout, after.Rollout)
	// Each change passes through Resolving and Progressing, which get no event.
	trouble := meta.IsStatusConditionTrue(after.Conditions, fleetv1.ConditionStalled) || after.Summary != nil && after.Summary.Failed > 0
	if trouble || meta.IsStatusConditionTrue(after.Conditions, fleetv1.ConditionReady) {
		earlier := before.Conditions
		if before.ObservedGeneration != after.ObservedGeneration {
			earlier = nil // a quick edit stores nothing between the last outcome and its own
		}
		all = append(all, status.ConditionEvents(earlier, after.Conditions, fleetv1.ConditionReady, trouble)...)
	}
	return all
}

// rolloutEvents follows a rollout until it ends. The event of the Ready condition says how it ended.
func rolloutEvents(before, after *fleetv1.RolloutStatus) []status.Event {
	if before != nil && after != nil && after.Phase == fleetv1.PhaseRolledBack && before.NotRolledBack > 0 && after.NotRolledBack == 0 {
		return []status.Event{{Reason: "RollbackComplete", Message: fmt.Sprintf("Clusters are back on revision %d", after.Target)}}
	}
	if after == nil || !after.Phase.Active() {
		return nil
	}
	var all []status.Event
	if before == nil { // a new App gets no RolloutStarted
		before = &fleetv1.RolloutStatus{}
	} else if before.Serial != after.Serial {
		before = &fleetv1.RolloutStatus{}
		all = append(all, status.Event{Reason: "RolloutStarted", Message: fmt.Sprintf("Revision %d is being rolled out", after.Target)})
	}
	if after.Stage != before.Stage && after.Stage != "" {
		message := fmt.Sprintf("Revision %d has reached stage %s", after.Target, after.Stage)
		all = append(all, status.Event{Reason: "StageReached", Message: message})
	}
	waits := after.Phase != "" && after.Phase != fleetv1.PhaseProgressing
	if waits && (after.Phase != before.Phase || after.Stage != before.Stage) {
		blocked := after.Phase == fleetv1.PhaseBlocked
		all = append(all, status.Event{Reason: string(after.Phase), Message: after.Message, Warning: blocked})
	}
	return all
}
