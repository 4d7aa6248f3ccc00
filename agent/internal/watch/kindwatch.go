package watch

import (
	"context"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// scope is what one watch covers.
type scope struct {
	kind      schema.GroupVersionKind
	namespace string
	selector  string
}

// kindWatch is the metadata watch for one scope. It implements a reflector's store, but stores
// nothing: it only invalidates the Watcher's copies. The Watcher's lock guards it.
type kindWatch struct {
	watcher *Watcher
	stop    context.CancelFunc
	// synced is set while every change is being delivered.
	synced bool
	// entries are the tracked objects, by name.
	entries map[string][]*entry
	// listeners are the owners to enqueue on any change.
	listeners map[types.NamespacedName]struct{}
}

// watchFor returns the watch for a scope, and starts it if necessary. The caller holds the lock.
func (w *Watcher) watchFor(s scope) *kindWatch {
	if w.watches[s] == nil {
		ctx, stop := context.WithCancel(w.running)
		w.watches[s] = &kindWatch{watcher: w, stop: stop, entries: map[string][]*entry{}, listeners: map[types.NamespacedName]struct{}{}}
		go w.watches[s].run(ctx, s)
	}
	return w.watches[s]
}

// stopIdleWatches ends the watches that nobody needs. The caller holds the lock.
func (w *Watcher) stopIdleWatches() {
	for s, k := range w.watches {
		if len(k.entries) == 0 && len(k.listeners) == 0 {
			k.stop()
			delete(w.watches, s)
		}
	}
}

func (k *kindWatch) add(e *entry) {
	k.entries[e.ref.Name] = append(k.entries[e.ref.Name], e)
}

func (k *kindWatch) remove(e *entry) {
	k.entries[e.ref.Name] = slices.DeleteFunc(k.entries[e.ref.Name], func(other *entry) bool { return other == e })
	if len(k.entries[e.ref.Name]) == 0 {
		delete(k.entries, e.ref.Name)
	}
}

func (k *kindWatch) run(ctx context.Context, s scope) {
	initial := wait.Backoff{Duration: time.Second, Factor: 2, Steps: math.MaxInt, Cap: 30 * time.Second}
	for backoff := initial; ctx.Err() == nil; {
		if err := k.listAndWatch(ctx, s); err != nil {
			log.FromContext(ctx).V(1).Info("Polling until the kind can be watched", "kind", s.kind.Kind, "error", err.Error())
		}
		k.watcher.mu.Lock()
		if k.synced {
			k.synced, backoff = false, initial
		}
		k.watcher.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-time.After(backoff.Step()):
		}
	}
}

// listAndWatch lists and then watches, until the watch breaks.
func (k *kindWatch) listAndWatch(ctx context.Context, s scope) error {
	mapping, err := k.watcher.mapping(s.kind)
	if err != nil {
		return err
	}
	resource := k.watcher.metadata.Resource(mapping.Resource).Namespace(s.namespace)
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = s.selector
			return resource.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			options.LabelSelector = s.selector
			return resource.Watch(ctx, options)
		},
	}
	return cache.NewNamedReflector(s.kind.Kind, source, &metav1.PartialObjectMetadata{}, k, 0).ListAndWatchWithContext(ctx)
}

// Add implements cache.ReflectorStore.
func (k *kindWatch) Add(item any) error { return k.Update(item) }

// Update implements cache.ReflectorStore.
func (k *kindWatch) Update(item any) error {
	if object, ok := item.(metav1.Object); ok {
		k.observe(object, object.GetResourceVersion())
	}
	return nil
}

// Delete implements cache.ReflectorStore. It is also called when an object loses the label that the watch selects.
func (k *kindWatch) Delete(item any) error {
	if object, ok := item.(metav1.Object); ok {
		k.observe(object, "")
	}
	return nil
}

// Replace implements cache.ReflectorStore.
func (k *kindWatch) Replace(items []any, _ string) error {
	versions := make(map[types.NamespacedName]string, len(items))
	for _, item := range items {
		if object, ok := item.(metav1.Object); ok {
			versions[types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}] = object.GetResourceVersion()
		}
	}
	k.watcher.mu.Lock()
	defer k.watcher.mu.Unlock()
	k.synced = true
	for name, entries := range k.entries {
		for _, e := range entries {
			if e.last == nil || versions[types.NamespacedName{Namespace: e.last.Namespace, Name: name}] != e.last.version() {
				k.watcher.invalidate(e)
			}
		}
	}
	k.enqueueListeners()
	return nil
}

// Resync implements cache.ReflectorStore.
func (k *kindWatch) Resync() error { return nil }

// Transformer implements cache.TransformingStore. It shrinks the objects that a
// reflector holds while it lists.
func (k *kindWatch) Transformer() cache.TransformFunc {
	return func(item any) (any, error) {
		if object, ok := item.(*metav1.PartialObjectMetadata); ok {
			object.ObjectMeta = metav1.ObjectMeta{Namespace: object.Namespace, Name: object.Name, ResourceVersion: object.ResourceVersion}
		}
		return item, nil
	}
}

// observe handles an event for an object. An empty version means that the object has gone.
func (k *kindWatch) observe(object metav1.Object, version string) {
	k.watcher.mu.Lock()
	defer k.watcher.mu.Unlock()
	for _, e := range k.entries[object.GetName()] {
		same := object.GetNamespace() == "" || object.GetNamespace() == e.ref.Namespace
		if same && (version == "" || e.last == nil || e.last.version() != version) {
			k.watcher.invalidate(e)
		}
	}
	k.enqueueListeners()
}

func (k *kindWatch) enqueueListeners() {
	for owner := range k.listeners {
		k.watcher.enqueue(owner)
	}
}
