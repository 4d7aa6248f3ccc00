package rollout

import (
	"cmp"
	"fmt"
	"time"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// entry is what the cluster reported, under the hub's verdict. A problem of the
// hub's takes the place of the agent's own reason.
func (s *Situation) entry(state fleetv1.AppState, problem Problem) *fleetv1.ClusterApp {
	entry := &fleetv1.ClusterApp{AppReference: s.App, State: state, Claim: s.Claim, Secrets: s.Secrets}
	if held := s.Held; held != nil {
		entry.Stamp, entry.Versions, entry.Outputs = held.Stamp, held.Versions, held.Outputs
		entry.Installed, entry.Healthy, entry.Progressing = held.Installed, held.Healthy, held.Progressing
		entry.Reason, entry.Message = held.Reason, held.Message
	}
	if problem != (Problem{}) {
		entry.Reason, entry.Message = problem.Reason, messaging.Truncate(problem.Message)
	}
	return entry
}

func (s *Situation) hold() fleetv1.Hold {
	switch {
	case s.Held != nil && s.Held.Cordoned:
		return fleetv1.HoldSiteCordon
	case s.Site.Cordon != nil:
		return fleetv1.HoldCordon
	case s.Site.Pin != nil:
		return fleetv1.HoldPin
	default:
		return ""
	}
}

// setAside marks a pinned or cordoned cluster. Any trouble that it has still shows.
func (s *Situation) setAside(entry *fleetv1.ClusterApp) {
	if entry.HeldBy = s.hold(); entry.HeldBy == "" {
		return
	}
	entry.State = fleetv1.StateHeld
	switch pin, cordon := s.Site.Pin, s.Site.Cordon; {
	case entry.Reason != "":
	case cordon != nil:
		entry.Reason, entry.Message = agentv1.ReasonCordoned, "Cordoned"
		if cordon.Until != nil {
			entry.Message += " until " + cordon.Until.UTC().Format(time.RFC3339)
		}
		entry.Message = messaging.Truncate(entry.Message + ": " + cmp.Or(cordon.Reason, "no reason given"))
	case pin != nil:
		entry.Reason = fleetv1.ReasonPinned
		entry.Message = messaging.Truncate(fmt.Sprintf("Pinned to revision %d: %s", pin.Revision, cmp.Or(pin.Reason, "no reason given")))
	}
}

// Recall recovers the report that an entry was made from, so that a new leader
// comes to the same verdicts, and writes nothing, before it has heard the agent.
func Recall(entry fleetv1.ClusterApp) *messaging.Installation {
	if entry.Digest == "" {
		return nil
	}
	held := &messaging.Installation{
		App: entry.AppReference, Stamp: entry.Stamp, Versions: entry.Versions, Outputs: entry.Outputs,
		Installed: entry.Installed, Healthy: entry.Healthy, Progressing: entry.Progressing,
		Cordoned: entry.HeldBy == fleetv1.HoldSiteCordon,
	}
	switch entry.Reason {
	case fleetv1.ReasonRenderFailed, fleetv1.ReasonSecretNotFound, fleetv1.ReasonSelectorFailed,
		fleetv1.ReasonAhead, fleetv1.ReasonUnclaimed, fleetv1.ReasonRemoving, fleetv1.ReasonNotGranted, fleetv1.ReasonInvalidSpec,
		fleetv1.ReasonPinned, fleetv1.ReasonRevisionNotFound, fleetv1.ReasonRemovalUnconfirmed, fleetv1.ReasonRemovalCordoned,
		fleetv1.ReasonHubHeld:
		// These are the hub's own. It gives them again if they still hold.
	default:
		held.Reason, held.Message = entry.Reason, entry.Message
		if entry.Claim != nil && entry.Claim.Removal != nil {
			held.Removing, held.DeletingData = true, entry.Claim.Removal.DeleteData
		}
	}
	return held
}
