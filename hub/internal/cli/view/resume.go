package view

import (
	"fmt"
	"slices"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// ResumeEffects is what a request to resume would do to an App that is not paused.
// Each effect completes the sentence "This will…".
type ResumeEffects struct {
	// Risky effects can break a cluster or lose its state, and need confirmation.
	Risky, Safe []string
}

// NewResumeEffects takes an App that has a rollout. clusters is empty if the user may not list them.
func NewResumeEffects(app *fleetv1.App, clusters []fleetv1.Cluster) (effects ResumeEffects) {
	rollout, latest := app.Status.Rollout, app.Status.Latest
	switch blocked := rollout.Phase == fleetv1.PhaseBlocked; {
	case blocked && len(rollout.Blockers) > 0:
		effects.Risky = append(effects.Risky, fmt.Sprintf("go on without %s, which went silent after revision %d was sent",
			Summarize(rollout.Blockers), rollout.Target))
	case blocked:
		effects.Safe = append(effects.Safe, fmt.Sprintf("pass stage %s, which has no ready cluster", rollout.Stage))
	case latest != nil && (slices.Contains(rollout.Rejected, latest.Revision) || rollout.Withheld != nil):
		effects.Risky = append(effects.Risky, fmt.Sprintf("roll out revision %d, whose change failed or was undone", latest.Revision))
	case rollout.Phase == fleetv1.PhaseRolledBack || rollout.Phase == fleetv1.PhaseHalted:
		effects.Risky = append(effects.Risky, "roll out the App's present spec, even if its change failed or was undone")
	}

	ahead, hookFailed := clustersWithReason(app, clusters, fleetv1.ReasonAhead), clustersWithReason(app, clusters, agentv1.ReasonHookFailed)
	if summary := app.Status.Summary; len(clusters) == 0 && summary != nil {
		if summary.Held+summary.Unknown > 0 {
			ahead = "any cluster that is Ahead"
		}
		if summary.Failed > 0 {
			hookFailed = "any cluster that has one"
		}
	}
	if ahead != "" {
		effects.Risky = append(effects.Risky, "overwrite what is newer than the hub's state on "+ahead+", Secrets and cordons included")
	}
	if hookFailed != "" {
		effects.Safe = append(effects.Safe, "run the failed hook again on "+hookFailed)
	}
	return effects
}

// All lists every effect, the risky ones first.
func (e ResumeEffects) All() []string { return slices.Concat(e.Risky, e.Safe) }

func clustersWithReason(app *fleetv1.App, clusters []fleetv1.Cluster, reason string) string {
	var names []string
	for i := range clusters {
		if entry := clusters[i].Status.App(app.Reference()); entry != nil && entry.Reason == reason {
			names = append(names, clusters[i].Name)
		}
	}
	return Summarize(names)
}
