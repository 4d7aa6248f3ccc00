package dispatch

import (
	"reflect"
	"slices"
	"sync"
	"time"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/expression"
	"pennant.dev/pennant/hub/internal/presence"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/messaging"
)

// member is one cluster, as the leader knows it.
type member struct {
	name string

	mu        sync.Mutex
	cluster   *fleetv1.Cluster // as last stored
	subject   *subject         // nil until its labels and values have a serial
	presence  presence.Tracker
	slots     map[agentv1.AppReference]*slot
	plannedAt time.Time

	// reported is the digest of the report that this leader holds. While it is
	// empty, what is known comes from the stored status and nothing is sent.
	reported     string
	agentVersion string
	facts        *fleetv1.Facts
	removed      []string
	tombstones   []messaging.Tombstone
	// withdrawn is true if the agent may be at work on an assignment that no longer stands.
	withdrawn bool
	// removal is the state of the cluster's guard, and uncounted is true if an entry may be waiting for that guard.
	removal   fleetv1.ClusterRemovalStatus
	uncounted bool
	// fresh is the content rendered last, until the agent pulls. It saves rendering a change twice.
	fresh rendering
}

// subject is what Apps are rendered for. Like a target, it never changes.
type subject struct {
	*expression.Cluster
	serial       int64
	pins         []fleetv1.Pin
	decommission *fleetv1.Decommission
	timeZone     string
	zoneError    error
}

// slot is one App on one cluster.
type slot struct {
	held    *messaging.Installation
	refusal *messaging.Refusal

	// placed was worked out from this target and subject.
	target  *target
	subject *subject
	placed
	listed  map[string]*bool
	content content

	step rollout.Decision
	// unsent is true from the start of a turn until the cluster is sent something.
	unsent bool
}

func newMember(cluster *fleetv1.Cluster, tracker presence.Tracker) *member {
	m := &member{
		name: cluster.Name, cluster: cluster, presence: tracker, slots: map[agentv1.AppReference]*slot{},
		agentVersion: cluster.Status.AgentVersion, facts: cluster.Status.Facts, removal: cluster.Status.Removal,
	}
	for _, entry := range cluster.Status.Apps {
		m.slots[entry.AppReference] = &slot{held: rollout.InstallationOf(entry), target: loading, step: rollout.Decision{Entry: &entry}}
	}
	return m
}

// take replaces what the cluster is known to hold.
func (m *member) take(digest string, report messaging.Report) {
	m.reported, m.agentVersion, m.removed = digest, report.AgentVersion, report.Removed
	m.tombstones = shareTombstones(report.Tombstones)
	if report.Facts.KubernetesVersion != "" && !reflect.DeepEqual(m.facts, &report.Facts) {
		m.facts = &report.Facts
		if m.subject != nil {
			m.subject = new(*m.subject)
			m.subject.Cluster = new(*m.subject.Cluster)
			m.subject.Facts = m.facts
		}
	}
	for _, slot := range m.slots {
		slot.held, slot.refusal = nil, nil
	}
	for _, installation := range report.Installations {
		m.hold(installation)
	}
	for _, refusal := range report.Refusals {
		if slot := m.slots[refusal.App]; slot != nil {
			slot.refusal = &refusal
		}
	}
}

func (m *member) hold(installation messaging.Installation) {
	shareInstallation(&installation)
	s := m.slot(installation.App)
	if installation.Digest == s.content.Digest {
		installation.Digest = s.content.Digest // one copy
	}
	s.held = &installation
}

func (m *member) slot(app agentv1.AppReference) *slot {
	if m.slots[app] == nil {
		m.slots[app] = &slot{}
	}
	return m.slots[app]
}

// apps returns the Apps whose slots pass a test, in order.
func (m *member) apps(test func(*slot) bool) []agentv1.AppReference {
	var apps []agentv1.AppReference
	for app, slot := range m.slots {
		if test(slot) {
			apps = append(apps, app)
		}
	}
	slices.SortFunc(apps, agentv1.AppReference.Compare)
	return apps
}

// desired says whether the slot is part of the cluster's desired state.
func (s *slot) desired() bool { return s.step.Assign != nil || s.step.Remove != nil }

// outstanding says whether the agent has desired state to pull.
func (m *member) outstanding() bool {
	for _, slot := range m.slots {
		if slot.step.Outstanding {
			return true
		}
	}
	return m.withdrawn
}

// occupied says whether the App counts towards the cluster's limit.
func (s *slot) occupied() bool { return s.held != nil || s.step.Assign != nil }

func (m *member) full() bool {
	if len(m.slots) < messaging.MaxApps {
		return false
	}
	occupied := 0
	for _, slot := range m.slots {
		if slot.occupied() {
			occupied++
		}
	}
	return occupied >= messaging.MaxApps
}

// assigned returns the content that goes with the slot's assignment, if it has one.
func (s *slot) assigned() (content, bool) {
	return s.content, s.step.Assign != nil && s.step.Assign.Digest == s.content.Digest
}
