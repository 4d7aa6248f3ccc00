package state

import (
	"context"
	"maps"
	"slices"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/hub/internal/state/presence"
)

// SetCluster takes in a Cluster as it is stored. The caller must not change it afterwards.
// New labels, values or pins take effect only once the status has a serial for them,
// so that no agent ever has a serial that the hub could forget.
func (s *Store) SetCluster(ctx context.Context, cluster *fleetv1.Cluster) {
	c := s.findOrAdd(cluster)
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.stored
	c.stored = cluster
	if c.inputsDigest == "" || !sameExceptStatus(before, cluster) {
		c.inputsDigest = digestInputs(cluster)
		if c.serialStored() {
			s.markAllStale(c)
		}
	}
	// A cluster whose key was revoked is silent at once, and not after three missed heartbeats.
	if before.Spec.Identity.Key != "" && cluster.Spec.Identity.Key == "" {
		c.presence.Disconnect()
		s.clusterChanged(c)
	}
	if c.serialStored() && (c.inputs == nil || c.inputs.serial != cluster.Status.Serial) {
		c.inputs = newRenderInputs(cluster, c.facts)
		s.clusterChanged(c)
	}
	s.bindCalendars(c)
	if before.Status.Calendars.Serial != cluster.Status.Calendars.Serial {
		s.markAllStale(c)
	}
	for app, a := range c.apps {
		// These decisions depend on what is stored.
		if entry := a.decision.Entry; entry != nil && (inRollout(entry) || entry.Secrets.Serial > 0) {
			c.stale = append(c.stale, app)
		}
	}
	s.enqueueDeletedApps(before.Status.Apps)
	s.enqueueDeletedApps(cluster.Status.Apps)
	s.decideAndNudge(ctx, c)
	c.shareEntries()

	calendarsStored := c.calendars.Serial == cluster.Status.Calendars.Serial
	if c.serialStored() && calendarsStored && cluster.Generation == cluster.Status.ObservedGeneration {
		s.enqueueCluster(c, urgencyRoutine)
	} else {
		s.enqueueCluster(c, urgencyNow)
	}
}

// enqueueDeletedApps follows a change to stored entries. A deleted App waits until its removal is stored, or its entry is gone.
func (s *Store) enqueueDeletedApps(entries []fleetv1.ClusterApp) {
	for i := range entries {
		if app := s.app(entries[i].AppReference); app != nil && app.selection == rollout.Deleted {
			s.enqueueApp(app.ref, urgencyRoutine)
		}
	}
}

func (s *Store) findOrAdd(cluster *fleetv1.Cluster) *clusterState {
	// Only SetCluster writes stored, and calls for one name do not overlap.
	if c := s.cluster(cluster.Name); c != nil && c.stored.UID == cluster.UID {
		return c
	}
	s.DeleteCluster(cluster.Name)
	c := s.newClusterState(cluster, s.fleetSize())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clusters[cluster.Name], s.sorted = c, nil
	return c
}

func sameExceptStatus(before, after *fleetv1.Cluster) bool {
	beforeUID, beforeGeneration := before.Lineage()
	afterUID, afterGeneration := after.Lineage()
	return beforeUID == afterUID && beforeGeneration == afterGeneration &&
		maps.Equal(before.Labels, after.Labels) && maps.Equal(before.Annotations, after.Annotations)
}

// serialStored says whether the stored status has a serial for the stored labels, values and pins.
func (c *clusterState) serialStored() bool { return c.inputsDigest == c.stored.Status.Inputs }

// DeleteCluster forgets a Cluster.
func (s *Store) DeleteCluster(name string) {
	s.mu.Lock()
	c := s.clusters[name]
	delete(s.clusters, name)
	s.sorted = nil
	s.mu.Unlock()
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		s.enqueueAppsOf(c)
	}
}

// clusterChanged follows a change that concerns every App on a cluster, such as its going silent. The caller holds the lock.
func (s *Store) clusterChanged(c *clusterState) {
	u := urgencyRoutine
	if !c.presence.Reachable() {
		c.reportDigest = "" // the report may be out of date by the time that the cluster is back
		if hasJoined := c.agentVersion != ""; hasJoined {
			u = urgencyFailure
		}
	}
	s.markAllStale(c)
	s.enqueueCluster(c, u)
	s.enqueueAppsOf(c)
}

func (s *Store) enqueueAppsOf(c *clusterState) {
	for app := range c.apps {
		s.enqueueApp(app, urgencyRoutine)
	}
}

// ClusterView is what a Cluster's status is made from.
type ClusterView struct {
	// Stored is the Cluster as SetCluster last had it. It must not be changed.
	Stored       *fleetv1.Cluster
	Presence     presence.State
	AgentVersion string
	Features     fleetv1.Features
	Facts        *fleetv1.Facts
	Serial       int64
	Inputs       string
	Calendars    fleetv1.BoundCalendars
	Removal      fleetv1.ClusterRemovalStatus
	Apps         []fleetv1.ClusterApp
	// Arriving are the Apps that the cluster does not have, and is being sent.
	Arriving []agentv1.AppReference
	// Decided is true if every entry was decided from the stored Cluster.
	Decided bool
	// HubHeld is true if the hub is held, and the entries say what it would change given the agent's latest report.
	HubHeld bool
}

// ViewCluster returns what is known of a cluster, or false if the Store does not have it.
func (s *Store) ViewCluster(ctx context.Context, name string) (ClusterView, bool) {
	c := s.cluster(name)
	if c == nil {
		return ClusterView{}, false
	}
	s.lockDecided(ctx, c)
	defer c.mu.Unlock()
	view := ClusterView{
		Stored:       c.stored,
		Presence:     c.presence.State,
		AgentVersion: c.agentVersion,
		Features:     c.features,
		Facts:        c.facts,
		Serial:       c.stored.Status.Serial,
		Inputs:       c.inputsDigest,
		Calendars:    c.calendars.BoundCalendars,
		Removal:      c.removalGuard,
		Decided:      c.allPublished(),
	}
	view.HubHeld = s.Held() && view.Decided && c.reportDigest != ""
	if !c.serialStored() {
		view.Serial = c.nextSerial()
	}
	apps := c.appsWhere(func(a *appState) bool { return a.decision.Entry != nil })
	view.Apps = slices.Grow(view.Apps, len(apps))
	for _, app := range apps {
		decision := &c.apps[app].decision
		view.Apps = append(view.Apps, *decision.Entry)
		if decision.Outstanding && decision.Entry.Digest == "" {
			view.Arriving = append(view.Arriving, app)
		}
	}
	return view, true
}

// nextSerial is higher than any serial that the cluster has, so that an edit reaches it even after a restore.
func (c *clusterState) nextSerial() int64 {
	stored := c.stored.Status.Serial
	highest := stored
	for _, a := range c.apps {
		if a.reported != nil && rollout.SerialInRange(a.reported.ClusterSerial, stored) {
			highest = max(highest, a.reported.ClusterSerial)
		}
	}
	return highest + 1
}
