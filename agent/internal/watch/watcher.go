// Package watch keeps track of the objects that installations own, and wakes
// an installation's controller when one of them changes.
//
// Watches carry metadata only, and only say that a copy is out of date. Copies
// come from live reads of tracked objects, so nothing else takes up memory.
// The exception is the watch that sees how Jobs end.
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

	// running ends when the manager does, and every feed with it.
	running context.Context
	stop    context.CancelFunc

	mu      sync.Mutex
	queue   workqueue.TypedRateLimitingInterface[reconcile.Request]
	owners  map[types.NamespacedName]*ownerState
	watches map[scope]*kindWatch
	jobs    jobWatch
}

// ownerState are what one owner tracks.
type ownerState struct {
	content string
	entries []*entry
	pods    []scope
}

// entry is one owner's interest in one object.
type entry struct {
	owner types.NamespacedName
	ref   Ref
	// last is the latest read, if there has been one.
	last *Object
	// changes counts the signs that the object has changed. The copy is good
	// while readAt, the count at which its read began, still equals it.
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

// Source wakes an owner when something that it has read changes, appears or
// goes. Pass it to the controller builder's WatchesRawSource.
func (w *Watcher) Source() source.Source {
	return source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.queue = queue
		return nil
	})
}

// Track sets the objects that the owner cares about, and is cheap to repeat.
// Content names what was last applied to them, such as a release's revision.
// When it changes all copies are dropped, since a watch may not have caught up.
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

// enqueue queues the owner. The caller holds the lock.
func (w *Watcher) enqueue(owner types.NamespacedName) {
	if w.queue != nil {
		w.queue.Add(reconcile.Request{NamespacedName: owner})
	}
}
