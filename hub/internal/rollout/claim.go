package rollout

import (
	"fmt"
	"slices"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// nextClaim moves a claim through its life: made while the App selects the
// cluster, marked for removal when it leaves, and dropped once the agent confirms.
func (s *Situation) nextClaim() *fleetv1.Claim {
	claim, left := s.Claim, s.Stance == Deselected || s.Stance == Deleted
	switch {
	case s.Stance == Selected:
		return s.renew()
	case claim == nil && s.Site.Evict && s.Held != nil && s.Stance != Undecided:
		claim = s.evict()
	case claim == nil:
		return nil
	case claim.Removal != nil:
	// The App vanished, or is older than the claim. Nobody asked for a removal.
	case s.Stance == Absent, claim.AppUID != s.Intent.UID, left && claim.Generation > s.Intent.Generation:
		return nil
	case !left:
		return claim
	case s.Intent.Keep:
		return nil
	// The cluster may hold the App without having said so yet, and facts alone remove nothing.
	case s.Held == nil && s.Stance == Deselected && s.Site.Decommission == nil && s.departureCause() == fleetv1.CauseFacts:
		return nil
	default:
		claim = s.release()
		if s.Held != nil && s.covers(claim) && s.Stance == Deselected && !s.Released && s.Site.Decommission == nil {
			return s.depart()
		}
	}

	done := s.Held == nil && (!s.Site.Enrolled || slices.Contains(s.Removed, removalID(claim)))
	if done || s.Held != nil && !s.covers(claim) {
		return nil
	}
	// Data that blocks a removal can still be given up while the removal waits.
	claim = claim.DeepCopy()
	if left && claim.AppUID == s.Intent.UID && !s.Intent.Keep {
		claim.Removal.DeleteData = s.Intent.DeleteData
		claim.Removal.Keep = s.keepForRemoval(claim.Removal.Keep)
	}
	if decommission := s.Site.Decommission; decommission != nil && decommission.DeleteData {
		claim.Removal.DeleteData = true
	}
	return claim
}

// renew claims the cluster. An App that cancels a pending removal inherits what
// that would have removed.
func (s *Situation) renew() *fleetv1.Claim {
	claim := &fleetv1.Claim{AppUID: s.Intent.UID, Generation: s.Intent.Generation, Selector: s.Intent.Selector}
	switch old := s.Claim; {
	case old == nil:
	case old.AppUID == claim.AppUID && old.Removal == nil && old.Departure == nil && old.Selector == claim.Selector:
		return old
	case old.AppUID == claim.AppUID && old.Removal == nil:
		claim.Generation, claim.Replaces = old.Generation, old.Replaces
	case old.AppUID == claim.AppUID:
		claim.Replaces = old.Replaces
	case old.Removal != nil:
		claim.Replaces = remember(old.Replaces, old.AppUID)
	}
	return claim
}

func (s *Situation) release() *fleetv1.Claim {
	claim := &fleetv1.Claim{
		AppUID:   s.Intent.UID,
		Replaces: remember(s.Claim.Replaces, s.Intent.Replaces...),
		Removal:  &fleetv1.PendingRemoval{Serial: s.Intent.Serial, ClusterSerial: s.Site.Serial, Generation: s.Intent.Generation},
	}
	claim.Removal.Keep = s.keepForRemoval(s.heldKeep())
	// Whoever deletes an App or decommissions a cluster means what they see, even if that is Ahead.
	if held := s.Held; held != nil && (s.Stance == Deleted && !s.holdsSuccessor() || s.Site.Decommission != nil) {
		removal := claim.Removal
		removal.Serial, removal.ClusterSerial = max(removal.Serial, held.Serial), max(removal.ClusterSerial, held.ClusterSerial)
		removal.Generation = max(removal.Generation, held.ClaimedAt)
		if !s.own() {
			claim.Replaces = remember(claim.Replaces, held.AppUID)
		}
	}
	return claim
}

func (s *Situation) evict() *fleetv1.Claim {
	held := s.Held
	return &fleetv1.Claim{
		AppUID: held.AppUID,
		Removal: &fleetv1.PendingRemoval{
			Serial: held.Serial, ClusterSerial: held.ClusterSerial, Generation: held.ClaimedAt, Keep: s.keepForRemoval(held.Keep),
		},
	}
}

// covers says whether a removal was meant for what the cluster holds. One that
// comes back with a restored hub may be older than that.
func (s *Situation) covers(claim *fleetv1.Claim) bool {
	held, removal := s.Held, claim.Removal
	if held.AppUID != claim.AppUID {
		return slices.Contains(claim.Replaces, held.AppUID)
	}
	return held.Serial <= removal.Serial && held.ClusterSerial <= removal.ClusterSerial && held.ClaimedAt <= removal.Generation
}

func removalID(claim *fleetv1.Claim) string {
	return fmt.Sprintf("%s.%d.%d", claim.AppUID, claim.Removal.Generation, claim.Removal.ClusterSerial)
}
