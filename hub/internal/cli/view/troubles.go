package view

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// ClusterTroubles has one finding for each reason that clusters are out of reach, or their agents cannot work.
func ClusterTroubles(clusters []fleetv1.Cluster) []Finding {
	byReason := map[string]*Finding{}
	for i := range clusters {
		cluster, reason := &clusters[i], ""
		if silence := silenceOf(cluster); silence != nil {
			reason = silence.Reason
		} else if ready := meta.FindStatusCondition(cluster.Status.Conditions, fleetv1.ConditionReady); ready != nil && ready.Status != metav1.ConditionTrue {
			reason = ready.Reason
		}
		switch {
		case reason == "" || reason == fleetv1.ReasonAppsNotReady || reason == fleetv1.ReasonProgressing:
		case byReason[reason] == nil:
			byReason[reason] = new(scope{cluster: cluster.Name}.finding(cluster.Name, newCluster(cluster).State, reason, ""))
		default:
			byReason[reason].Subjects = append(byReason[reason].Subjects, cluster.Name)
		}
	}
	var findings []Finding
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		findings = append(findings, *byReason[reason])
	}
	return findings
}
