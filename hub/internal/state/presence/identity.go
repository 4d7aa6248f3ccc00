package presence

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

// Disconnect makes a connected cluster silent at once, as is right when its key is revoked.
func (t *Tracker) Disconnect() {
	if t.Connected {
		t.Connected, t.Conflict = false, false
		t.LastSeen = t.lastSeen.Truncate(time.Second)
		t.conflicts = conflictDetector{}
	}
}

// resumeIdentity keeps up a conflict until the new leader has had time to see it too.
func (t *Tracker) resumeIdentity(status *fleetv1.ClusterStatus, now time.Time) {
	t.Endpoint = status.Endpoint
	link := meta.FindStatusCondition(status.Conditions, fleetv1.ConditionConnected)
	if link != nil && link.Reason == fleetv1.ReasonIdentityConflict {
		t.Connected, t.Conflict, t.conflicts.conflictAt = true, true, now
	}
}

func (t *Tracker) noteIdentity(heartbeat messaging.Heartbeat, now time.Time) {
	t.Conflict = t.conflicts.note(heartbeat, t.interval, now)
	if credentials := heartbeat.Credentials; heartbeat.Leading && !t.Conflict && blob.IsDigest(credentials.Endpoint) {
		t.Endpoint = fleetv1.HeardEndpoint{Digest: credentials.Endpoint, OwnAddresses: credentials.OwnAddresses}
	}
}

// maxTerms bounds what an agent that invents processes can cost.
const maxTerms = 8

// term is the time over which one process has said, without a break, that it leads.
type term struct {
	process     string
	first, last time.Time
}

// conflictDetector notices a key that is in use in two clusters. Within one, a Lease lets
// only one process lead, however many stand by.
type conflictDetector struct {
	terms []term
	// conflictAt is when two were last seen to lead at once.
	conflictAt time.Time
}

// note takes a heartbeat, and says whether two clusters use the key.
func (d *conflictDetector) note(heartbeat messaging.Heartbeat, interval time.Duration, now time.Time) bool {
	silence := messaging.MaxMissedHeartbeats * interval
	own := term{process: heartbeat.Process, first: now, last: now}
	d.terms = slices.DeleteFunc(d.terms, func(t term) bool {
		over := now.Sub(t.last) > silence
		if t.process == own.process && !over {
			own.first = t.first
		}
		return over || t.process == own.process
	})
	if heartbeat.Leading {
		// At a handover, the old leader's last heartbeat may arrive just after the new one's first.
		if slices.ContainsFunc(d.terms, func(t term) bool { return min(t.last.Sub(t.first), t.last.Sub(own.first)) > interval/2 }) {
			d.conflictAt = now
		}
		d.terms = append(d.terms[max(0, len(d.terms)+1-maxTerms):], own)
	}
	return now.Sub(d.conflictAt) <= silence
}
