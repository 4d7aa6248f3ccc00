package rollout

import (
	"cmp"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// Decide returns the next step for one App on one cluster. Whenever there is
// doubt, the step is to leave the cluster as it is.
func Decide(s Situation) Step {
	step := s.decide()
	if s.HubHeld {
		return s.withhold(step)
	}
	return step
}

func (s *Situation) decide() Step {
	s.Claim = s.nextClaim()
	switch {
	case s.Claim != nil && s.Claim.Removal != nil && s.cordonHoldsRemoval():
		return s.holdRemoval()
	case s.Claim != nil && s.Claim.Removal != nil:
		return s.remove()
	case s.Stance == Selected:
		superseded := s.supersededTurn()
		if !s.hasTurn() {
			s.Attempt = nil
		}
		step := s.deliver()
		s.setAside(step.Entry)
		step.Entry.Attempt = cmp.Or(s.track(step.Entry), superseded)
		s.markTimedOut(step.Entry)
		return step
	case s.Stance == Undecided:
		return s.adjourn(s.leave(fleetv1.StateFailed, s.Problem))
	case s.Claim != nil && s.Stance == Suspended:
		return s.adjourn(Step{Entry: s.entry(fleetv1.StateHeld, s.Problem)})
	case s.Claim != nil:
		return s.adjourn(s.leave(fleetv1.StateHeld, s.whyUnconfirmed()))
	case s.Held != nil:
		return Step{Entry: s.entry(fleetv1.StateUnclaimed, Problem{fleetv1.ReasonUnclaimed,
			"No App asks for this, so it is left running; an App of this name that selects the cluster adopts it"})}
	default:
		return Step{}
	}
}

func (s *Situation) remove() Step {
	deleteData, keep := s.Claim.Removal.DeleteData, s.Claim.Removal.Keep
	step := Step{
		Remove:      &messaging.Removal{App: s.App, ID: removalID(s.Claim), DeleteData: deleteData, Keep: keep, Tombstone: s.nextTombstone()},
		Outstanding: s.Held == nil || !s.Held.Removing || s.Held.DeletingData != deleteData || s.lacksKeep(keep),
	}
	var untold Problem
	if step.Outstanding {
		untold = Problem{fleetv1.ReasonRemoving, "The App has left this cluster; its agent uninstalls it as soon as it hears"}
	}
	step.Entry = s.entry(fleetv1.StateRemoving, untold)
	return step
}
