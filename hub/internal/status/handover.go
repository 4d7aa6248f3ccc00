package status

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/dispatch"
)

// stands says whether an App's stored status is better informed than next. Until a cluster has spoken, a new
// leader knows it only by its Cluster's status, which is stored later than an App's. So an App with no rollout
// under way stays as it was summed up, for as long as the clusters that are known at first hand agree with that.
func stands(stored, next fleetv1.AppStatus, observations []dispatch.Observation) bool {
	unheard := func(o dispatch.Observation) bool { return o.Reachable && !o.HasReported }
	if !slices.ContainsFunc(observations, unheard) || !atRest(stored, next) {
		return false
	}
	known, summed := count(slices.DeleteFunc(slices.Clone(observations), unheard)).summary(), stored.Summary
	return known.Selected < summed.Selected &&
		known.Ready <= summed.Ready && known.Progressing <= summed.Progressing && known.Failed <= summed.Failed &&
		known.Held <= summed.Held && known.Unknown <= summed.Unknown
}

// atRest says whether two statuses can differ only in what clusters say of the same content.
func atRest(stored, next fleetv1.AppStatus) bool {
	stall := func(status fleetv1.AppStatus) *metav1.Condition {
		return meta.FindStatusCondition(status.Conditions, fleetv1.ConditionStalled)
	}
	return stored.Rollout != nil && !stored.Rollout.Phase.Active() &&
		stored.Summary != nil && stored.Summary.Selected == next.Summary.Selected &&
		stored.ObservedGeneration == next.ObservedGeneration &&
		equality.Semantic.DeepEqual(stall(stored), stall(next)) && equality.Semantic.DeepEqual(decisions(stored), decisions(next))
}
