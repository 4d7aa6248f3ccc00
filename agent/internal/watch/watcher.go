// Package watch caches the objects that installations own, and enqueues an installation when one of its objects changes.
//
// The watches receive only metadata, and only invalidate cached copies. The copies come from reads of the tracked
// objects, so other objects in the cluster use no memory. The exception is the watch that records how Jobs end.
package watch

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

const (
	// ManagedByLabel limits what is watched.
	ManagedByLabel = "app.kubernetes.io/managed-by"
	// Helm is the value of ManagedByLabel on the objects of a release.
	Helm = "Helm"
)

// Watcher serves one controller. An owner is the key of an object that the
// controller reconciles.
type Watcher struct {
	reader    client.Reader
	metadata  metadata.Interface
	discovery rest.Interface
	mapper    meta.RESTMapper
	managedBy string
	pollEvery time.Duration

	// running ends when the manager stops, which stops every watch.
	running context.Context
	stop    context.CancelFunc

	mu      sync.Mutex
	queue   workqueue.TypedRateLimitingInterface[reconcile.Request]
	owners  map[types.NamespacedName]*ownerState
	watches map[scope]*kindWatch
	jobs    jobWatch
}

// ownerState is what one owner tracks.
type ownerState struct {
	content string
	entries []*entry
	pods    []scope
}

// entry is one object that one owner tracks.
type entry struct {
	owner types.NamespacedName
	ref   Ref
	// last is the latest read, if there has been one.
	last *Object
	// changes counts the invalidations, and readAt is that count when the last read began. The copy is valid while they are equal.
	changes, readAt int
}

// New returns a Watcher for objects whose ManagedByLabel has the given value.
// It runs for as long as the manager does.
func New(mgr manager.Manager, managedBy string) (*Watcher, error) {
	metadataClient, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("making a metadata client: %w", err)
	}
	discoveryClient, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("making a discovery client: %w", err)
	}
	batchClient, err := batchclient.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("making a client for Jobs: %w", err)
	}
	w := &Watcher{
		discovery: discoveryClient.RESTClient(),
		reader:    mgr.GetAPIReader(),
		metadata:  metadataClient,
		mapper:    mgr.GetRESTMapper(),
		managedBy: managedBy,
		pollEvery: 20 * time.Second,
		owners:    map[types.NamespacedName]*ownerState{},
		watches:   map[scope]*kindWatch{},
		jobs:      jobWatch{client: batchClient.RESTClient(), ends: map[types.NamespacedName]seenEnd{}},
	}
	w.running, w.stop = context.WithCancel(context.Background())
	if err := mgr.Add(manager.RunnableFunc(w.run)); err != nil {
		return nil, fmt.Errorf("adding the watcher: %w", err)
	}
	return w, nil
}

// Source enqueues an owner when one of its objects is changed, created or deleted. Pass it to the controller builder's WatchesRawSource.
func (w *Watcher) Source() source.Source {
	return source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.queue = queue
		return nil
	})
}

// Track sets the owner's objects, and is cheap to repeat. content identifies what was last applied to them, such
// as a release's revision. When content changes, all copies are dropped, since a watch may not have caught up.
func (w *Watcher) Track(owner types.NamespacedName, content string, refs []Ref) {
	w.mu.Lock()
	defer w.mu.Unlock()
	tracked := w.stateOf(owner)
	if tracked.content == content && slices.EqualFunc(tracked.entries, refs, func(e *entry, ref Ref) bool { return e.ref == ref }) {
		return
	}
	previous := tracked.entries
	tracked.content, tracked.entries = content, make([]*entry, len(refs))
	for i, ref := range refs {
		tracked.entries[i] = &entry{owner: owner, ref: ref}
		w.watchFor(w.scopeOf(ref)).add(tracked.entries[i])
	}
	for _, e := range previous {
		w.watches[w.scopeOf(e.ref)].remove(e)
	}
	w.stopIdleWatches()
}

// Refresh makes the next Read of the owner's objects a live one. Call it after
// writing to them.
func (w *Watcher) Refresh(owner types.NamespacedName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if tracked := w.owners[owner]; tracked != nil {
		for _, e := range tracked.entries {
			e.changes++
		}
	}
}

// Forget drops all that the owner tracks.
func (w *Watcher) Forget(owner types.NamespacedName) {
	w.Track(owner, "", nil)
	w.TrackPods(owner, nil)
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.owners, owner)
}

func (w *Watcher) stateOf(owner types.NamespacedName) *ownerState {
	if w.owners[owner] == nil {
		w.owners[owner] = &ownerState{}
	}
	return w.owners[owner]
}

func (w *Watcher) scopeOf(ref Ref) scope {
	return scope{kind: ref.GroupVersionKind, selector: ManagedByLabel + "=" + w.managedBy}
}

// invalidate marks a copy as out of date. The caller holds the lock.
func (w *Watcher) invalidate(e *entry) {
	e.changes++
	w.enqueue(e.owner)
}

// enqueue requests a reconcile of the owner. The caller holds the lock.
func (w *Watcher) enqueue(owner types.NamespacedName) {
	if w.queue != nil {
		w.queue.Add(reconcile.Request{NamespacedName: owner})
	}
}
