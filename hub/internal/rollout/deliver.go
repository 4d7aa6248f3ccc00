package rollout

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// deliver brings a selected cluster to the revision that it should run now.
func (s *Situation) deliver() Step {
	want, held := s.choose(), s.Held
	if want.Revision == 0 {
		return s.leave(fleetv1.StatePending, Problem{})
	}
	content := s.Render(want.Revision)
	if want.RevisionDigest != "" && want.RevisionDigest != content.RevisionDigest {
		return s.leave(fleetv1.StatePending, Problem{}) // what it runs is no longer on the hub
	}
	want.RevisionDigest, want.Digest = content.RevisionDigest, content.Digest
	want.AppUID, want.ClusterSerial, want.ClaimedAt = s.Intent.UID, s.Site.Serial, max(s.Claim.Generation, s.Intent.PlacedAt)
	if content.Problem != (Problem{}) {
		return s.leave(fleetv1.StateFailed, content.Problem)
	}

	same := held != nil && held.Digest == want.Digest
	s.noteSecrets(content.Secrets)
	if lost := s.lostInput(same); lost != "" {
		return s.leaveAhead(lost)
	}
	if same || !s.ahead() {
		s.overtakeSecrets()
	}
	want.SecretsSerial = s.Secrets.Serial

	switch {
	case same:
		return s.keep(want)
	case s.ahead():
		return s.leave(fleetv1.StateHeld, Problem{fleetv1.ReasonAhead, fmt.Sprintf(
			"The cluster runs content (revision %d, serial %d) that this hub did not send, as happens when a hub is restored or an App "+
				"or Cluster is made anew, so it is left alone; to replace it, edit the App or resume its rollout", held.Revision, held.Serial)})
	case s.secretsUnstored():
		return s.leave(fleetv1.StatePending, Problem{})
	case s.Refusal != nil && s.Refusal.Digest == want.Digest:
		return Step{Entry: s.entry(fleetv1.StateFailed, Problem{s.Refusal.Reason, s.Refusal.Message}), Assign: s.assign(want)}
	default:
		return Step{Entry: s.entry(fleetv1.StatePending, Problem{}), Assign: s.assign(want), Outstanding: true}
	}
}

// choose returns the revision that the cluster should run, with its serial. If
// that is to be whatever it runs now, the revision's digest is set too.
func (s *Situation) choose() agentv1.Stamp {
	intent, held := s.Intent, s.Held
	stable := agentv1.Stamp{Revision: intent.Stable, Serial: intent.StableSerial}
	switch {
	case s.Site.Pin != nil:
		return agentv1.Stamp{Revision: s.Site.Pin.Revision, Serial: intent.Serial, Pinned: true}
	case intent.Resolving && !s.own() && s.Attempt == nil:
		return agentv1.Stamp{}
	case intent.AtOnce, s.Attempt != nil && s.Recorded, s.ahead():
		return agentv1.Stamp{Revision: intent.Target, Serial: intent.Serial}
	case !s.own():
		return stable
	// A cluster that missed a rollback gets it on its return, even if another rollout has begun.
	case slices.Contains(intent.Rejected, held.Revision) && held.Serial < intent.StableSerial:
		return stable
	// A rejected revision that only waits to be applied is taken back.
	case slices.Contains(intent.Rejected, held.Revision) && held.Installed != metav1.ConditionTrue && delayed(held.Reason) && intent.Stable != 0:
		return stable
	default:
		return agentv1.Stamp{Revision: held.Revision, RevisionDigest: held.RevisionDigest, Serial: held.Serial, Pinned: held.Pinned}
	}
}

// ahead says whether replacing what the cluster holds could be a downgrade.
func (s *Situation) ahead() bool {
	intent, held := s.Intent, s.Held
	switch {
	case held == nil:
		return false
	case s.Site.Pin != nil:
		return s.own() && s.siteAhead()
	case !s.own():
		return !slices.Contains(s.Claim.Replaces, held.AppUID) && !slices.Contains(intent.Replaces, held.AppUID)
	case s.siteAhead():
		return true
	case held.Serial != intent.Serial:
		return held.Serial > intent.Serial
	default:
		return !held.Pinned && held.RevisionDigest != intent.TargetDigest
	}
}

// siteAhead says whether the cluster's content was rendered from labels, values or
// pins that the hub has lost, and nobody has since asked to replace it.
func (s *Situation) siteAhead() bool {
	return s.Held.ClusterSerial > s.Site.Serial && s.Held.Serial >= s.Intent.Overtook
}

// keep handles a cluster that holds the wanted content, though perhaps under another stamp.
func (s *Situation) keep(want agentv1.Stamp) Step {
	held, state := s.Held, verdict(s.Held)
	if want.Revision != s.Intent.Target {
		state = fleetv1.StatePending
	} else if state == fleetv1.StateReady && held.Reason == agentv1.ReasonDegraded && s.Attempt != nil {
		state = fleetv1.StateProgressing // a rollout waits to see whether the trouble outlasts the grace period
	}
	if s.own() && held.Serial > s.Intent.Serial {
		want = held.Stamp // it stays ahead, for the next time that the two differ
	}
	if s.placementLost() {
		want.ClaimedAt = held.ClaimedAt
	}
	if s.secretsUnstored() {
		want.SecretsSerial = held.SecretsSerial
	}
	step, assignment := Step{Entry: s.entry(state, Problem{})}, s.assign(want)
	if !sameStamp(held.Stamp, assignment.Stamp) || held.Gate != messaging.GateDigest(assignment.Gate) || held.Removing || held.Reason == agentv1.ReasonContentMissing {
		step.Assign, step.Outstanding = assignment, true
	}
	if s.lacksKeep(assignment.Keep) {
		step.Assign, step.Outstanding = assignment, true
	}
	// A confirmation alone is sent only to an agent that asks for it, since agents do not report having stored it.
	if assignment.AllowEmpty && held.Reason == agentv1.ReasonReleaseEmpty {
		step.Assign, step.Outstanding = assignment, true
		if state == fleetv1.StateFailed {
			step.Entry.State = fleetv1.StateProgressing
		}
	}
	return step
}

// leave changes nothing of what the cluster holds. A cordon still reaches it.
func (s *Situation) leave(state fleetv1.AppState, problem Problem) Step {
	step := Step{Entry: s.entry(state, problem)}
	if held := s.Held; held != nil && !held.Removing && s.mayChangeGate() {
		if assignment := s.assign(held.Stamp); held.Gate != messaging.GateDigest(assignment.Gate) {
			step.Assign, step.Outstanding = assignment, true
		}
	}
	return step
}

func (s *Situation) assign(want agentv1.Stamp) *messaging.Assignment {
	if want.CordonedAt = 0; s.Site.Cordon != nil {
		want.CordonedAt = s.Site.Generation
	}
	assignment := &messaging.Assignment{
		App: s.App, Stamp: want, Gate: agentv1.Gate{Cordon: s.Site.Cordon},
		Rollback:   s.isRollback(want),
		AllowEmpty: want.AppUID == s.Intent.UID && slices.Contains(s.Intent.AllowEmpty, want.Revision),
		Keep:       s.keepForAssignment(),
	}
	if len(s.Intent.Windows) > 0 && !s.urgent(want, assignment.Gate) {
		assignment.Gate.Windows, assignment.Gate.TimeZone = s.Intent.Windows, s.Site.TimeZone
	}
	return assignment
}

// urgent says whether a change ignores windows, as a pin and a rollback do. A
// rollback stays urgent until the agent has applied it.
func (s *Situation) urgent(want agentv1.Stamp, open agentv1.Gate) bool {
	held, rejected := s.Held, s.Intent.Rejected
	if s.Site.Pin != nil {
		return true
	}
	if !s.own() || len(rejected) == 0 || want.Revision != s.Intent.Stable {
		return false
	}
	return slices.Contains(rejected, held.Revision) ||
		held.Digest == want.Digest && held.Gate == messaging.GateDigest(open) && held.Installed != metav1.ConditionTrue
}

func verdict(held *messaging.Installation) fleetv1.AppState {
	switch {
	case held.Removing:
		return fleetv1.StatePending
	case agentv1.Failed(held.Installed, held.Reason):
		return fleetv1.StateFailed
	case held.Installed == metav1.ConditionTrue && held.Healthy == metav1.ConditionTrue && held.Progressing == metav1.ConditionFalse:
		return fleetv1.StateReady
	default:
		return fleetv1.StateProgressing
	}
}
