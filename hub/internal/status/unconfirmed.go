package status

import (
	"fmt"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/dispatch"
	"pennant.dev/pennant/hub/internal/rollout"
)

// unconfirmed says why an App stays on clusters that it should leave, and how to confirm the removal.
func unconfirmed(app *fleetv1.App, leaving group) string {
	status := app.Status.Removal
	confirm := fmt.Sprintf("if that is meant, run 'pennant rollout confirm %s -n %s'", app.Name, app.Namespace)
	advice := confirm + "; if not, correct spec.clusters or the clusters' labels"
	byCluster := leaving.where(func(entry *fleetv1.ClusterApp) bool { return entry.Departure() != nil && entry.Departure().Unconfirmed })
	switch {
	case app.DeletionTimestamp != nil:
		advice = fmt.Sprintf("to go on, run 'pennant delete %s -n %s --yes'; to leave them running, set spec.removal.policy to Keep",
			app.Name, app.Namespace)
	case status.NoClusterLeft:
		return fmt.Sprintf("An edit of spec.clusters left the App no cluster, so it stays on %s; %s; if not, correct spec.clusters",
			leaving.names(), confirm)
	case status.Unconfirmed == status.UnconfirmedByCluster && len(byCluster) > 0:
		return byCluster.blame("", "", "", "Removal needs confirmation").Message
	}
	return fmt.Sprintf("The App would leave more clusters than its spec.removal.confirmAbove (%d) at once or in quick succession, "+
		"so it stays on %d; %s", rollout.ConfirmAbove(app), status.Unconfirmed, advice)
}

// awaited returns the clusters that a deleted App waits for: those that can uninstall it
// now until they have, and silent or cordoned ones until the removal is stored.
func awaited(app *fleetv1.App, observations []dispatch.Observation) group {
	own := func(claim *fleetv1.Claim) bool { return claim != nil && app.Is(claim.AppUID) }
	var waiting group
	for _, o := range observations {
		deferred := !o.Reachable || o.Entry.Reason == fleetv1.ReasonRemovalCordoned
		recorded := deferred && own(o.Stored) && o.Stored.Removal != nil
		if (own(o.Entry.Claim) || own(o.Stored)) && !recorded {
			waiting = append(waiting, new(o.Observation))
		}
	}
	return waiting
}
