package rollout

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// maxAppsPerClusterEdit is the most Apps that edits of a Cluster take from it within removalPeriod without confirmation.
const maxAppsPerClusterEdit = 2

// claimWithDeparture returns the claim on a deselected cluster, with the cause recorded.
func (in *Input) claimWithDeparture() *fleetv1.Claim {
	claim, cause := in.Claim, in.departureCause()
	if claim.Departure == nil || claim.Departure.Cause != cause {
		claim = claim.DeepCopy()
		claim.Departure = &fleetv1.Departure{Cause: cause, Unconfirmed: cause == fleetv1.CauseFacts}
	}
	return claim
}

// departureCause goes by the stored claim, so it gives the same answer for a change made while no hub ran.
// A removal that waits for confirmation keeps its cause through later edits of the selector, which would otherwise release it.
func (in *Input) departureCause() fleetv1.DepartureCause {
	var waitsFor fleetv1.DepartureCause
	if departure := in.Claim.Departure; departure != nil && departure.Unconfirmed {
		waitsFor = departure.Cause
	}
	edited := in.Claim.Selector != "" && in.Claim.Selector != in.Intent.Selector
	switch {
	case in.FactsDecide && (!edited || waitsFor == fleetv1.CauseFacts):
		return fleetv1.CauseFacts
	case !edited || waitsFor == fleetv1.CauseClusterEdit:
		return fleetv1.CauseClusterEdit
	default:
		return fleetv1.CauseSelectorEdit
	}
}

// whyUnconfirmed explains why a deselected cluster still runs the App.
func (in *Input) whyUnconfirmed() Problem {
	confirmApp := fmt.Sprintf("'pennant rollout confirm %s -n %s'", in.App.Name, in.App.Namespace)
	message := "The App no longer selects this cluster, and stays until its removal is confirmed with " + confirmApp
	switch departure := in.Claim.Departure; {
	case departure == nil || !departure.Unconfirmed:
	case departure.Cause == fleetv1.CauseFacts:
		message = "The cluster's facts no longer match spec.clusters, so the App stays as it is until they match again; " +
			"to uninstall it, run " + confirmApp
	default:
		message = fmt.Sprintf("Editing the Cluster would take more than %d Apps from it, so they stay; if that is meant, "+
			"run 'pennant rollout confirm --cluster %s'; if not, correct its labels or values", maxAppsPerClusterEdit, in.Cluster.Name)
	}
	return Problem{fleetv1.ReasonRemovalUnconfirmed, message}
}

// Uncounted says whether a Cluster's edit has deselected an entry's App, and GuardCluster has yet to count it.
func Uncounted(entry *fleetv1.ClusterApp) bool {
	departure := entry.Departure()
	return departure != nil && departure.Cause == fleetv1.CauseClusterEdit && !departure.Counted
}

// GuardCluster counts the Apps that edits of a Cluster take from it, given all of its entries.
// It returns the new status, and the departure that each Uncounted entry gets.
func GuardCluster(
	status fleetv1.ClusterRemovalStatus, entries []*fleetv1.ClusterApp, now time.Time,
) (fleetv1.ClusterRemovalStatus, fleetv1.Departure) {
	taken, waiting := sets.New[string](), false
	if inRemovalPeriod(status.LastAt, now) {
		taken.Insert(status.Recent...)
	}
	for _, entry := range entries {
		if Uncounted(entry) {
			taken.Insert(entry.String())
		} else if departure := entry.Departure(); departure != nil && departure.Cause == fleetv1.CauseClusterEdit {
			waiting = waiting || departure.Unconfirmed
		}
	}
	unconfirmed := waiting || taken.Len() > maxAppsPerClusterEdit
	if !unconfirmed {
		status.Recent, status.LastAt = sets.List(taken), new(metav1.NewTime(now.Truncate(time.Second)))
	}
	return status, fleetv1.Departure{Cause: fleetv1.CauseClusterEdit, Counted: true, Unconfirmed: unconfirmed}
}

// ClusterConfirms says whether the confirmation on a Cluster covers the removal of an entry's App.
func ClusterConfirms(cluster *fleetv1.Cluster, entry *fleetv1.ClusterApp) bool {
	departure := entry.Departure()
	if departure == nil || !cluster.ConfirmationApplies() {
		return false
	}
	editOnly := fleetv1.IsEditOnly(cluster.Annotations[fleetv1.AnnotationConfirmRemoval])
	return departure.Cause == fleetv1.CauseClusterEdit || departure.Cause == fleetv1.CauseFacts && !editOnly
}

// cordonHoldsRemoval says whether an ordered removal must wait. One that the agent has begun goes on.
func (in *Input) cordonHoldsRemoval() bool {
	return in.Reported != nil && !in.Reported.Removing && in.Cluster.Decommission == nil &&
		(in.Reported.Cordoned || in.Cluster.Cordon != nil)
}

func (in *Input) decideCordonedRemoval() Decision {
	lift := "'pennant uncordon' lifts it"
	if in.Reported.Cordoned {
		lift = "it was set on the cluster itself, and must be lifted there"
	}
	decision := in.noChange(fleetv1.StateRemoving, Problem{fleetv1.ReasonRemovalCordoned,
		"The App has left this cluster, and keeps running until the cordon ends; " + lift})
	decision.Entry.HeldBy = in.heldBy()
	return decision
}
