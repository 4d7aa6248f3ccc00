package dispatch

import (
	"context"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
)

// Observation is one App on one cluster.
type Observation struct {
	rollout.Observation
	// Stored is the claim that the Cluster's status holds, which may lag the entry's. It is
	// left out while the App is published as one that selects clusters.
	Stored *fleetv1.Claim
	// Pin is the revision that the cluster is pinned to, if the App has it.
	Pin int64
}

var noEntry = &fleetv1.ClusterApp{}

// Publish makes an App, as it is stored, what clusters are given. The problem
// returned is one that stops the App everywhere. Calls for one App must not overlap.
func (f *Fleet) Publish(ctx context.Context, app *fleetv1.App, revisions []fleetv1.AppRevision) (rollout.Problem, error) {
	// The target keeps parts of the App, and its caller goes on to write it.
	outline := outlineOf(app.DeepCopy(), revisions, f.Grants.Of(app.Namespace))
	for {
		last := f.target(outline.app)
		next, err := compile(ctx, outline, last, app, revisions, f.Blobs(app.Namespace))
		if err != nil {
			return rollout.Problem{}, err
		}
		if next == last {
			return next.suspension(), nil
		}
		if f.swap(last, next) {
			f.planEverywhere(ctx, outline.app)
			return next.suspension(), nil
		}
	}
}

// swap fails if the App's target has changed meanwhile.
func (f *Fleet) swap(last, next *target) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.targets[next.app] != last {
		return false
	}
	f.targets[next.app] = next
	return true
}

// Start gives clusters their turn in an App's rollout. Each is sent the target
// once its turn has been stored.
func (f *Fleet) Start(ctx context.Context, app agentv1.AppReference, clusters []string) {
	if f.Held() {
		return
	}
	f.grant(ctx, app, clusters, func(s *slot, situation *rollout.Input) {
		if entry := s.step.Entry; entry != nil && (entry.Attempt == nil || entry.Attempt.Serial != situation.Intent.Serial) {
			situation.Attempt, s.unsent = rollout.NewAttempt(*entry, situation.Intent), true
		}
	})
}

// Release lets an App be removed from clusters that it no longer selects.
func (f *Fleet) Release(ctx context.Context, app agentv1.AppReference, clusters []string) {
	f.grant(ctx, app, clusters, func(_ *slot, situation *rollout.Input) { situation.RemovalAllowed = true })
}

func (f *Fleet) grant(ctx context.Context, app agentv1.AppReference, clusters []string, grant func(*slot, *rollout.Input)) {
	for _, name := range clusters {
		if m := f.member(name); m != nil && f.replan(ctx, m, app, grant) {
			f.Nudge(name)
		}
	}
}

// Forget takes note that an App is gone. That alone removes nothing.
func (f *Fleet) Forget(ctx context.Context, app agentv1.AppReference) {
	f.mu.Lock()
	_, known := f.targets[app]
	delete(f.targets, app)
	f.mu.Unlock()
	if known {
		f.planEverywhere(ctx, app)
	}
}

// replan decides afresh about one App on one cluster, and says whether its agent should be nudged.
func (f *Fleet) replan(ctx context.Context, m *member, app agentv1.AppReference, grant func(*slot, *rollout.Input)) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	f.plan(ctx, m, app, grant)
	f.guardCluster(ctx, m)
	slot := m.slots[app]
	return m.presence.Connected && (m.withdrawn || slot != nil && slot.step.Outstanding)
}

// Observe returns an App's entry on every cluster that has one or has one stored, by cluster name.
func (f *Fleet) Observe(app agentv1.AppReference) []Observation {
	// Looking through each stored status is most of the cost, and only a removal waits for those.
	t := f.target(app)
	withStored := t == nil || t.stance != rollout.Selected
	members := f.everyMember()
	observations := make([]Observation, 0, len(members))
	for _, m := range members {
		m.mu.Lock()
		if observation, ok := m.observe(app, withStored); ok {
			observations = append(observations, observation)
		}
		m.mu.Unlock()
	}
	return observations
}

func (m *member) observe(app agentv1.AppReference, withStored bool) (Observation, bool) {
	observation := Observation{Observation: rollout.Observation{
		Name: m.name, Reachable: m.presence.Reachable(), HasReported: m.reported != "" && m.subject != nil, LastHeartbeat: m.presence.LastBeat(),
	}}
	if withStored {
		if stored := m.cluster.Status.App(app); stored != nil {
			observation.Stored = stored.Claim
		}
	}
	slot := m.slots[app]
	if slot == nil || slot.step.Entry == nil {
		observation.Entry = noEntry
		return observation, observation.Stored != nil
	}
	observation.Entry, observation.Stage = slot.step.Entry, slot.stage
	if r := slot.content.revision; r != nil && slot.step.Entry.HeldBy == fleetv1.HoldPin {
		observation.Pin = r.number
	}
	if m.subject == nil && observation.Entry.State == fleetv1.StateReady {
		observation.Entry = new(*observation.Entry)
		observation.Entry.State = fleetv1.StatePending // the verdict is about labels or values that have since changed
	}
	return observation, true
}
