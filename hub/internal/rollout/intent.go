package rollout

import (
	"k8s.io/apimachinery/pkg/types"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// Intent is what an App asks of all its clusters. Fields without a comment are those of its status.rollout.
type Intent struct {
	// UID and Generation are the App's lineage.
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

	// AllAtOnce means that clusters get the target without taking turns. InStages means that
	// a cluster gets it once it has an attempt. With neither, no more clusters get it.
	AllAtOnce, InStages bool
	// HasRollout is true if the App has spec.rollout. Inputs then has the serial of its input changes, and whether there is a batch.
	HasRollout bool
	Inputs     InputBatch
	// Windows are those of spec.rollout.
	Windows []agentv1.Window
	// Expedited identifies the request to expedite the target, if there is one.
	Expedited string
	// Policies are what spec.rollout asks of the agents, by stage.
	Policies []agentv1.RolloutPolicy
	// Images says whether clusters stage the target, and which may now.
	Images ImagesIntent
	// Resolving is true while the hub fetches the source of an edit. Clusters that lack the target wait for that edit's content.
	Resolving bool

	// Keep and DeleteData come from spec.removal.
	Keep, DeleteData bool
}

// IntentOf reads an App as it is stored. digests are those of its revisions, by number.
func IntentOf(app *fleetv1.App, digests map[int64]string) Intent {
	intent := Intent{Keep: Keeps(app), DeleteData: app.Spec.Removal != nil && app.Spec.Removal.DeleteData}
	intent.UID, intent.Generation = app.Lineage()
	intent.Selector = app.Spec.Clusters.Digest()
	intent.AllowEmpty = app.Status.Removal.AllowEmpty
	intent.Resolving, intent.Images, intent.Expedited = Resolving(app), imagesIntentOf(app), app.Expedited()
	staged := app.Spec.Rollout != nil
	intent.HasRollout = staged
	if staged {
		intent.Windows, intent.Policies = app.Spec.Rollout.Windows, policiesOf(app.Spec.Rollout)
	}
	if status := app.Status.Rollout; status != nil {
		intent.Target, intent.Serial, intent.TargetDigest = status.Target, status.Serial, digests[status.Target]
		intent.Stable, intent.StableSerial = status.Stable, status.StableSerial
		intent.Rejected, intent.Replaces, intent.Overtook = status.Rejected, status.Replaces, status.Overtook
		intent.Forced, intent.PlacedAt = status.Forced, status.Placement.Generation
		intent.AllAtOnce = status.Target == status.Stable || status.Phase.Active() && !staged && !Paused(app)
		intent.TimedOut, intent.Inputs = status.TimedOut, batchOf(status.Inputs)
		intent.RolledBack = status.Phase == fleetv1.PhaseRolledBack
		intent.InStages = status.Phase.Active() && staged
	}
	return intent
}
