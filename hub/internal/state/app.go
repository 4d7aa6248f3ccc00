package state

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/grant"
	"pennant.dev/pennant/hub/internal/rollout"
)

// Calls that change one App must not overlap. Its controller's work queue sees to that.

// batchSize is how many clusters one goroutine decides for.
const batchSize = 128

// App is an App as it is stored, with what it refers to.
type App struct {
	*fleetv1.App
	Revisions []fleetv1.AppRevision
	// Scope is what the App's namespace may do.
	Scope *grant.Scope
}

// Publish makes an App, as it is stored, what clusters are given. It then starts and removes what the plan asks for.
// The plan's status must have been stored.
func (s *Store) Publish(ctx context.Context, app App, plan rollout.AppPlan) error {
	ref := app.Reference()
	last := s.app(ref)
	next, err := compile(ctx, app, last, s.options.Blobs(app.Namespace))
	if err != nil {
		return err
	}
	if next != last {
		// The App has new entries, so it is planned again. That can wait if all there is to store is that an edit is on its way.
		sending := s.setApp(ctx, ref, next)
		if sending && app.Spec.Rollout == nil && app.Status.ObservedGeneration != app.Generation {
			s.enqueueApp(ref, urgencyTransient)
		} else {
			s.enqueueApp(ref, urgencyNow)
		}
	}
	if !s.Held() {
		s.request(ctx, ref, plan.Start, request{start: true})
		s.request(ctx, ref, plan.StartInputs, request{startInputs: true})
	}
	s.request(ctx, ref, plan.Remove, request{remove: true})
	return nil
}

// SetScope applies a namespace's grants to an App as it was last published.
func (s *Store) SetScope(ctx context.Context, ref agentv1.AppReference, scope *grant.Scope) {
	if last := s.app(ref); last != nil && last != unpublished && last.scope != scope {
		next := *last
		next.scope = scope
		s.setApp(ctx, ref, &next)
	}
}

// DeleteApp forgets an App. That removes it from no cluster.
func (s *Store) DeleteApp(ctx context.Context, ref agentv1.AppReference) {
	if s.app(ref) != nil {
		s.setApp(ctx, ref, nil)
	}
}

// setApp replaces an App, decides it on every cluster, and nudges the agents that have something to pull.
// It says whether it nudged any.
func (s *Store) setApp(ctx context.Context, ref agentv1.AppReference, app *compiledApp) bool {
	s.mu.Lock()
	if app == nil {
		delete(s.apps, ref)
	} else {
		s.apps[ref] = app
	}
	s.mu.Unlock()

	var (
		mu      sync.Mutex
		toNudge []string
		workers errgroup.Group
	)
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for batch := range slices.Chunk(s.allClusters(), batchSize) {
		workers.Go(func() error {
			for _, c := range batch {
				if s.decideOnCluster(ctx, c, ref, request{}) {
					mu.Lock()
					toNudge = append(toNudge, c.name)
					mu.Unlock()
				}
			}
			return nil
		})
	}
	_ = workers.Wait() // none returns an error
	s.fanout.begin(s.options.Clock.Now(), len(toNudge))
	for _, name := range toNudge {
		s.options.Nudge(name)
	}
	return len(toNudge) > 0
}

func (s *Store) request(ctx context.Context, ref agentv1.AppReference, clusters []string, r request) {
	for _, name := range clusters {
		if c := s.cluster(name); c != nil && s.decideOnCluster(ctx, c, ref, r) {
			s.options.Nudge(name)
		}
	}
}

// decideOnCluster decides one App on one cluster, and says whether the agent should be nudged.
func (s *Store) decideOnCluster(ctx context.Context, c *clusterState, ref agentv1.AppReference, r request) bool {
	s.lockDecided(ctx, c)
	defer c.mu.Unlock()
	if a := c.apps[ref]; a != nil && c.inputs != nil {
		a.request = r
	}
	c.stale = append(c.stale, ref)
	s.decideStale(ctx, c)
	a := c.apps[ref]
	return c.presence.Connected && (c.withdrawn || a != nil && a.decision.Outstanding)
}
