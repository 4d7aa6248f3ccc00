package cluster

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/controller/status"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/hub/internal/state"
	"pennant.dev/pennant/hub/internal/state/presence"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/window"
)

// StatusOf returns the status that a Cluster should have.
func StatusOf(view state.ClusterView, now time.Time) fleetv1.ClusterStatus {
	cluster := view.Stored
	next := fleetv1.ClusterStatus{
		ObservedGeneration: cluster.Generation,
		Conditions:         slices.Clone(cluster.Status.Conditions),
		AgentVersion:       view.AgentVersion,
		AgentFeatures:      view.Features,
		Facts:              view.Facts,
		Endpoint:           view.Presence.Endpoint,
		Serial:             view.Serial,
		Inputs:             view.Inputs,
		Calendars:          view.Calendars,
		Removal:            view.Removal,
		Ancestor:           cluster.Status.Ancestor,
		Apps:               view.Apps,
	}
	if !view.Presence.LastSeen.IsZero() {
		next.LastSeen = &metav1.Time{Time: view.Presence.LastSeen}
	}
	if view.Presence.Skew != 0 {
		next.ClockSkew = &metav1.Duration{Duration: view.Presence.Skew}
	}
	link := connected(cluster, view.Presence)
	api, crds := apiAvailable(link, view.Presence), bootstrapped(view.Presence)
	ready := withTimeZone(clusterReady(cluster.Name, api, crds, view), cluster.Spec.TimeZone)
	status.SetConditions(&next.Conditions, cluster.Generation, now, link, api, crds, ready)
	return next
}

func connected(cluster *fleetv1.Cluster, agent presence.State) metav1.Condition {
	const is = fleetv1.ConditionConnected
	switch identity := cluster.Spec.Identity; {
	case identity.Key == "" && identity.Waiting():
		return status.Condition(is, metav1.ConditionFalse, fleetv1.ReasonAwaitingAcceptance, fmt.Sprintf(
			"An agent has enrolled with token %s, and gets nothing yet; run 'pennant accept %s'", identity.Candidate.Token, cluster.Name))
	case identity.Revoked():
		return status.Condition(is, metav1.ConditionFalse, fleetv1.ReasonRevoked, fmt.Sprintf(
			"The agent's key was revoked, and its workloads keep running; to let it back in, run 'pennant token create %s'", cluster.Name))
	case agent.Conflict:
		return status.Condition(is, metav1.ConditionFalse, fleetv1.ReasonIdentityConflict,
			"Two clusters use this one's key, as happens when a disk is cloned, so neither is heeded or sent changes; stop the copy")
	case agent.Connected:
		return status.Condition(is, metav1.ConditionTrue, fleetv1.ReasonConnected, "The agent's heartbeats arrive")
	case identity.Waiting():
		return status.Condition(is, metav1.ConditionFalse, fleetv1.ReasonAwaitingAcceptance, fmt.Sprintf(
			"A replacement has enrolled with token %s, and gets nothing yet; run 'pennant accept %s'",
			identity.Candidate.Token, cluster.Name))
	case !agent.LastSeen.IsZero():
		return status.Condition(is, metav1.ConditionFalse, fleetv1.ReasonSilent, fmt.Sprintf(
			"The agent was last heard at %s; it keeps running what it has, and catches up on its return. "+
				"If this lasts, check the site's network and the agent's log", agent.LastSeen.UTC().Format(time.RFC3339)))
	case identity.Key != "":
		return status.Condition(is, metav1.ConditionFalse, fleetv1.ReasonNotJoined,
			"The agent has enrolled, but has not been heard yet; if this lasts, check its log")
	default:
		return status.Condition(is, metav1.ConditionFalse, fleetv1.ReasonNotJoined,
			fmt.Sprintf("No agent has enrolled; run 'pennant join %s --cluster-context CONTEXT'", cluster.Name))
	}
}

func apiAvailable(link metav1.Condition, agent presence.State) metav1.Condition {
	const is = fleetv1.ConditionAPIAvailable
	switch {
	case link.Status != metav1.ConditionTrue:
		return status.Condition(is, metav1.ConditionUnknown, link.Reason, link.Message)
	case agent.APIError != "":
		return status.Condition(is, metav1.ConditionFalse, fleetv1.ReasonAPIUnavailable, agent.APIError)
	default:
		return status.Condition(is, metav1.ConditionTrue, fleetv1.ReasonAPIAvailable, "The cluster's API server answers")
	}
}

func bootstrapped(agent presence.State) metav1.Condition {
	const is = fleetv1.ConditionBootstrapped
	switch {
	case agent.BootstrapError != "":
		return status.Condition(is, metav1.ConditionFalse, fleetv1.ReasonBootstrapFailed, agent.BootstrapError)
	case agent.Bootstrapped:
		return status.Condition(is, metav1.ConditionTrue, fleetv1.ReasonBootstrapped, "The agent's CRDs are established")
	default:
		return status.Condition(is, metav1.ConditionUnknown, fleetv1.ReasonProgressing, "The agent has not established its CRDs yet")
	}
}

func clusterReady(name string, api, crds metav1.Condition, view state.ClusterView) metav1.Condition {
	const is = fleetv1.ConditionReady
	var unready, waiting []string
	for _, app := range view.Apps {
		switch {
		case app.State == fleetv1.StateReady || app.State == fleetv1.StateUnclaimed || app.HeldBy != "":
		case rollout.OnlyWaits(&app) && !slices.Contains(view.Arriving, app.AppReference):
			waiting = append(waiting, app.String())
		default:
			unready = append(unready, app.String())
		}
	}
	switch {
	case api.Status == metav1.ConditionFalse:
		return status.Condition(is, metav1.ConditionUnknown, api.Reason,
			"The agent is connected, but its API server does not answer; check the cluster's control plane")
	case api.Status != metav1.ConditionTrue:
		return status.Condition(is, metav1.ConditionUnknown, api.Reason, api.Message)
	case crds.Status != metav1.ConditionTrue:
		return status.Condition(is, crds.Status, crds.Reason, crds.Message)
	case view.HubHeld:
		return status.Condition(is, metav1.ConditionFalse, fleetv1.ReasonHubHeld,
			"The hub is held after a restore; run 'pennant restore --confirm'")
	case len(unready) > 0:
		return status.Condition(is, metav1.ConditionFalse, fleetv1.ReasonAppsNotReady,
			fmt.Sprintf("Not ready: %s; run 'pennant explain --cluster %s'", messaging.Summarize(unready), name))
	case len(waiting) > 0:
		return status.Condition(is, metav1.ConditionTrue, fleetv1.ReasonReady,
			"The cluster is connected and healthy, and awaits a change of "+messaging.Summarize(waiting))
	default:
		return status.Condition(is, metav1.ConditionTrue, fleetv1.ReasonReady,
			"The cluster is connected, and every App on it is ready")
	}
}

// withTimeZone reports an unknown time zone in Ready. A more serious reason, such as silence, stays.
func withTimeZone(ready metav1.Condition, zone string) metav1.Condition {
	switch _, err := window.Zone(zone); {
	case err == nil:
	case ready.Reason != fleetv1.ReasonReady && ready.Reason != fleetv1.ReasonAppsNotReady:
		ready.Message += ". Also, spec." + err.Error()
	default:
		return status.Condition(ready.Type, metav1.ConditionFalse, fleetv1.ReasonInvalidTimeZone, "spec."+err.Error())
	}
	return ready
}
