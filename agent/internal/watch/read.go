package watch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const readTimeout = 10 * time.Second

// Read returns the owner's objects in the order they were tracked. It uses a cached copy only if a
// working watch has seen no change to the object, and reads the others from the API server.
func (w *Watcher) Read(ctx context.Context, owner types.NamespacedName) []Object {
	w.mu.Lock()
	var entries, stale []*entry
	if tracked := w.owners[owner]; tracked != nil {
		entries = tracked.entries
	}
	for _, e := range entries {
		if !w.watched(e) || e.readAt != e.changes {
			stale = append(stale, e)
		}
	}
	w.mu.Unlock()

	w.fetch(ctx, stale, func(e *entry, object Object, changes int) {
		e.last, e.readAt = &object, changes
	})

	w.mu.Lock()
	defer w.mu.Unlock()
	objects := make([]Object, len(entries))
	for i, e := range entries {
		objects[i] = *e.last
	}
	return objects
}

// Get reads an object live, without tracking it.
func (w *Watcher) Get(ctx context.Context, ref Ref) Object {
	mapping, err := w.mapping(ref.GroupVersionKind)
	if err != nil {
		return Object{Ref: ref, Err: err}
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		ref.Namespace = ""
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(mapping.GroupVersionKind)
	if err := w.reader.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, live); err != nil {
		return Object{Ref: ref, Err: client.IgnoreNotFound(err)}
	}
	return strip(ref, live)
}

// LacksStatus says whether a custom kind is known to have no status subresource. It is false if discovery cannot tell.
func (w *Watcher) LacksStatus(ctx context.Context, kind schema.GroupVersionKind) bool {
	mapping, err := w.mapping(kind)
	if err != nil {
		return false
	}
	var served metav1.APIResourceList
	request := w.discovery.Get().AbsPath("/apis", mapping.Resource.GroupVersion().String()).Timeout(readTimeout)
	if request.Do(ctx).Into(&served) != nil {
		return false
	}
	has := func(name string) bool {
		return slices.ContainsFunc(served.APIResources, func(resource metav1.APIResource) bool { return resource.Name == name })
	}
	return has(mapping.Resource.Resource) && !has(mapping.Resource.Resource+"/status")
}

// mapping falls back on any served version: an object outlives the API version
// it was created with.
func (w *Watcher) mapping(kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	mapping, err := w.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		return w.mapper.RESTMapping(kind.GroupKind())
	}
	return mapping, err
}

// fetch reads entries from the API server. It calls found for each, with the lock held, and passes the entry's count of
// changes from before the read. Kinds are read in parallel, and a kind that times out costs one timeout for all its objects.
func (w *Watcher) fetch(ctx context.Context, entries []*entry, found func(e *entry, object Object, changes int)) {
	byKind := map[schema.GroupVersionKind][]*entry{}
	for _, e := range entries {
		byKind[e.ref.GroupVersionKind] = append(byKind[e.ref.GroupVersionKind], e)
	}
	var kinds sync.WaitGroup
	for _, entries := range byKind {
		kinds.Go(func() {
			var object Object
			for _, e := range entries {
				w.mu.Lock()
				changes := e.changes
				w.mu.Unlock()
				if errors.Is(object.Err, context.DeadlineExceeded) || meta.IsNoMatchError(object.Err) {
					object.Ref = e.ref
				} else {
					object = w.Get(ctx, e.ref)
				}
				w.mu.Lock()
				found(e, object, changes)
				w.mu.Unlock()
			}
		})
	}
	kinds.Wait()
}

// watched says whether a change to the object would be seen. The caller holds the lock.
func (w *Watcher) watched(e *entry) bool {
	kw := w.watches[w.scopeOf(e.ref)]
	return kw != nil && kw.synced &&
		e.last != nil && e.last.Live != nil && e.last.Live.GetLabels()[ManagedByLabel] == w.managedBy
}

// run polls the objects that no watch covers: those that are missing,
// unreadable or without the label, and those of a kind that cannot be listed.
func (w *Watcher) run(ctx context.Context) error {
	defer w.stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(w.pollEvery):
		}
		w.fetch(ctx, w.unwatched(), func(e *entry, object Object, _ int) {
			if object.version() != e.last.version() || (object.Err == nil) != (e.last.Err == nil) {
				w.invalidate(e)
			}
		})
	}
}

func (w *Watcher) unwatched() []*entry {
	w.mu.Lock()
	defer w.mu.Unlock()
	var entries []*entry
	for _, tracked := range w.owners {
		for _, e := range tracked.entries {
			if e.last != nil && !w.watched(e) {
				entries = append(entries, e)
			}
		}
	}
	return entries
}
