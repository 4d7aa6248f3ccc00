package dispatch

import (
	"context"
	"encoding/json"
	"slices"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/expression"
	"pennant.dev/pennant/hub/internal/presence"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/messaging/blob"
	"pennant.dev/pennant/messaging/window"
)

// ClusterView is what a Cluster's status should say.
type ClusterView struct {
	Presence     presence.State
	AgentVersion string
	Facts        *fleetv1.Facts
	Serial       int64
	Inputs       string
	Removal      fleetv1.ClusterRemovalStatus
	Apps         []fleetv1.ClusterApp
	// Planned is true if every entry has taken this Cluster into account.
	Planned bool
	// HubHeld is true if the hub is held, and the entries say what it would change given the agent's latest report.
	HubHeld bool
}

// Sync takes in a Cluster as it is stored, and returns what its status should
// say. New labels, values or pins take effect only once that status has been stored and
// synced in turn, so that no agent ever holds a serial that the hub could forget.
func (f *Fleet) Sync(ctx context.Context, cluster *fleetv1.Cluster) ClusterView {
	m := f.member(cluster.Name)
	if m == nil || m.cluster.UID != cluster.UID {
		f.Drop(cluster.Name)
		m = f.resume(cluster, f.Size())
		f.mu.Lock()
		f.members[cluster.Name], f.roster = m, nil
		f.mu.Unlock()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.cluster
	m.cluster = cluster
	f.noteRevocation(ctx, m, before)

	view := ClusterView{Serial: cluster.Status.Serial, Inputs: inputsOf(cluster)}
	switch {
	case view.Inputs != cluster.Status.Inputs:
		view.Serial = m.nextSerial()
	case m.subject == nil || m.subject.serial != view.Serial:
		m.subject = subjectOf(cluster, m.facts)
		f.reconsider(ctx, m)
		f.nudgeIfOutstanding(m)
	case cluster.ResourceVersion != before.ResourceVersion:
		f.planAll(ctx, m)
		f.nudgeIfOutstanding(m)
	}
	// An App that is being deleted waits for what is stored here.
	for _, entry := range before.Status.Apps {
		if t := f.target(entry.AppReference); t != nil && t.stance == rollout.Deleted {
			f.AppChanged(entry.AppReference)
		}
	}

	view.Presence, view.AgentVersion, view.Facts = m.presence.State, m.agentVersion, m.facts
	view.Removal = m.removal
	view.Planned = m.subject != nil && len(m.apps(func(s *slot) bool { return s.target == loading })) == 0
	view.HubHeld = f.Held() && view.Planned && m.reported != ""
	m.shareEntries()
	apps := m.apps(func(s *slot) bool { return s.step.Entry != nil })
	view.Apps = slices.Grow(view.Apps, len(apps))
	for _, app := range apps {
		view.Apps = append(view.Apps, *m.slots[app].step.Entry)
	}
	return view
}

// Synced says whether Sync has taken in this very version of a Cluster.
func (f *Fleet) Synced(cluster *fleetv1.Cluster) bool {
	m := f.member(cluster.Name)
	if m == nil {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.cluster.ResourceVersion == cluster.ResourceVersion
}

// Drop forgets a Cluster that has been deleted.
func (f *Fleet) Drop(name string) {
	f.mu.Lock()
	m := f.members[name]
	delete(f.members, name)
	f.roster = nil
	f.mu.Unlock()
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	f.appsChanged(m)
}

// nextSerial overtakes any serial that the cluster holds: an edit is meant to reach it.
func (m *member) nextSerial() int64 {
	own := m.cluster.Status.Serial
	highest := own
	for _, slot := range m.slots {
		if slot.held != nil && rollout.SerialInRange(slot.held.ClusterSerial, own) {
			highest = max(highest, slot.held.ClusterSerial)
		}
	}
	return highest + 1
}

// inputsOf digests all that a subject is made from.
func inputsOf(cluster *fleetv1.Cluster) string {
	// It was all decoded from JSON, so it encodes.
	inputs, _ := json.Marshal(struct {
		Labels       map[string]string     `json:"labels,omitempty"`
		Values       map[string]any        `json:"values,omitempty"`
		Pins         []fleetv1.Pin         `json:"pins,omitempty"`
		TimeZone     string                `json:"timeZone,omitempty"`
		Decommission *fleetv1.Decommission `json:"decommission,omitempty"`
	}{cluster.Labels, expression.Of(cluster, nil).Values, cluster.Spec.Pins, cluster.Spec.TimeZone, cluster.Spec.Decommission})
	return blob.Digest(inputs)
}

func subjectOf(cluster *fleetv1.Cluster, facts *fleetv1.Facts) *subject {
	spec := &cluster.Spec
	s := &subject{
		Cluster: expression.Of(cluster, facts), serial: cluster.Status.Serial,
		pins: spec.Pins, decommission: spec.Decommission, timeZone: spec.TimeZone,
	}
	_, s.zoneError = window.Zone(spec.TimeZone)
	return s
}

func (f *Fleet) nudgeIfOutstanding(m *member) {
	if m.presence.Connected && m.outstanding() {
		f.Nudge(m.name)
	}
}
