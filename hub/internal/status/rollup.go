package status

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
)

func (t tally) ready(app *fleetv1.App) metav1.Condition {
	const is = fleetv1.ConditionReady
	if c, nobody := t.unheard(is); nobody {
		if len(t.silent) == 0 {
			c.Status = metav1.ConditionTrue
		}
		return c
	}
	ready, counted := len(t.heard.in(fleetv1.StateReady)), len(t.heard)+len(t.silent)
	progress, needed := fmt.Sprintf("Ready on %d of %d clusters", ready, counted), 0
	if len(t.aside) > 0 {
		progress += fmt.Sprintf(", pins and cordons aside (%s)", t.aside.names())
	}
	if readiness := app.Spec.Readiness; readiness != nil {
		needed = rollout.Share(readiness.MinReady, counted)
	}

	switch {
	case ready == counted && ready >= needed:
		return condition(is, metav1.ConditionTrue, fleetv1.ReasonReady, progress)
	case needed > 0 && ready >= needed:
		return condition(is, metav1.ConditionTrue, fleetv1.ReasonEnoughReady, fmt.Sprintf("%s, and spec.readiness needs %d", progress, needed))
	case ready < len(t.heard):
		return t.unready(app, progress)
	case needed > counted:
		return condition(is, metav1.ConditionFalse, fleetv1.ReasonTooFewReady,
			fmt.Sprintf("%s, and spec.readiness needs %d; select more clusters, or lower it", progress, needed))
	case needed > 0:
		return condition(is, metav1.ConditionUnknown, fleetv1.ReasonTooFewReady,
			fmt.Sprintf("%s, and spec.readiness needs %d; out of reach: %s", progress, needed, t.silent.names()))
	default:
		return condition(is, metav1.ConditionTrue, fleetv1.ReasonSomeClustersSilent,
			fmt.Sprintf("%s; out of reach, and to catch up on return: %s", progress, t.silent.names()))
	}
}

// unready says what most needs attention, of the clusters that can be heard.
func (t tally) unready(app *fleetv1.App, progress string) metav1.Condition {
	const is = fleetv1.ConditionReady
	explained := func(c metav1.Condition) metav1.Condition {
		c.Message += fmt.Sprintf("; run 'pennant explain %s -n %s'", app.Name, app.Namespace)
		return c
	}
	if failed := t.heard.in(fleetv1.StateFailed); len(failed) > 0 {
		return explained(failed.blame(is, metav1.ConditionFalse, agentv1.ReasonUnhealthy, "Failed"))
	}
	if held := t.heard.in(fleetv1.StateHeld); len(held) > 0 {
		return explained(held.blame(is, metav1.ConditionFalse, fleetv1.ReasonAhead, "Held"))
	}
	waiting := t.moving().blame(is, metav1.ConditionFalse, "", progress+"; waiting")
	if status := app.Status.Rollout; status != nil && status.Message != "" && len(t.heard.in(fleetv1.StateProgressing)) == 0 {
		waiting.Message = progress + ". " + status.Message
	}
	waiting.Reason = fleetv1.ReasonProgressing
	return waiting
}

// unheard gives an Unknown condition, and true, if there is no cluster to judge by.
func (t tally) unheard(conditionType string) (metav1.Condition, bool) {
	c := condition(conditionType, metav1.ConditionUnknown, fleetv1.ReasonNoClustersSelected,
		"spec.clusters matches no cluster; compare it with 'pennant get clusters -o wide'")
	if len(t.silent) > 0 {
		c.Reason = fleetv1.ReasonAllClustersSilent
		c.Message = fmt.Sprintf("Every selected cluster is out of reach (%s); run 'pennant status' for when each was last heard", t.silent.names())
	} else if len(t.aside) > 0 {
		c.Reason, c.Message = fleetv1.ReasonPinned, fmt.Sprintf("Every selected cluster is pinned or cordoned (%s)", t.aside.names())
	}
	return c, len(t.heard) == 0
}

func (t tally) installed() metav1.Condition {
	return t.sum(agentv1.ConditionInstalled, "installed", agentv1.ReasonInstalled, func(entry *fleetv1.ClusterApp) metav1.ConditionStatus {
		if entry.Reason == fleetv1.ReasonTimedOut {
			return metav1.ConditionUnknown // it may not have taken the revision
		}
		if entry.State == fleetv1.StateFailed && !agentv1.FailedHealth(entry.Reason) {
			return metav1.ConditionFalse // whatever is installed, it is not what was asked for
		}
		return entry.Installed
	})
}

func (t tally) healthy() metav1.Condition {
	return t.sum(agentv1.ConditionHealthy, "healthy", agentv1.ReasonHealthy,
		func(entry *fleetv1.ClusterApp) metav1.ConditionStatus { return entry.Healthy })
}

// sum is False if any cluster says so, and True only if all do, of the wanted content.
func (t tally) sum(conditionType, adjective, reason string, statusOf func(*fleetv1.ClusterApp) metav1.ConditionStatus) metav1.Condition {
	if c, nobody := t.unheard(conditionType); nobody {
		return c
	}
	current := t.heard.in(fleetv1.StateReady, fleetv1.StateProgressing, fleetv1.StateFailed)
	if bad := current.where(func(e *fleetv1.ClusterApp) bool { return statusOf(e) == metav1.ConditionFalse }); len(bad) > 0 {
		return bad.blame(conditionType, metav1.ConditionFalse, fleetv1.ReasonProgressing, "Not "+adjective)
	}
	if good := current.where(func(e *fleetv1.ClusterApp) bool { return statusOf(e) == metav1.ConditionTrue }); len(good) < len(t.heard) {
		return condition(conditionType, metav1.ConditionUnknown, agentv1.ReasonPending,
			fmt.Sprintf("Known to be %s on %d of the %d clusters within reach", adjective, len(good), len(t.heard)))
	}
	return condition(conditionType, metav1.ConditionTrue, reason, fmt.Sprintf("The App is %s on every cluster within reach", adjective))
}

func (t tally) progressing(app *fleetv1.App) metav1.Condition {
	const is = agentv1.ConditionProgressing
	if status := app.Status.Rollout; status != nil && status.Phase.Active() && status.Message != "" && len(t.heard) > 0 {
		return condition(is, metav1.ConditionTrue, string(status.Phase), status.Message)
	} else if status != nil && status.Phase == fleetv1.PhaseHalted {
		return condition(is, metav1.ConditionFalse, fleetv1.ReasonHalted, "The rollout has halted")
	}
	if c, nobody := t.unheard(is); nobody && len(t.silent) > 0 {
		return c
	}
	moving := t.heard.where(func(entry *fleetv1.ClusterApp) bool {
		return entry.State == fleetv1.StatePending || entry.State == fleetv1.StateProgressing || entry.Progressing == metav1.ConditionTrue
	})
	if len(moving) > 0 {
		return condition(is, metav1.ConditionTrue, fleetv1.ReasonProgressing, "Changing on "+moving.names())
	}
	return condition(is, metav1.ConditionFalse, agentv1.ReasonSettled, "Nothing is changing")
}
