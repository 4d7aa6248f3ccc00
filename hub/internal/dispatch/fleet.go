// Package dispatch holds the leader's picture of the fleet, and answers agents
// from it. Reconcilers tell it what is stored, agents tell it what they hold, and
// it keeps a decision for every App on every cluster.
package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/grant"
	"pennant.dev/pennant/hub/internal/presence"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

const sweepEvery = 250 * time.Millisecond

// Options are a Fleet's surroundings. No callback may block.
type Options struct {
	// Cache reads Clusters, Apps and Secrets without calling the API server.
	Cache client.Reader
	// Namespace is the hub's own.
	Namespace string
	// Blobs returns the store of a namespace.
	Blobs func(namespace string) blob.Store
	// Grants says what the Apps of each namespace may do.
	Grants *grant.Book
	// Interval is the standard time between heartbeats.
	Interval time.Duration
	Clock    clock.WithTicker
	// PreviousLeader returns when the leader before this one led.
	PreviousLeader func() presence.Leadership

	// Nudge tells an agent to pull.
	Nudge func(cluster string)
	// Announce returns the hub's endpoint, unless it is the one with that digest.
	Announce func(digest string) *messaging.Endpoint
	// KeyOffered takes the next key of a Cluster that asks for one.
	KeyOffered func(*fleetv1.Cluster, messaging.KeyOffer)
	// ClusterChanged and AppChanged say that a status may be out of date.
	ClusterChanged func(cluster string, urgent bool)
	AppChanged     func(app agentv1.AppReference)
}

// Fleet is the leader's picture of every cluster. Its methods may be called once Loaded is closed.
type Fleet struct {
	Options
	loaded   chan struct{}
	loadedAt time.Time
	// loadedGenerations are those that the Apps had at Load.
	loadedGenerations map[types.UID]int64
	archives          *archives
	rush              rush
	held              atomic.Bool

	// mu guards all below. It may be taken while holding a member's lock, never the other way round.
	mu      sync.RWMutex
	members map[string]*member
	targets map[agentv1.AppReference]*target
	// roster is the members in name order, or nil if they have changed since it was made.
	roster []*member
}

// New returns an empty Fleet.
func New(options Options) *Fleet {
	return &Fleet{
		Options: options, loaded: make(chan struct{}), archives: newArchives(options.Blobs),
		members: map[string]*member{}, targets: map[agentv1.AppReference]*target{},
	}
}

// Load carries on from what the last leader stored. Until an App is published
// its entries stand as they are, so no App is taken for gone because it is late.
func (f *Fleet) Load(ctx context.Context) error {
	if err := f.SyncHold(ctx); err != nil {
		return err
	}
	var apps fleetv1.AppList
	if err := f.Cache.List(ctx, &apps, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing Apps: %w", err)
	}
	var clusters fleetv1.ClusterList
	if err := f.Cache.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing Clusters: %w", err)
	}
	f.loadedGenerations = make(map[types.UID]int64, len(apps.Items))
	for i := range apps.Items {
		f.loadedGenerations[apps.Items[i].UID] = apps.Items[i].Generation
		f.targets[apps.Items[i].Reference()] = loading
		f.AppChanged(apps.Items[i].Reference())
	}
	for _, cluster := range clusters.Items {
		f.members[cluster.Name] = f.resume(&cluster, len(clusters.Items))
	}
	for _, m := range f.everyMember() {
		f.Sync(ctx, m.cluster)
		f.ClusterChanged(m.name, false)
	}
	f.loadedAt = f.Clock.Now()
	close(f.loaded)
	return nil
}

// Loaded is closed once Load has succeeded.
func (f *Fleet) Loaded() <-chan struct{} { return f.loaded }

// LoadedAt returns when this hub began to lead.
func (f *Fleet) LoadedAt() time.Time { return f.loadedAt }

// InheritedEdit says whether the App's spec is an edit that was made before this hub began to lead, and has not been planned.
func (f *Fleet) InheritedEdit(app *fleetv1.App) bool {
	return f.loadedGenerations[app.UID] == app.Generation && app.Status.Rollout != nil && app.Status.Rollout.Generation != app.Generation
}

// Watch asks every agent to report, and then looks out for silence until ctx ends.
func (f *Fleet) Watch(ctx context.Context) {
	for _, m := range f.everyMember() {
		f.Nudge(m.name)
	}
	ticker := f.Clock.NewTicker(sweepEvery)
	defer ticker.Stop()
	for last := f.Clock.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C():
		}
		now := f.Clock.Now()
		// After a stall of the hub's own, heartbeats are waiting to be read.
		if now.Sub(last) < 4*sweepEvery {
			f.sweep(ctx, now)
		}
		last = now
	}
}

func (f *Fleet) sweep(ctx context.Context, now time.Time) {
	for _, m := range f.everyMember() {
		m.mu.Lock()
		if m.presence.Expire(now) || m.cordonEnded(now) {
			f.reconsider(ctx, m)
			f.nudgeIfOutstanding(m)
		}
		m.mu.Unlock()
	}
}

// reconsider follows a change in how well a cluster is known, which concerns every App on it.
func (f *Fleet) reconsider(ctx context.Context, m *member) {
	if !m.presence.Reachable() {
		m.reported = "" // whatever it said may not be so by the time it is back
	}
	f.planAll(ctx, m)
	f.ClusterChanged(m.name, !m.presence.Reachable() && m.agentVersion != "") // one that is only joining is in no trouble
	f.appsChanged(m)
}

func (f *Fleet) appsChanged(m *member) {
	for app := range m.slots {
		f.AppChanged(app)
	}
}

func (f *Fleet) resume(cluster *fleetv1.Cluster, fleetSize int) *member {
	tracker := presence.Resume(&cluster.Status, presence.Interval(cluster, f.Interval, fleetSize), f.Clock.Now())
	if f.PreviousLeader != nil {
		tracker.Inherit(&cluster.Status, f.PreviousLeader(), fleetSize)
	}
	return newMember(cluster, tracker)
}

func (f *Fleet) target(app agentv1.AppReference) *target {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.targets[app]
}

func (f *Fleet) member(name string) *member {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.members[name]
}

// everyMember returns the members in name order. The caller must not change the list.
func (f *Fleet) everyMember() []*member {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.roster == nil {
		f.roster = slices.SortedFunc(maps.Values(f.members), func(a, b *member) int { return cmp.Compare(a.name, b.name) })
	}
	return f.roster
}

// Size returns the number of clusters.
func (f *Fleet) Size() int {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return len(f.members)
}
