package rollout

import (
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// A site that gets its images from the hub has no registry to fall back on. So it stages all such content before it stores it: a first
// install, a pin, a rollback and an input change too.
//
// A cluster has one Staging for an App. Content that the cluster should have now takes it over from a target whose turn has not come.
// If that content cannot be staged, the cluster still gets its turn, and stages the target during it.

// requiredStaging returns what the cluster must stage before it is given some content that it lacks, or nil.
// An agent that cannot stage refuses content whose images the hub delivers, and so says that it is too old.
func (in *Input) requiredStaging(want agentv1.Stamp, content Rendered) *agentv1.StagingRequest {
	sameImages := in.Reported != nil && in.Reported.OnlySecretsDiffer(want) && in.Parts.WithoutSecrets == content.Parts.WithoutSecrets
	switch {
	case content.HubImages && in.Cluster.Features.Has(fleetv1.FeatureStaging) && !in.HubHeld && !sameImages:
		return &agentv1.StagingRequest{Revision: content.Revision, Digest: content.Digest, Rollback: in.isRollback(want)}
	case in.stagesInItsTurn() && want.Revision == in.Intent.Target:
		return in.stagingRequest()
	default:
		return nil
	}
}

func (in *Input) stagesInItsTurn() bool { return in.Attempt != nil && in.Attempt.Unstaged }

// requiredStatus is Staged if no staging is required.
func (in *Input) requiredStatus() agentv1.StagingStatus {
	if in.required == nil {
		return agentv1.StagingStatus{State: agentv1.StagingStaged}
	}
	return in.stagingOf(in.required, in.Reported == nil || !in.cordoned())
}

// comesWithTarget says whether an input change that needs staging is left out, because the cluster is about to get it with the target.
// An App with no rollout has no turns, so the target could never take the Staging back from a change that fails.
func (in *Input) comesWithTarget() bool {
	return in.required != nil && in.dueWithoutTurn() && in.required.Revision != in.Intent.Target && in.stagingRequest() != nil
}

// awaitStaging sends no new content, unless it is a rollback. The agent then waits in place of the hub, which saves round trips.
func (in *Input) awaitStaging(want agentv1.Stamp) Decision {
	status, state := in.requiredStatus(), fleetv1.StatePending
	if status.State == agentv1.StagingFailed {
		state = fleetv1.StateFailed
	}
	if in.required.Rollback && status.State != agentv1.StagingWaiting {
		return Decision{Entry: in.entry(state, stagingProblem(status)), Assign: in.assign(want)}
	}
	return in.noChange(state, stagingProblem(status))
}
