package state

import (
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
)

// guardRemovals applies the limit on how many Apps an edit of a Cluster may take from it.
// It waits until every App on the cluster has been decided, and may make some stale again.
func (s *Store) guardRemovals(c *clusterState) {
	if !c.confirmsRemoval() && !c.uncounted || !c.allPublished() {
		return
	}
	// A confirmation may be for an edit that has no serial yet, and so has not taken effect.
	if c.confirmsRemoval() && c.serialStored() && c.inputs.serial == c.stored.Status.Serial {
		s.confirmRemovals(c)
	}
	if c.uncounted && len(c.stale) == 0 {
		s.countRemovals(c)
	}
}

// confirmsRemoval says whether the Cluster has a confirmation that the hub has yet to act on.
func (c *clusterState) confirmsRemoval() bool {
	confirmation := c.stored.Annotations[fleetv1.AnnotationConfirmRemoval]
	return confirmation != "" && confirmation != c.removalGuard.Confirmed
}

func (s *Store) confirmRemovals(c *clusterState) {
	c.removalGuard = fleetv1.ClusterRemovalStatus{Confirmed: c.stored.Annotations[fleetv1.AnnotationConfirmRemoval]}
	s.enqueueCluster(c, urgencyNow)
	for ref, a := range c.apps {
		if a.decision.Entry != nil && rollout.ClusterConfirms(c.stored, a.decision.Entry) {
			a.request.remove = true
			c.stale = append(c.stale, ref)
		}
	}
}

func (s *Store) countRemovals(c *clusterState) {
	c.uncounted = false
	var entries []*fleetv1.ClusterApp
	for ref, a := range c.apps {
		if entry := a.decision.Entry; entry != nil {
			entries = append(entries, entry)
			if rollout.Uncounted(entry) {
				c.stale = append(c.stale, ref)
			}
		}
	}
	if len(c.stale) == 0 {
		return
	}
	var departure fleetv1.Departure
	c.removalGuard, departure = rollout.GuardCluster(c.removalGuard, entries, s.options.Clock.Now())
	for _, ref := range c.stale {
		c.apps[ref].request.departure = &departure
	}
}
