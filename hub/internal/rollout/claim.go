package rollout

import (
	"fmt"
	"slices"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// nextClaim moves a claim through its life: made while the App selects the
// cluster, marked for removal when it leaves, and dropped once the agent confirms.
func (in *Input) nextClaim() *fleetv1.Claim {
	claim, left := in.Claim, in.Selection == Deselected || in.Selection == Deleted
	switch {
	case in.Selection == Selected:
		return in.renewClaim()
	case claim == nil && in.Cluster.RemoveUnclaimed && in.Reported != nil && in.Selection != SelectorFailed:
		claim = in.claimForUnclaimed()
	case claim == nil:
		return nil
	case claim.Removal != nil:
	// The App vanished, or is older than the claim. Nobody asked for a removal.
	case in.Selection == Absent, claim.AppUID != in.Intent.UID, left && claim.Generation > in.Intent.Generation:
		return nil
	case !left:
		return claim
	case in.Intent.Keep:
		return nil
	// The cluster may hold the App without having said so yet, and facts alone remove nothing.
	case in.Reported == nil && in.Selection == Deselected && in.Cluster.Decommission == nil && in.departureCause() == fleetv1.CauseFacts:
		return nil
	default:
		claim = in.claimWithRemoval()
		if in.Reported != nil && in.removalApplies(claim) && in.Selection == Deselected && !in.RemovalAllowed && in.Cluster.Decommission == nil {
			return in.claimWithDeparture()
		}
	}

	done := in.Reported == nil && (!in.Cluster.Enrolled || slices.Contains(in.Removed, removalID(claim)))
	if done || in.Reported != nil && !in.removalApplies(claim) {
		return nil
	}
	// Data that blocks a removal can still be given up while the removal waits.
	claim = claim.DeepCopy()
	if left && claim.AppUID == in.Intent.UID && !in.Intent.Keep {
		claim.Removal.DeleteData = in.Intent.DeleteData
		claim.Removal.Keep = in.keepForRemoval(claim.Removal.Keep)
	}
	if decommission := in.Cluster.Decommission; decommission != nil && decommission.DeleteData {
		claim.Removal.DeleteData = true
	}
	return claim
}

// renewClaim claims the cluster. An App that cancels a pending removal inherits what
// that would have removed.
func (in *Input) renewClaim() *fleetv1.Claim {
	claim := &fleetv1.Claim{AppUID: in.Intent.UID, Generation: in.Intent.Generation, Selector: in.Intent.Selector}
	switch old := in.Claim; {
	case old == nil:
	case old.AppUID == claim.AppUID && old.Removal == nil && old.Departure == nil && old.Selector == claim.Selector:
		return old
	case old.AppUID == claim.AppUID && old.Removal == nil:
		claim.Generation, claim.Replaces = old.Generation, old.Replaces
	case old.AppUID == claim.AppUID:
		claim.Replaces = old.Replaces
	case old.Removal != nil:
		claim.Replaces = appendBounded(old.Replaces, old.AppUID)
	}
	return claim
}

func (in *Input) claimWithRemoval() *fleetv1.Claim {
	claim := &fleetv1.Claim{
		AppUID:   in.Intent.UID,
		Replaces: appendBounded(in.Claim.Replaces, in.Intent.Replaces...),
		Removal:  &fleetv1.PendingRemoval{Serial: in.Intent.Serial, ClusterSerial: in.Cluster.Serial, Generation: in.Intent.Generation},
	}
	claim.Removal.Keep = in.keepForRemoval(in.reportedKeep())
	// Whoever deletes an App or decommissions a cluster means what they see, even if that is Ahead.
	if reported := in.Reported; reported != nil && (in.Selection == Deleted && !in.holdsSuccessor() || in.Cluster.Decommission != nil) {
		removal := claim.Removal
		removal.Serial, removal.ClusterSerial = max(removal.Serial, reported.Serial), max(removal.ClusterSerial, reported.ClusterSerial)
		removal.Generation = max(removal.Generation, reported.ClaimedAt)
		if !in.hasApp() {
			claim.Replaces = appendBounded(claim.Replaces, reported.AppUID)
		}
	}
	return claim
}

func (in *Input) claimForUnclaimed() *fleetv1.Claim {
	reported := in.Reported
	return &fleetv1.Claim{
		AppUID: reported.AppUID,
		Removal: &fleetv1.PendingRemoval{
			Serial: reported.Serial, ClusterSerial: reported.ClusterSerial, Generation: reported.ClaimedAt, Keep: in.keepForRemoval(reported.Keep),
		},
	}
}

// removalApplies says whether a removal was meant for what the cluster holds. One that
// comes back with a restored hub may be older than that.
func (in *Input) removalApplies(claim *fleetv1.Claim) bool {
	reported, removal := in.Reported, claim.Removal
	if reported.AppUID != claim.AppUID {
		return slices.Contains(claim.Replaces, reported.AppUID)
	}
	return reported.Serial <= removal.Serial && reported.ClusterSerial <= removal.ClusterSerial && reported.ClaimedAt <= removal.Generation
}

func removalID(claim *fleetv1.Claim) string {
	return fmt.Sprintf("%s.%d.%d", claim.AppUID, claim.Removal.Generation, claim.Removal.ClusterSerial)
}
