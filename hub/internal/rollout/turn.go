package rollout

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// hasTurn says whether the attempt still stands. A cluster that is set aside, or
// that went silent before it was sent anything, gives its turn back.
func (s *Situation) hasTurn() bool {
	switch {
	case s.Attempt == nil || !s.Intent.ByTurns || s.Attempt.Serial != s.Intent.Serial || s.hold() != "":
		return false
	case s.taken():
		return true
	// It gave up its slot for want of a Secret, so once that is there it must queue for another.
	case s.Attempt.Waiting:
		return s.Site.Reachable && s.lacksSecret()
	default:
		return s.Site.Reachable || !s.Unsent
	}
}

func (s *Situation) lacksSecret() bool {
	return s.Render(s.Intent.Target).Problem.Reason == fleetv1.ReasonSecretNotFound
}

// supersededTurn returns the attempt of an earlier rollout, if that found the
// cluster well and left it on a revision that never became stable. See Begin.
func (s *Situation) supersededTurn() *fleetv1.Attempt {
	if s.Attempt != nil && s.Intent.ByTurns && s.Attempt.Serial < s.Intent.Serial && !s.Attempt.WasFailing &&
		s.own() && !s.Held.Pinned && s.Held.Serial > s.Intent.StableSerial {
		return &fleetv1.Attempt{Serial: s.Attempt.Serial}
	}
	return nil
}

// adjourn keeps the turn of a cluster that may hold the target, while the App
// cannot act on it. Otherwise a typo would excuse whatever the target did there.
func (s *Situation) adjourn(step Step) Step {
	if (s.taken() || !s.Site.Reachable) && s.hasTurn() {
		attempt := *s.Attempt
		attempt.Since, step.Entry.Attempt = nil, &attempt
	}
	return step
}

// track notes in the attempt what the cluster has made of its turn.
func (s *Situation) track(entry *fleetv1.ClusterApp) *fleetv1.Attempt {
	if s.Attempt == nil || entry.State == fleetv1.StateHeld {
		return nil
	}
	attempt := *s.Attempt
	waiting := s.Recorded && s.lacksSecret() || s.taken() && entry.State != fleetv1.StatePending && delayed(entry.Reason)
	switch {
	case !s.Site.Reachable || !s.Recorded:
		attempt.Since = nil
	case attempt.Since == nil || attempt.Waiting != waiting:
		attempt.Since = new(metav1.NewTime(s.Now.Truncate(time.Second)))
	}
	attempt.Waiting = waiting
	if s.taken() && entry.State == fleetv1.StateReady {
		attempt.Succeeded = true
	}
	return &attempt
}

// delayed says whether a reason means that the agent has stored content, and not yet applied it.
func delayed(reason string) bool {
	switch reason {
	case agentv1.ReasonWaitingForWindow, agentv1.ReasonCordoned, agentv1.ReasonReleaseEmpty,
		agentv1.ReasonDependencyNotReady, agentv1.ReasonDependencyNotSelected, agentv1.ReasonDependencyCycle:
		return true
	default:
		return false
	}
}
