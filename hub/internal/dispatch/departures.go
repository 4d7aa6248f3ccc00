package dispatch

import (
	"context"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
)

// guardCluster acts on a Cluster's confirmation, and counts the Apps that its edits take from it.
// It waits until every App on the cluster has been planned. The caller holds the member's lock.
func (f *Fleet) guardCluster(ctx context.Context, m *member) {
	request := m.cluster.Annotations[fleetv1.AnnotationConfirmRemoval]
	confirming := request != "" && request != m.removal.Confirmed
	if !confirming && !m.uncounted || m.subject == nil {
		return
	}
	var entries []*fleetv1.ClusterApp
	for _, s := range m.slots {
		if s.target == loading {
			return
		}
		if s.step.Entry != nil && s.step.Entry.Departure() != nil {
			entries = append(entries, s.step.Entry)
		}
	}
	// A confirmation may be for an edit that has no serial yet, and so has not been planned.
	if confirming && m.subject.serial == m.cluster.Status.Serial && inputsOf(m.cluster) == m.cluster.Status.Inputs {
		f.confirmDepartures(ctx, m, entries, request)
	}
	if m.uncounted {
		f.countDepartures(ctx, m)
	}
}

func (f *Fleet) confirmDepartures(ctx context.Context, m *member, entries []*fleetv1.ClusterApp, request string) {
	m.removal = fleetv1.ClusterRemovalStatus{Confirmed: request}
	f.ClusterChanged(m.name, true)
	for _, entry := range entries {
		if rollout.ClusterConfirms(m.cluster, entry) {
			f.plan(ctx, m, entry.AppReference, func(_ *slot, situation *rollout.Input) { situation.RemovalAllowed = true })
		}
	}
	f.nudgeIfOutstanding(m)
}

func (f *Fleet) countDepartures(ctx context.Context, m *member) {
	var entries, uncounted []*fleetv1.ClusterApp
	for _, s := range m.slots {
		if entry := s.step.Entry; entry != nil {
			entries = append(entries, entry)
			if rollout.Uncounted(entry) {
				uncounted = append(uncounted, entry)
			}
		}
	}
	if m.uncounted = false; len(uncounted) == 0 {
		return
	}
	var departure fleetv1.Departure
	m.removal, departure = rollout.GuardCluster(m.removal, entries, f.Clock.Now())
	for _, entry := range uncounted {
		f.plan(ctx, m, entry.AppReference, func(_ *slot, situation *rollout.Input) {
			situation.Claim = situation.Claim.DeepCopy()
			situation.Claim.Departure = &departure
		})
	}
}
