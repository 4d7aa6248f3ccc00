package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/messaging"
)

// planAll decides afresh about every App on a cluster. The caller holds its lock.
func (f *Fleet) planAll(ctx context.Context, m *member) {
	f.mu.RLock()
	apps := slices.AppendSeq(slices.Collect(maps.Keys(m.slots)), maps.Keys(f.targets))
	f.mu.RUnlock()
	slices.SortFunc(apps, agentv1.AppReference.Compare)
	m.plannedAt = f.Clock.Now()
	for _, app := range slices.Compact(apps) {
		f.plan(ctx, m, app, nil)
	}
	f.guardCluster(ctx, m)
}

// plan decides afresh about one App on one cluster. grant, if given, adds to the
// situation what the App's rollout has just allowed. The caller holds the member's lock.
func (f *Fleet) plan(ctx context.Context, m *member, app agentv1.AppReference, grant func(*slot, *rollout.Input)) {
	t := f.target(app)
	if t == loading || m.subject == nil {
		return
	}
	s, now := m.slot(app), f.Clock.Now()
	situation := rollout.Input{App: app, Cluster: m.site(app, now), Reported: s.held, Refusal: s.refusal, Removed: m.removed, Now: now}
	situation.Tombstones, situation.HubHeld = m.tombstones, f.Held()
	if t != nil {
		if s.target != t || s.subject != m.subject {
			s.placed, s.listed = t.place(m.subject), t.resources.Keep(m.subject.Cluster)
		}
		situation.Selection, situation.Problem, situation.Intent = s.stance, s.problem, t.intent
		situation.ResourceKeep, situation.FactsDecide = s.listed, s.factsDecide
		situation.TimedOut = slices.Contains(t.intent.TimedOut, m.name)
		situation.Render = func(revision int64) rollout.Rendered { return f.render(ctx, m, s, revision) }
	}
	s.target, s.subject = t, m.subject

	before, offered := s.step.Entry, s.step.Assign
	if before != nil {
		situation.Claim, situation.Attempt, situation.Secrets = before.Claim, before.Attempt, before.Secrets
	}
	if situation.Secrets.Serial > 0 {
		situation.StoredSecrets = cmp.Or(m.cluster.Status.App(app), noEntry).Secrets
	}
	if grant != nil {
		grant(s, &situation)
	}
	if attempt, stored := situation.Attempt, m.cluster.Status.App(app); attempt != nil {
		situation.AttemptStored, situation.AttemptUnsent = stored != nil && stored.Attempt != nil && stored.Attempt.Serial == attempt.Serial, s.unsent
	}

	if s.step = rollout.Decide(situation); s.step.Entry == nil {
		delete(m.slots, app)
	} else if rollout.Uncounted(s.step.Entry) {
		m.uncounted = true
	}
	if offered != nil && s.step.Assign == nil && (s.held == nil || s.held.Stamp != offered.Stamp) {
		m.withdrawn = true
	}
	if reflect.DeepEqual(before, s.step.Entry) {
		s.step.Entry = before // which the stored Cluster may share
	} else {
		f.ClusterChanged(m.name, grant != nil || s.step.Entry != nil && s.step.Entry.State == fleetv1.StateFailed)
		f.AppChanged(app)
	}
}

// render identifies a revision's content for a slot, from memory if nothing has changed.
func (f *Fleet) render(ctx context.Context, m *member, s *slot, number int64) rollout.Rendered {
	t := s.target
	wanted := recipe{namespace: t.app.Namespace, scope: t.scope, revision: t.revisions[number], subject: m.subject}
	if wanted.revision == nil {
		return rollout.Rendered{Problem: rollout.Problem{Reason: fleetv1.ReasonRevisionNotFound, Message: fmt.Sprintf(
			"The App has no revision %d; 'pennant rollout history %s -n %s' lists those it has", number, t.app.Name, t.app.Namespace)}}
	}
	if s.content.recipe != wanted {
		var fresh rendering
		s.content, fresh = wanted.identify(ctx, f.Cache)
		if m.presence.Connected && len(fresh.encoded) <= maxFresh && (s.held == nil || s.held.Digest != fresh.digest) {
			m.fresh = fresh
		}
	}
	rendered := s.content.Rendered
	switch {
	case !s.occupied() && m.full():
		rendered.Problem = rollout.Problem{Reason: fleetv1.ReasonLimitExceeded, Message: fmt.Sprintf(
			"The cluster already has the limit of %d Apps; remove one, or combine several into one chart", messaging.MaxApps)}
	case len(t.intent.Windows) > 0 && m.subject.zoneError != nil:
		rendered.Problem = rollout.Problem{Reason: fleetv1.ReasonRenderFailed, Message: "The Cluster's spec.timeZone: " + m.subject.zoneError.Error()}
	}
	return rendered
}

// site returns what the Cluster says about one App.
func (m *member) site(app agentv1.AppReference, now time.Time) rollout.Cluster {
	spec := &m.cluster.Spec
	site := rollout.Cluster{
		Name: m.name, Serial: m.subject.serial, TimeZone: m.subject.timeZone, Decommission: m.subject.decommission,
		Enrolled: spec.Identity.Key != "" || spec.Identity.Revoked(), Reachable: m.presence.Reachable(), HasReported: m.reported != "",
	}
	site.UID, site.Generation = m.cluster.Lineage()
	for i, pin := range m.subject.pins {
		if string(pin.App) == app.String() {
			site.Pin = &m.subject.pins[i]
		}
	}
	for i, cordon := range spec.Cordons {
		// Of several, the one that lasts longest is the one that the agent must know.
		if (cordon.App == "" || string(cordon.App) == app.String()) && cordon.InForce(now) &&
			(site.Cordon == nil || site.Cordon.Until != nil && cordon.InForce(site.Cordon.Until.Time)) {
			site.Cordon = &spec.Cordons[i].Cordon
		}
	}
	if evictions, held := m.cluster.Annotations[fleetv1.AnnotationRemoveUnclaimed], m.slots[app].held; evictions != "" && held != nil {
		site.RemoveUnclaimed = slices.Contains(strings.Split(evictions, ","), fleetv1.UnclaimedRemoval(app, held.Stamp))
	}
	return site
}

// cordonEnded says whether a cordon has run out since every App was last planned.
func (m *member) cordonEnded(now time.Time) bool {
	return slices.ContainsFunc(m.cluster.Spec.Cordons, func(c fleetv1.Cordon) bool { return c.InForce(m.plannedAt) && !c.InForce(now) })
}
