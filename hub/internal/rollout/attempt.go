package rollout

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// attemptIsCurrent says whether the attempt still stands. A cluster that is set aside, or
// that went silent before it was sent anything, gives its turn back.
func (in *Input) attemptIsCurrent() bool {
	switch {
	case in.Attempt == nil || !in.Intent.InStages || in.Attempt.Serial != in.Intent.Serial || in.heldBy() != "":
		return false
	case in.hasTarget():
		return true
	// It gave up its slot for want of a Secret, so once that is there it must queue for another.
	case in.Attempt.Waiting:
		return in.Cluster.Reachable && in.lacksSecret()
	default:
		return in.Cluster.Reachable || !in.AttemptUnsent
	}
}

func (in *Input) lacksSecret() bool {
	return in.Render(in.Intent.Target).Problem.Reason == fleetv1.ReasonSecretNotFound
}

// supersededAttempt returns the attempt of an earlier rollout, if that found the
// cluster well and left it on a revision that never became stable. See Begin.
func (in *Input) supersededAttempt() *fleetv1.Attempt {
	if in.Attempt != nil && in.Intent.InStages && in.Attempt.Serial < in.Intent.Serial && !in.Attempt.WasFailing &&
		in.hasApp() && !in.Reported.Pinned && in.Reported.Serial > in.Intent.StableSerial {
		return &fleetv1.Attempt{Serial: in.Attempt.Serial}
	}
	return nil
}

// keepAttempt keeps the turn of a cluster that may hold the target, while the App
// cannot act on it. Otherwise a typo would excuse whatever the target did there.
func (in *Input) keepAttempt(decision Decision) Decision {
	if (in.hasTarget() || !in.Cluster.Reachable) && in.attemptIsCurrent() {
		attempt := *in.Attempt
		attempt.Since, decision.Entry.Attempt = nil, &attempt
	}
	return decision
}

// updateAttempt notes in the attempt what the cluster has made of its turn.
func (in *Input) updateAttempt(entry *fleetv1.ClusterApp) *fleetv1.Attempt {
	if in.Attempt == nil || entry.State == fleetv1.StateHeld {
		return nil
	}
	attempt := *in.Attempt
	waiting := in.AttemptStored && in.lacksSecret() || in.hasTarget() && entry.State != fleetv1.StatePending && waitsToApply(entry.Reason)
	switch {
	case !in.Cluster.Reachable || !in.AttemptStored:
		attempt.Since = nil
	case attempt.Since == nil || attempt.Waiting != waiting:
		attempt.Since = new(metav1.NewTime(in.Now.Truncate(time.Second)))
	}
	attempt.Waiting = waiting
	if in.hasTarget() && entry.State == fleetv1.StateReady {
		attempt.Succeeded = true
	}
	return &attempt
}

// waitsToApply says whether a reason means that the agent has stored content, and not yet applied it.
func waitsToApply(reason string) bool {
	switch reason {
	case agentv1.ReasonWaitingForWindow, agentv1.ReasonCordoned, agentv1.ReasonReleaseEmpty,
		agentv1.ReasonDependencyNotReady, agentv1.ReasonDependencyNotSelected, agentv1.ReasonDependencyCycle:
		return true
	default:
		return false
	}
}
