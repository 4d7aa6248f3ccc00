package rollout

import (
	"cmp"
	"slices"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// markTimedOut makes the entry Failed once the rollout has counted the cluster as not ready in time.
func (in *Input) markTimedOut(entry *fleetv1.ClusterApp) {
	timedOut := slices.Contains(in.Intent.TimedOut, in.Cluster.Name)
	if !timedOut || entry.State != fleetv1.StatePending && entry.State != fleetv1.StateProgressing {
		return
	}
	entry.State = fleetv1.StateFailed
	if entry.Reason == fleetv1.ReasonTimedOut {
		return // the stored status already says so
	}
	detail := cmp.Or(entry.Message, entry.Reason, "it gave no reason")
	if !in.hasTarget() {
		detail = "it did not take the revision"
	}
	entry.Reason, entry.Message = fleetv1.ReasonTimedOut, messaging.Truncate("Not ready within the rollout's timeout: "+detail)
}

// noteTimedOut records a cluster that has failed only by passing the rollout's timeout.
func (p *stagePlanner) noteTimedOut(cluster *Observation) {
	status := p.Status
	if cluster.Entry.State != fleetv1.StateFailed && len(status.TimedOut) < maxBlockers {
		status.TimedOut = append(status.TimedOut, cluster.Name)
	}
}

// stillTimedOut drops the clusters that have since become ready, failed in another way, or been pinned or cordoned.
func stillTimedOut(timedOut []string, clusters []Observation) []string {
	var still []string
	for _, cluster := range clusters {
		if cluster.Entry.Reason == fleetv1.ReasonTimedOut && slices.Contains(timedOut, cluster.Name) {
			still = append(still, cluster.Name)
		}
	}
	return still
}
