package presence

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// Leadership is the time for which one process led, as the hub's Lease records it. It is zero if that is not known.
type Leadership struct{ Since, Until time.Time }

// statusLag allows for the time that a leader takes to store what it has noticed, even of a whole fleet at once.
func statusLag(fleetSize int) time.Duration { return 5*time.Second + 3*Spread(fleetSize) }

// Inherit dates the last heartbeat of a cluster that the previous leader left as connected, in case this leader never hears it.
// Heartbeats are not stored, so the date is the latest time by which the cluster must have been heard or been called silent.
func (t *Tracker) Inherit(status *fleetv1.ClusterStatus, previous Leadership, fleetSize int) {
	link := meta.FindStatusCondition(status.Conditions, fleetv1.ConditionConnected)
	if link == nil {
		return
	}
	lag := statusLag(fleetSize)
	t.lastSeen = link.LastTransitionTime.Add(-lag)
	// A leader that did not last long enough to call a cluster silent proves nothing about it.
	if since := previous.Until.Add(-messaging.MaxMissedHeartbeats*t.interval - lag); since.After(previous.Since) &&
		since.After(t.lastSeen) {
		t.lastSeen = since
	}
}
