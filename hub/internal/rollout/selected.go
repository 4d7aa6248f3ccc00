package rollout

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// decideSelected brings a selected cluster to the revision that it should run now.
func (in *Input) decideSelected() Decision {
	want, reported := in.wantedRevision(), in.Reported
	inputChange := in.InputChange
	in.InputChange = in.startedInputChange() // for the cases in which there is no content to send
	content, found := in.rendered(want.Revision)
	if !found { // no revision is wanted yet
		return in.noChange(fleetv1.StatePending, Problem{})
	}
	if want.RevisionDigest != "" && want.RevisionDigest != content.RevisionDigest {
		return in.noChange(fleetv1.StatePending, Problem{}) // the hub no longer has the revision that the cluster runs
	}
	want.RevisionDigest, want.Digest = content.RevisionDigest, content.Digest
	want.AppUID, want.ClusterSerial, want.ClaimedAt = in.Intent.UID, in.Cluster.Serial, max(in.Claim.Generation, in.Intent.PlacedAt)
	if content.Problem != (Problem{}) {
		return in.noChange(fleetv1.StateFailed, content.Problem)
	}

	same := reported != nil && reported.Digest == want.Digest
	in.noteSecrets(content.Secrets)
	if lost := in.lostInput(same); lost != "" {
		return in.noChangeAhead(lost)
	}
	if same || !in.ahead() {
		in.adoptSecretsSerial()
	}
	want.SecretsSerial = in.Secrets.Serial
	if same {
		in.Parts = content.Parts
		in.noteExpedited(want)
	} else {
		in.required = in.requiredStaging(want, content)
	}
	held := !same && in.hubHoldsUpgrade(want)
	switch {
	case !same && in.cannotCheck(want):
		in.InputChange = nil // it is sent nothing, so no other cluster should wait for it
	case same || !in.ahead():
		waits := held || in.refusedForWindow(want.Digest) || stagingUnderWay(in.requiredStatus().State)
		in.InputChange = in.nextInputChange(inputChange, content, waits)
	}

	switch {
	case same:
		return in.decideSameContent(want)
	case in.ahead():
		return in.noChange(fleetv1.StateHeld, Problem{fleetv1.ReasonAhead, fmt.Sprintf(
			"The cluster runs content (revision %d, serial %d) that this hub did not send, as happens when a hub is restored or an App "+
				"or Cluster is made anew, so it is left alone; to replace it, edit the App or resume its rollout",
			reported.Revision, reported.Serial)})
	case in.secretsUnstored() || in.inputChangeWaits() || in.comesWithTarget():
		return in.noChange(fleetv1.StatePending, Problem{})
	case in.cannotCheck(want):
		return in.decideCannotCheck()
	case held:
		return in.noChange(fleetv1.StatePending, heldForWindow)
	default:
		return in.decideNewContent(want, content)
	}
}

// decideNewContent sends content that is due, once the cluster has the images that the hub delivers for it.
func (in *Input) decideNewContent(want agentv1.Stamp, content Rendered) Decision {
	in.requiredNow = in.required != nil
	switch {
	case in.requiredStatus().State != agentv1.StagingStaged:
		return in.awaitStaging(want)
	case in.Refusal != nil && in.Refusal.Digest == want.Digest:
		refusal := Problem{in.Refusal.Reason, in.Refusal.Message}
		return Decision{Entry: in.entry(in.stateOfContent(content), refusal), Assign: in.assign(want)}
	default:
		return Decision{Entry: in.entry(fleetv1.StatePending, Problem{}), Assign: in.assign(want), Outstanding: true}
	}
}

// wantedRevision returns the revision that the cluster should run, with its serial. If the cluster
// is to stay on the revision that it has, the revision's digest is set too.
func (in *Input) wantedRevision() agentv1.Stamp {
	intent, reported := in.Intent, in.Reported
	stable := agentv1.Stamp{Revision: intent.Stable, Serial: intent.StableSerial}
	switch {
	case in.Cluster.Pin != nil:
		return agentv1.Stamp{Revision: in.Cluster.Pin.Revision, Serial: intent.Serial, Pinned: true}
	// The App has sent nothing since it selected this cluster, so its revisions so far may be meant for others.
	case intent.Resolving && in.Attempt == nil && (!in.hasApp() || reported.ClaimedAt < in.Claim.Generation):
		return agentv1.Stamp{}
	case in.dueForTarget() && (in.stagingState() == agentv1.StagingStaged || in.stagesInItsTurn()), in.ahead():
		return agentv1.Stamp{Revision: intent.Target, Serial: intent.Serial}
	case !in.hasApp():
		return stable
	// A cluster that missed a rollback gets it on its return, even if another rollout has begun.
	case slices.Contains(intent.Rejected, reported.Revision) && reported.Serial < intent.StableSerial:
		return stable
	// A rejected revision that the agent has stored but not yet applied is replaced.
	case slices.Contains(intent.Rejected, reported.Revision) && intent.Stable != 0 &&
		reported.Installed != metav1.ConditionTrue && agentv1.WaitsToApply(reported.Reason):
		return stable
	default:
		return agentv1.Stamp{
			Revision: reported.Revision, RevisionDigest: reported.RevisionDigest, Serial: reported.Serial, Pinned: reported.Pinned,
		}
	}
}

// dueForTarget says whether the cluster should get the target now.
func (in *Input) dueForTarget() bool { return in.dueWithoutTurn() || in.attemptStored() }

// dueWithoutTurn says whether the cluster gets the target with no attempt. While an edit is being resolved, only a rollback does.
func (in *Input) dueWithoutTurn() bool {
	intent := in.Intent
	return intent.AllAtOnce && (!intent.Resolving || in.isRollback(agentv1.Stamp{Revision: intent.Target}))
}

// ahead says whether replacing what the cluster holds could be a downgrade.
func (in *Input) ahead() bool {
	intent, reported := in.Intent, in.Reported
	switch {
	case reported == nil:
		return false
	case in.Cluster.Pin != nil:
		return in.hasApp() && in.clusterSerialAhead()
	case !in.hasApp():
		return !slices.Contains(in.Claim.Replaces, reported.AppUID) && !slices.Contains(intent.Replaces, reported.AppUID)
	case in.clusterSerialAhead():
		return true
	case reported.Serial != intent.Serial:
		return reported.Serial > intent.Serial
	default:
		return !reported.Pinned && reported.RevisionDigest != intent.TargetDigest
	}
}

// clusterSerialAhead says whether the cluster's content was rendered from labels, values or
// pins that the hub has lost, and nobody has since asked to replace it.
func (in *Input) clusterSerialAhead() bool {
	return in.Reported.ClusterSerial > in.Cluster.Serial && in.Reported.Serial >= in.Intent.Overtook
}

// decideSameContent handles a cluster that holds the wanted content, though perhaps under another stamp.
func (in *Input) decideSameContent(want agentv1.Stamp) Decision {
	reported, state := in.Reported, stateOf(in.Reported)
	if want.Revision != in.Intent.Target {
		state = fleetv1.StatePending
	} else if state == fleetv1.StateReady && reported.Reason == agentv1.ReasonDegraded && in.Attempt != nil {
		state = fleetv1.StateProgressing // a rollout waits to see whether the trouble outlasts the grace period
	}
	if in.hasApp() && reported.Serial > in.Intent.Serial {
		want = reported.Stamp // the cluster keeps its higher serial, and so is Ahead if the content differs later
	}
	if in.placementLost() {
		want.ClaimedAt = reported.ClaimedAt
	}
	if in.secretsUnstored() {
		want.SecretsSerial = reported.SecretsSerial
	}
	decision, assignment := Decision{Entry: in.entry(state, Problem{})}, in.assign(want)
	differs := !sameStamp(reported.Stamp, assignment.Stamp) || reported.Gate != messaging.GateDigest(assignment.Gate)
	if differs || in.lacksPolicy() || in.lacksKeep(assignment.Keep) || reported.Removing ||
		reported.Reason == agentv1.ReasonContentMissing {
		decision.Assign, decision.Outstanding = assignment, true
	}
	// A confirmation alone is sent only to an agent that asks for it, since agents do not report having stored it.
	if assignment.AllowEmpty && reported.Reason == agentv1.ReasonReleaseEmpty {
		decision.Assign, decision.Outstanding = assignment, true
		if state == fleetv1.StateFailed {
			decision.Entry.State = fleetv1.StateProgressing
		}
	}
	return decision
}

// noChange leaves the cluster's content as it is. A change of its gate is still sent.
func (in *Input) noChange(state fleetv1.AppState, problem Problem) Decision {
	decision := Decision{Entry: in.entry(state, problem)}
	if reported := in.Reported; reported != nil && !reported.Removing && in.mayChangeGate() {
		if assignment := in.assign(reported.Stamp); reported.Gate != messaging.GateDigest(assignment.Gate) {
			decision.Assign, decision.Outstanding = assignment, true
		}
	}
	return decision
}

func (in *Input) assign(want agentv1.Stamp) *messaging.Assignment {
	want.CordonedAt, want.CalendarsSerial = 0, in.calendarsSerial()
	if in.Cluster.Cordon != nil {
		want.CordonedAt = in.Cluster.Generation
	}
	return &messaging.Assignment{
		App: in.App, Stamp: want, Gate: in.assignedGate(want),
		Rollout:    in.policy(),
		Rollback:   in.isRollback(want),
		AllowEmpty: want.AppUID == in.Intent.UID && slices.Contains(in.Intent.AllowEmpty, want.Revision),
		Keep:       in.keepForAssignment(),
	}
}

func stateOf(reported *messaging.InstallationReport) fleetv1.AppState {
	switch {
	case reported.Removing:
		return fleetv1.StatePending
	case agentv1.Failed(reported.Installed, reported.Reason):
		return fleetv1.StateFailed
	case agentv1.ReadyStatuses(reported.Installed, reported.Healthy, reported.Progressing):
		return fleetv1.StateReady
	default:
		return fleetv1.StateProgressing
	}
}
