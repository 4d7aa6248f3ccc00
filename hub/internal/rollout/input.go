package rollout

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// Selection is how an App stands towards one cluster.
type Selection int

const (
	// Absent means that the hub has no such App.
	Absent Selection = iota
	// Suspended means that the App cannot be acted on anywhere.
	Suspended
	// SelectorFailed means that the App's selector fails on this cluster.
	SelectorFailed
	// Selected means that the App wants this cluster.
	Selected
	// Deselected means that the App does not want this cluster.
	Deselected
	// Deleted means that the App is being deleted, on purpose.
	Deleted
)

// Problem is a reason, and a message that says what to do.
type Problem struct {
	Reason  string
	Message string
}

// Intent is what an App asks of all its clusters.
type Intent struct {
	UID        types.UID
	Generation int64
	// Selector is the digest of spec.clusters.
	Selector string

	Target, Serial       int64
	Stable, StableSerial int64
	Overtook, Forced     int64
	// PlacedAt is the generation at which the selector or the windows last changed.
	PlacedAt     int64
	TargetDigest string
	Rejected     []int64
	Replaces     []types.UID
	TimedOut     []string
	// RolledBack is true if the target is an earlier revision that was put back.
	RolledBack bool
	// AllowEmpty lists the revisions that may leave a release with no objects.
	AllowEmpty []int64

	// AllAtOnce means that every cluster gets the target now, and ByTurns that each
	// gets it on its turn. With neither, no more clusters get it.
	AllAtOnce, InStages bool
	Windows             []agentv1.Window
	// Resolving is true while the hub fetches the source of an edit. A cluster that lacks the App waits for that edit's content.
	Resolving bool

	Keep, DeleteData bool
}

// IntentOf reads an App as it is stored. digests are those of its revisions, by number.
func IntentOf(app *fleetv1.App, digests map[int64]string) Intent {
	intent := Intent{Keep: Keeps(app), DeleteData: app.Spec.Removal != nil && app.Spec.Removal.DeleteData}
	intent.UID, intent.Generation = app.Lineage()
	intent.Selector = app.Spec.Clusters.Digest()
	intent.AllowEmpty = app.Status.Removal.AllowEmpty
	intent.Resolving = Resolving(app)
	staged := app.Spec.Rollout != nil
	if staged {
		intent.Windows = app.Spec.Rollout.Windows
	}
	if status := app.Status.Rollout; status != nil {
		intent.Target, intent.Serial, intent.TargetDigest = status.Target, status.Serial, digests[status.Target]
		intent.Stable, intent.StableSerial = status.Stable, status.StableSerial
		intent.Rejected, intent.Replaces, intent.Overtook = status.Rejected, status.Replaces, status.Overtook
		intent.Forced, intent.PlacedAt = status.Forced, status.Placement.Generation
		intent.AllAtOnce = status.Target == status.Stable || status.Phase.Active() && !staged && !Paused(app) && !intent.Resolving
		intent.TimedOut = status.TimedOut
		intent.RolledBack = status.Phase == fleetv1.PhaseRolledBack
		intent.InStages = status.Phase.Active() && staged
	}
	return intent
}

// Cluster is what a Cluster says about one App.
type Cluster struct {
	Name string
	// UID and Generation are the Cluster's lineage.
	UID        types.UID
	Generation int64
	Serial     int64
	Pin        *fleetv1.Pin
	TimeZone   string
	// Cordon is set only while it is in force.
	Cordon       *agentv1.Cordon
	Decommission *fleetv1.Decommission
	// RemoveUnclaimed is true if someone has asked to remove what the cluster holds, unclaimed.
	RemoveUnclaimed bool

	// Enrolled is false of a cluster that no agent can speak for.
	Enrolled  bool
	Reachable bool
	// HasReported is true once this leader has had a report from the cluster.
	HasReported bool
}

// Rendered identifies one revision's content for one cluster, or says why there is none.
type Rendered struct {
	RevisionDigest string
	Digest         string
	// Secrets is the SecretsDigest of the content.
	Secrets string
	Problem Problem
}

// Input is all that is known of one App on one cluster.
type Input struct {
	App       agentv1.AppReference
	Selection Selection
	// Problem says why the stance is Suspended or Undecided.
	Problem Problem
	// FactsDecide is true if the stance is Deselected, and other facts could make it Selected.
	FactsDecide bool
	Intent      Intent
	Cluster     Cluster
	Render      func(revision int64) Rendered
	// ResourceKeep has the keep field of each resource that an operator App now lists for the cluster, by key.
	ResourceKeep map[string]*bool

	// Claim and Attempt are carried forward from the last step.
	Claim   *fleetv1.Claim
	Attempt *fleetv1.Attempt
	// Secrets is carried forward too, and StoredSecrets is what the Cluster's status has.
	Secrets, StoredSecrets fleetv1.CopiedSecrets
	// AttemptStored is true once the attempt has been stored, and Unsent while this
	// leader knows that the cluster has been sent nothing for it.
	AttemptStored, AttemptUnsent bool
	// TimedOut is true if the rollout's status lists the cluster as not ready in time.
	TimedOut bool
	// RemovalAllowed is the guard's leave to remove the App from a deselected cluster.
	RemovalAllowed bool

	// Reported and Refusal are from the cluster's last report.
	Reported *messaging.Installation
	Refusal  *messaging.Refusal
	// Removed holds the IDs of the removals that the report confirms.
	Removed    []string
	Tombstones []messaging.Tombstone

	// HubHeld is true while a restored hub sends nothing.
	HubHeld bool

	Now time.Time
}

// hasApp says whether the cluster holds content of this very App.
func (in *Input) hasApp() bool { return in.Reported != nil && in.Reported.AppUID == in.Intent.UID }

// hasTarget says whether the cluster holds the rollout's target.
func (in *Input) hasTarget() bool {
	return in.hasApp() && in.Reported.Serial == in.Intent.Serial && !in.Reported.Pinned
}

// Decision is what to do about one App on one cluster. The zero Step is to do nothing.
type Decision struct {
	// Entry goes in the Cluster's status.
	Entry *fleetv1.ClusterApp
	// Assign or Remove goes in the cluster's desired state.
	Assign *messaging.Assignment
	Remove *messaging.Removal
	// Outstanding is true until the agent has taken that in.
	Outstanding bool
}
