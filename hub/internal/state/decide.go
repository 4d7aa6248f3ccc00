package state

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/messaging"
)

// Whatever changes an input of a decision adds the App to the cluster's stale list, and then calls decideStale.
// Whatever reads a decision calls lockDecided. The other methods here need the cluster's lock.

// lockDecided takes a cluster's lock, and returns once none of its decisions is stale.
func (s *Store) lockDecided(ctx context.Context, c *clusterState) {
	c.mu.Lock()
	s.decideStale(ctx, c)
}

// decideStale decides the stale Apps. Rendering can be slow, so it releases the lock while it renders.
func (s *Store) decideStale(ctx context.Context, c *clusterState) {
	for len(c.stale) > 0 || c.uncounted || c.confirmsRemoval() {
		jobs := s.decideWithoutRendering(c)
		if len(jobs) == 0 {
			return
		}
		c.mu.Unlock()
		for i := range jobs {
			jobs[i].run(ctx, s.options.Secrets)
		}
		c.mu.Lock()
		for _, job := range jobs {
			job.save()
		}
	}
}

func (s *Store) decideAndNudge(ctx context.Context, c *clusterState) {
	s.decideStale(ctx, c)
	if c.presence.Connected && c.needsPull() {
		s.options.Nudge(c.name)
	}
}

// decideWithoutRendering decides the stale Apps whose content is at hand. The others stay stale, and it returns what they need.
func (s *Store) decideWithoutRendering(c *clusterState) []renderJob {
	s.bindCalendars(c)
	for {
		apps := c.stale
		c.stale = nil
		slices.SortFunc(apps, agentv1.AppReference.Compare)
		var jobs []renderJob
		for _, app := range slices.Compact(apps) {
			if needed := s.decide(c, app); len(needed) > 0 {
				jobs = append(jobs, needed...)
				c.stale = append(c.stale, app)
			}
		}
		if len(jobs) > 0 {
			return jobs
		}
		s.guardRemovals(c)
		if len(c.stale) == 0 {
			return nil
		}
	}
}

func (s *Store) markAllStale(c *clusterState) {
	c.cordonsReadAt = s.options.Clock.Now()
	c.stale = slices.AppendSeq(c.stale[:0], maps.Keys(c.apps))
	s.mu.RLock()
	defer s.mu.RUnlock()
	c.stale = slices.AppendSeq(c.stale, maps.Keys(s.apps))
}

// decide makes a new decision about one App, or returns what must be rendered first.
func (s *Store) decide(c *clusterState, ref agentv1.AppReference) []renderJob {
	app := s.app(ref)
	if app == unpublished || c.inputs == nil {
		return nil
	}
	a := c.app(ref)
	if a.placement.app != app || a.placement.inputs != c.inputs {
		a.placement = app.place(c.inputs)
	}
	in := s.input(c, ref)

	var jobs []renderJob
	contents := make([]content, 0, 2)
	for len(jobs) == 0 {
		needed := slices.DeleteFunc(rollout.NeedsRendering(in), func(number int64) bool {
			return slices.ContainsFunc(in.Rendered, func(r rollout.Rendered) bool { return r.Revision == number })
		})
		if len(needed) == 0 {
			a.keepOnly(contents)
			a.attemptUnsent = in.AttemptUnsent
			s.setDecision(c, ref, rollout.Decide(in))
			return nil
		}
		for _, number := range needed {
			key := app.renderKey(number, c.inputs)
			if key.revision == nil {
				in.Rendered = append(in.Rendered, revisionNotFound(ref, number))
			} else if content, found := a.content(key); found {
				contents = append(contents, content)
				in.Rendered = append(in.Rendered, c.checkLimits(a, app, content.Rendered))
			} else {
				jobs = append(jobs, renderJob{app: a, secretChanges: a.secretChanges, content: content})
			}
		}
	}
	return jobs
}

// input gathers all but the rendered content for a decision.
func (s *Store) input(c *clusterState, ref agentv1.AppReference) rollout.Input {
	a, now := c.apps[ref], s.options.Clock.Now()
	in := rollout.Input{
		App:            ref,
		Selection:      a.placement.selection,
		Problem:        a.placement.problem,
		FactsDecide:    a.placement.factsDecide,
		ResourceKeep:   a.placement.resourceKeep,
		Cluster:        c.inputFor(ref, now),
		Stage:          a.placement.stage,
		Stored:         c.stored.Status.App(ref),
		AttemptUnsent:  a.attemptUnsent || a.request.startInputs,
		StartInputs:    a.request.startInputs,
		RemovalAllowed: a.request.remove,
		Reported:       a.reported,
		Refusal:        a.refusal,
		Staging:        c.stagings[ref],
		Removed:        c.removed,
		Tombstones:     c.tombstones,
		HubHeld:        s.Held(),
		Now:            now,
	}
	if app := a.placement.app; app != nil {
		in.Intent = app.intent
	}
	if last := a.decision.Entry; last != nil {
		in.Claim, in.Attempt, in.Secrets = last.Claim, last.Attempt, last.Secrets
		in.InputChange, in.Parts, in.Expedited = last.InputChange, last.Parts, last.Expedited
		if a.request.start && (last.Attempt == nil || last.Attempt.Serial != in.Intent.Serial) {
			in.Attempt, in.AttemptUnsent = rollout.NewAttempt(last, in.Intent), true
		}
		if a.request.departure != nil {
			in.Claim = last.Claim.DeepCopy()
			in.Claim.Departure = a.request.departure
		}
	}
	return in
}

// setDecision replaces an App's decision, and enqueues the statuses that it changes.
func (s *Store) setDecision(c *clusterState, ref agentv1.AppReference, next rollout.Decision) {
	a := c.apps[ref]
	last, requested, appChanged := a.decision, a.request != (request{}), a.decidedFor != a.placement.app
	a.decision, a.request, a.decidedFor = next, request{}, a.placement.app
	if next.Entry == nil {
		delete(c.apps, ref)
	} else if rollout.Uncounted(next.Entry) {
		c.uncounted = true
	}
	if last.Assign != nil && next.Assign == nil && (a.reported == nil || a.reported.Stamp != last.Assign.Stamp) {
		c.withdrawn = true
	}
	if last.Stage != nil && last.Stage.Request != nil && next.Stage == nil && c.stagings[ref] == nil {
		c.withdrawn = true
	}
	if reflect.DeepEqual(last.Entry, next.Entry) {
		a.decision.Entry = last.Entry // which may share its memory with the stored Cluster
		return
	}
	u := urgencyOf(last.Entry, next.Entry, appChanged)
	s.enqueueApp(ref, u)
	switch {
	case requested:
		u = max(u, urgencyNow)
	// A claim is what makes a later removal possible, and copied Secrets are sent only once their serial is stored.
	case last.Entry == nil || next.Entry == nil || last.Entry.Claim != next.Entry.Claim || last.Entry.Secrets != next.Entry.Secrets:
		u = max(u, urgencyRoutine)
	}
	s.enqueueCluster(c, u)
}

func revisionNotFound(app agentv1.AppReference, number int64) rollout.Rendered {
	return rollout.Rendered{Revision: number, Problem: rollout.Problem{Reason: fleetv1.ReasonRevisionNotFound, Message: fmt.Sprintf(
		"The App has no revision %d; 'pennant rollout history %s -n %s' lists those it has", number, app.Name, app.Namespace)}}
}

// checkLimits adds the problems that keep a cluster from taking content, however well it renders.
func (c *clusterState) checkLimits(a *appState, app *compiledApp, rendered rollout.Rendered) rollout.Rendered {
	switch {
	case !a.countsTowardsLimit() && c.atLimit():
		rendered.Problem = rollout.Problem{Reason: fleetv1.ReasonLimitExceeded, Message: fmt.Sprintf(
			"The cluster already has the limit of %d Apps; remove one, or combine several into one chart", messaging.MaxApps)}
	case len(app.intent.Windows) > 0 && c.inputs.timeZoneError != nil:
		message := "The Cluster's spec.timeZone: " + c.inputs.timeZoneError.Error()
		rendered.Problem = rollout.Problem{Reason: fleetv1.ReasonRenderFailed, Message: message}
	}
	return rendered
}
