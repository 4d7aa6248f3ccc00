package app

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
)

// storedIsNewer says whether an App's stored status is based on later reports than next is.
//
// Until a cluster has reported, a new leader knows it only from the Cluster's status, which is written later than
// the App's. So an App with no rollout under way keeps its status while the clusters that have reported agree with it.
func storedIsNewer(stored, next fleetv1.AppStatus, clusters []rollout.Observation) bool {
	yetToReport := func(cluster rollout.Observation) bool { return cluster.Reachable && !cluster.HasReported }
	if !slices.ContainsFunc(clusters, yetToReport) || !onlyReportsDiffer(stored, next) {
		return false
	}
	known, was := rollout.Count(slices.DeleteFunc(slices.Clone(clusters), yetToReport)).Summary(), stored.Summary
	return known.Selected < was.Selected &&
		known.Ready <= was.Ready && known.Progressing <= was.Progressing && known.Failed <= was.Failed &&
		known.Held <= was.Held && known.Unknown <= was.Unknown
}

// onlyReportsDiffer says whether two statuses can differ only in what clusters report about the same content.
func onlyReportsDiffer(stored, next fleetv1.AppStatus) bool {
	if stored.Rollout == nil || stored.Rollout.Phase.Active() || stored.Summary == nil {
		return false
	}
	return stored.Summary.Selected == next.Summary.Selected && equality.Semantic.DeepEqual(withoutReports(stored), withoutReports(next))
}

func withoutReports(status fleetv1.AppStatus) *fleetv1.AppStatus {
	kept := status.DeepCopy()
	kept.Summary, kept.Conditions = nil, nil
	if stalled := meta.FindStatusCondition(status.Conditions, fleetv1.ConditionStalled); stalled != nil {
		kept.Conditions = append(kept.Conditions, *stalled)
	}
	if kept.Rollout != nil {
		kept.Rollout.Running = nil
	}
	return kept
}
