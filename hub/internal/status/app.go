package status

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/dispatch"
	"pennant.dev/pennant/hub/internal/rollout"
)

// maxRunning bounds the revisions that agents' reports can keep from being pruned.
const maxRunning = 64

// ofApp sums up an App, whose rollout is as it should be. suspended is what stops it everywhere, if anything does.
func ofApp(app *fleetv1.App, suspended rollout.Problem, observations []dispatch.Observation, now time.Time) fleetv1.AppStatus {
	status, clusters := *app.Status.DeepCopy(), count(observations)
	status.ObservedGeneration, status.Summary = app.Generation, clusters.summary()

	stall := stalled(app, suspended, clusters)
	ready, moving := clusters.ready(app), clusters.progressing(app)
	// A withheld revision stalls the App, but not the rollout of the revision that clusters get instead.
	onTarget := ready.Status == metav1.ConditionTrue && !rollout.Resolving(app) && !app.Status.Uninstalling &&
		(stall.Status != metav1.ConditionTrue || stall.Reason == fleetv1.ReasonRolledBack)
	switch {
	case app.Status.Uninstalling:
		ready = condition(fleetv1.ConditionReady, metav1.ConditionFalse, fleetv1.ReasonRemoving, "The App is being removed")
		if waiting := awaited(app, observations); len(waiting) > 0 {
			ready.Message = waiting.blame("", "", "", "Uninstalling").Message
		}
		moving = condition(agentv1.ConditionProgressing, metav1.ConditionTrue, ready.Reason, ready.Message)
	case stall.Status == metav1.ConditionTrue:
		ready = condition(fleetv1.ConditionReady, metav1.ConditionFalse, stall.Reason, stall.Message)
	case rollout.Resolving(app):
		ready = condition(fleetv1.ConditionReady, metav1.ConditionUnknown, fleetv1.ReasonResolving, "The hub is fetching and checking the App's content")
		moving = condition(agentv1.ConditionProgressing, metav1.ConditionTrue, ready.Reason, ready.Message)
	}
	setConditions(&status.Conditions, app.Generation, now, ready, clusters.installed(), clusters.healthy(), moving, stall)

	if status.Rollout != nil {
		status.Rollout.Running = running(app, observations)
		if onTarget && len(clusters.heard) > 0 {
			rollout.Settle(app, status.Rollout)
		}
	}
	return status
}

func membersOf(observations []dispatch.Observation) []rollout.Observation {
	members := make([]rollout.Observation, len(observations))
	for i, observation := range observations {
		members[i] = observation.Observation
	}
	return members
}

func stalled(app *fleetv1.App, suspended rollout.Problem, clusters tally) metav1.Condition {
	const is = fleetv1.ConditionStalled
	latest, course := app.Status.Latest, cmp.Or(app.Status.Rollout, &fleetv1.RolloutStatus{})
	moving := condition(is, metav1.ConditionFalse, fleetv1.ReasonNotStalled, "Nothing stops the App")
	// Until an edit has been planned, the guard's count is about the spec before it.
	guarded := app.Status.Removal.Unconfirmed > 0 && app.Status.ObservedGeneration == app.Generation && app.Status.Rollout != nil
	empty := clusters.awaitingEmptyConfirmation(app)
	switch {
	case app.Status.Uninstalling, rollout.Resolving(app) && app.DeletionTimestamp == nil && suspended == rollout.Problem{} && !guarded:
		return moving
	case app.Status.Removal.Unconfirmed > 0 && (suspended.Reason == "" || suspended.Reason == fleetv1.ReasonRemovalUnconfirmed):
		return condition(is, metav1.ConditionTrue, fleetv1.ReasonRemovalUnconfirmed, unconfirmed(app, clusters.leaving))
	case suspended != rollout.Problem{}:
		return condition(is, metav1.ConditionTrue, suspended.Reason, suspended.Message)
	case latest.Revision == 0:
		return condition(is, metav1.ConditionTrue, cmp.Or(latest.Reason, fleetv1.ReasonInvalidSpec), latest.Message)
	case len(empty) > 0:
		return condition(is, metav1.ConditionTrue, agentv1.ReasonReleaseEmpty, fmt.Sprintf(
			"Revision %d would delete every object of the App on %s, so nothing was changed there; "+
				"if that is meant, run 'pennant rollout confirm %s -n %s'; if not, correct the chart or its values",
			course.Target, empty.names(), app.Name, app.Namespace))
	case course.Withheld != nil && course.Phase == fleetv1.PhaseHalted:
		return condition(is, metav1.ConditionTrue, fleetv1.ReasonHalted, course.Withheld.Message)
	case course.Withheld != nil:
		return condition(is, metav1.ConditionTrue, fleetv1.ReasonRolledBack, course.Withheld.Message)
	case course.Phase == fleetv1.PhaseRolledBack:
		return condition(is, metav1.ConditionTrue, fleetv1.ReasonRolledBack, course.Message)
	case course.Phase == fleetv1.PhaseHalted:
		return condition(is, metav1.ConditionTrue, fleetv1.ReasonHalted, course.Message)
	case latest.Reason != "":
		return condition(is, metav1.ConditionFalse, latest.Reason,
			fmt.Sprintf("Revision %d stands, but checking for a newer one failed: %s", latest.Revision, latest.Message))
	default:
		return moving
	}
}

func running(app *fleetv1.App, observations []dispatch.Observation) []int64 {
	revisions := sets.New[int64]()
	for _, observation := range observations {
		if app.Is(observation.Entry.AppUID) {
			revisions.Insert(observation.Entry.Revision)
		}
		if observation.Pin != 0 {
			revisions.Insert(observation.Pin)
		}
	}
	return sets.List(revisions)[:min(revisions.Len(), maxRunning)]
}
