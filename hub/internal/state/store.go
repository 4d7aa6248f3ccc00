// Package state holds what the leader knows of every cluster and App, and answers agents from it.
//
// Controllers tell a Store what is stored, and agents tell it what they run. The Store keeps a decision for
// each App on each cluster. When a decision changes, it adds the App and the Cluster to their work queues.
// It never writes to the API server, and never calls a controller.
package state

import (
	"cmp"
	"context"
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
	"pennant.dev/pennant/hub/internal/content/calendar"
	"pennant.dev/pennant/hub/internal/state/presence"
	"pennant.dev/pennant/messaging"
)

const expiryInterval = 250 * time.Millisecond

// Options connect a Store to the rest of the hub. None of the functions may block.
type Options struct {
	// Secrets reads the Secrets that Apps copy, from a cache.
	Secrets client.Reader
	// Blobs returns the stored blobs of a namespace.
	Blobs func(namespace string) BlobReader
	// Heartbeat is the default time between an agent's heartbeats.
	Heartbeat time.Duration
	Clock     clock.WithTicker
	// Apps and Clusters get the keys of the objects whose status may be out of date.
	Apps, Clusters Queue

	// Nudge tells an agent to pull.
	Nudge func(cluster string)
	// Endpoint returns the hub's endpoint, or nil if it has the given digest.
	Endpoint func(digest string) *messaging.Endpoint
	// KeyOffered takes the new key of a Cluster whose key is being rotated.
	KeyOffered func(*fleetv1.Cluster, messaging.KeyOffer)
}

// Store is the leader's state. Call Load before anything else, or wait for Loaded.
type Store struct {
	options   Options
	blobs     *blobCache
	held      atomic.Bool
	calendars atomic.Pointer[calendar.Set]
	fanout    fanout

	loaded   chan struct{}
	loadedAt time.Time
	// loadedGenerations are the generations that Apps had at Load.
	loadedGenerations map[types.UID]int64

	// adoptersMu guards adopters. No other lock is taken while it is held.
	adoptersMu sync.RWMutex
	adopters   map[agentv1.AppReference]*adopter

	// mu guards the fields below. It may be taken while a cluster's lock is held, but never the other way round.
	mu       sync.RWMutex
	apps     map[agentv1.AppReference]*compiledApp
	clusters map[string]*clusterState
	// sorted has the clusters in name order. It is nil after one is added or deleted.
	sorted []*clusterState
}

// New returns an empty Store.
func New(options Options) *Store {
	return &Store{
		options:  options,
		blobs:    newBlobCache(options.Blobs),
		loaded:   make(chan struct{}),
		adopters: map[agentv1.AppReference]*adopter{},
		apps:     map[agentv1.AppReference]*compiledApp{},
		clusters: map[string]*clusterState{},
	}
}

// Load starts from what the previous leader stored. Until an App is published, its
// entries stay as they are stored, so that a slow start never looks like a deleted App.
func (s *Store) Load(ctx context.Context, apps []fleetv1.App, clusters []fleetv1.Cluster, previous presence.Leadership) {
	s.loadedGenerations = make(map[types.UID]int64, len(apps))
	for i := range apps {
		s.loadedGenerations[apps[i].UID] = apps[i].Generation
		s.apps[apps[i].Reference()] = unpublished
	}
	for _, cluster := range clusters {
		c := s.newClusterState(&cluster, len(clusters))
		c.presence.Inherit(&cluster.Status, previous, len(clusters))
		s.clusters[cluster.Name] = c
	}
	for _, c := range s.allClusters() {
		s.SetCluster(ctx, c.stored)
	}
	s.loadedAt = s.options.Clock.Now()
	close(s.loaded)
}

// Loaded is closed once Load has returned.
func (s *Store) Loaded() <-chan struct{} { return s.loaded }

// Run asks every agent to report, and then calls Expire until ctx ends.
func (s *Store) Run(ctx context.Context) {
	for _, c := range s.allClusters() {
		s.options.Nudge(c.name)
	}
	ticker := s.options.Clock.NewTicker(expiryInterval)
	defer ticker.Stop()
	for last := s.options.Clock.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C():
		}
		now := s.options.Clock.Now()
		// If this process was paused, heartbeats are waiting to be read, and no cluster is to blame.
		if now.Sub(last) < 4*expiryInterval {
			s.Expire(ctx)
		}
		last = now
	}
}

// Expire marks the clusters that have missed their heartbeats as silent, ends the cordons that have run out, and follows windows.
func (s *Store) Expire(ctx context.Context) {
	now := s.options.Clock.Now()
	for _, c := range s.allClusters() {
		c.mu.Lock()
		if c.presence.Expire(now) || c.cordonEnded(now) {
			s.clusterChanged(c)
			s.decideAndNudge(ctx, c)
		}
		s.followWindows(ctx, c, now)
		c.mu.Unlock()
	}
}

// Held says whether the hub is held after a restore, and so sends nothing.
func (s *Store) Held() bool { return s.held.Load() }

// SetHeld holds the hub, or lets it go on.
func (s *Store) SetHeld(ctx context.Context, held bool) {
	if s.held.Swap(held) == held {
		return
	}
	for _, c := range s.allClusters() {
		c.mu.Lock()
		s.clusterChanged(c)
		s.decideAndNudge(ctx, c)
		c.mu.Unlock()
	}
}

func (s *Store) app(app agentv1.AppReference) *compiledApp {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.apps[app]
}

func (s *Store) cluster(name string) *clusterState {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.clusters[name]
}

// allClusters returns the clusters in name order. The caller must not change the list.
func (s *Store) allClusters() []*clusterState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sorted == nil {
		s.sorted = slices.SortedFunc(maps.Values(s.clusters), func(a, b *clusterState) int { return cmp.Compare(a.name, b.name) })
	}
	return s.sorted
}

// ClusterNames lists the clusters that the Store has.
func (s *Store) ClusterNames() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Keys(s.clusters))
}

func (s *Store) fleetSize() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.clusters)
}
