package dispatch

import (
	"context"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

var errConflict = messaging.Errorf(messaging.CodeIdentityConflict, "another cluster uses this one's key, so the hub heeds neither")

// brief adds to the reply to a heartbeat what the agent should change of its
// endpoint or its key. The caller holds the member's lock.
func (f *Fleet) brief(m *member, heartbeat messaging.Heartbeat, advice *messaging.HeartbeatResponse) {
	switch {
	case m.presence.Conflict:
		// Of two clones, whichever gave a new key first would shut the other out.
		advice.Report = false
	case heartbeat.Leading && !f.Held():
		// An agent that has never named its endpoint would not store another.
		if heard := m.presence.Endpoint.Digest; heard != "" {
			advice.Endpoint = f.Announce(heard)
		}
		advice.RotateKey = m.cluster.RotatingKey()
		if offer := heartbeat.Credentials.Offer; advice.RotateKey && offer.Key != "" {
			f.KeyOffered(m.cluster, offer)
		}
	}
}

// noteRevocation spares a cluster whose key has gone the wait for three missed beats.
func (f *Fleet) noteRevocation(ctx context.Context, m *member, before *fleetv1.Cluster) {
	if before.Spec.Identity.Key != "" && m.cluster.Spec.Identity.Key == "" {
		m.presence.Cut()
		f.reconsider(ctx, m)
	}
}
