package state

import (
	"context"
	"fmt"
	"slices"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/messaging"
)

var noEntry = &fleetv1.ClusterApp{}

// Observe returns what is known of an App on every cluster that has an entry for it.
func (s *Store) Observe(ctx context.Context, app App) rollout.Snapshot {
	ref := app.Reference()
	snapshot := rollout.Snapshot{LeaderSince: s.loadedAt}
	snapshot.InheritedEdit = s.loadedGenerations[app.UID] == app.Generation &&
		app.Status.Rollout != nil && app.Status.Rollout.Generation != app.Generation

	clusters := s.allClusters()
	snapshot.Clusters = make([]rollout.Observation, 0, len(clusters))
	for _, c := range clusters {
		s.lockDecided(ctx, c)
		observation := c.observe(ref)
		// Searching each stored status is slow, and only a deleted App needs it.
		if app.DeletionTimestamp != nil {
			if stored := c.stored.Status.App(ref); stored != nil {
				observation.StoredClaim = stored.Claim
			}
		}
		c.mu.Unlock()
		if observation.Entry != noEntry || observation.StoredClaim != nil {
			snapshot.Clusters = append(snapshot.Clusters, observation)
		}
	}

	if published := s.app(ref); published.hasInputs(inputsOf(app)) {
		snapshot.Current = true
		snapshot.Suspended = published.suspension()
		// A selector may match clusters outside the grants, which are passed over.
		// That is a problem only if the App lists clusters by name, or has no cluster left.
		if len(app.Spec.Clusters.Names) > 0 || !slices.ContainsFunc(snapshot.Clusters, rollout.Observation.Selected) {
			snapshot.NotGranted = s.refusedClusters(published)
		}
	}
	return snapshot
}

func (c *clusterState) observe(ref agentv1.AppReference) rollout.Observation {
	observation := rollout.Observation{
		Name:          c.name,
		Reachable:     c.presence.Reachable(),
		HasReported:   c.reportDigest != "" && c.inputs != nil,
		LastHeartbeat: c.presence.LastHeartbeat(),
		Entry:         noEntry,
	}
	a := c.apps[ref]
	if a == nil || a.decision.Entry == nil {
		return observation
	}
	observation.Entry, observation.Stage = a.decision.Entry, a.placement.stage
	if pin := c.inputs.pinOf(ref); pin != nil && a.placement.app.renderKey(pin.Revision, c.inputs).revision != nil {
		observation.Pin = pin.Revision
	}
	// The stored entry is about labels or values that have since changed.
	if c.inputs == nil && observation.Entry.State == fleetv1.StateReady {
		observation.Entry = new(*observation.Entry)
		observation.Entry.State = fleetv1.StatePending
	}
	return observation
}

// refusedClusters returns a problem if the App selects clusters that its namespace may not use.
func (s *Store) refusedClusters(app *compiledApp) rollout.Problem {
	if app.scope.Admin() || app.selection != rollout.Selected || app.selectors.invalid != nil {
		return rollout.Problem{}
	}
	var refused []string
	for _, c := range s.allClusters() {
		c.mu.Lock()
		inputs := c.inputs
		c.mu.Unlock()
		if inputs != nil && app.match(inputs).problem.Reason == fleetv1.ReasonNotGranted {
			refused = append(refused, c.name)
		}
	}
	if len(refused) == 0 {
		return rollout.Problem{}
	}
	return rollout.Problem{Reason: fleetv1.ReasonNotGranted, Message: fmt.Sprintf(
		"No ClusterGrant lets this App run on %s; leave them out of spec.clusters, "+
			"or have an administrator widen the grant of namespace %s", messaging.Summarize(refused), app.ref.Namespace)}
}
