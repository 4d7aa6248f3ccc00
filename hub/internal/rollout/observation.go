package rollout

import (
	"time"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// Observation is what the leader knows of one App on one cluster.
type Observation struct {
	// Name is the cluster's.
	Name string
	// Stage is the index of the cluster's stage. A cluster that matches no stage has the index after the last.
	Stage     int
	Reachable bool
	// HasReported is true if the entry comes from a report to this leader, made since the cluster was last out of reach.
	HasReported   bool
	LastHeartbeat time.Time
	// Entry is never nil, and never changed.
	Entry *fleetv1.ClusterApp
	// StoredClaim is the claim in the Cluster's stored status, which may lag the entry's. It is set only if the App is being deleted.
	StoredClaim *fleetv1.Claim
	// Pin is the revision that the cluster is pinned to, if the App has that revision.
	Pin int64
}

// Selected says whether the App wants the cluster, or might.
func (o Observation) Selected() bool {
	switch o.Entry.State {
	case "", fleetv1.StateRemoving, fleetv1.StateUnclaimed:
		return false
	default:
		return !o.Leaving()
	}
}

// Leaving says whether the App has deselected the cluster, and waits for the removal guard.
func (o Observation) Leaving() bool {
	return o.Entry.State == fleetv1.StateHeld && o.Entry.HeldBy == "" && o.Entry.Reason == fleetv1.ReasonRemovalUnconfirmed
}
