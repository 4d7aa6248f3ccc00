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

// feed is one watch. It stands in for a reflector's store, and stores nothing.
// The Watcher's lock guards it.
type feed struct {
	watcher *Watcher
	stop    context.CancelFunc
	// synced is set while every change is being delivered.
	synced bool
	// entries are the tracked objects, by name.
	entries map[string][]*entry
	// listeners are woken by any change.
	listeners map[types.NamespacedName]struct{}
}

// feedFor starts the feed if need be. The caller holds the lock.
func (w *Watcher) feedFor(s scope) *feed {
	if w.feeds[s] == nil {
		ctx, stop := context.WithCancel(w.running)
		w.feeds[s] = &feed{watcher: w, stop: stop, entries: map[string][]*entry{}, listeners: map[types.NamespacedName]struct{}{}}
		go w.feeds[s].run(ctx, s)
	}
	return w.feeds[s]
}

// stopIdleFeeds ends the watches that nobody needs. The caller holds the lock.
func (w *Watcher) stopIdleFeeds() {
	for s, f := range w.feeds {
		if len(f.entries) == 0 && len(f.listeners) == 0 {
			f.stop()
			delete(w.feeds, s)
		}
	}
}

func (f *feed) add(e *entry) {
	f.entries[e.ref.Name] = append(f.entries[e.ref.Name], e)
}

func (f *feed) remove(e *entry) {
	f.entries[e.ref.Name] = slices.DeleteFunc(f.entries[e.ref.Name], func(other *entry) bool { return other == e })
	if len(f.entries[e.ref.Name]) == 0 {
		delete(f.entries, e.ref.Name)
	}
}

func (f *feed) run(ctx context.Context, s scope) {
	initial := wait.Backoff{Duration: time.Second, Factor: 2, Steps: math.MaxInt, Cap: 30 * time.Second}
	for backoff := initial; ctx.Err() == nil; {
		if err := f.follow(ctx, s); err != nil {
			log.FromContext(ctx).V(1).Info("Polling until the kind can be watched", "kind", s.kind.Kind, "error", err.Error())
		}
		f.watcher.mu.Lock()
		if f.synced {
			f.synced, backoff = false, initial
		}
		f.watcher.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-time.After(backoff.Step()):
		}
	}
}

// follow lists and then watches, until the watch breaks.
func (f *feed) follow(ctx context.Context, s scope) error {
	mapping, err := f.watcher.mapping(s.kind)
	if err != nil {
		return err
	}
	resource := f.watcher.metadata.Resource(mapping.Resource).Namespace(s.namespace)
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
	return cache.NewNamedReflector(s.kind.Kind, source, &metav1.PartialObjectMetadata{}, f, 0).ListAndWatchWithContext(ctx)
}

// Add implements cache.ReflectorStore.
func (f *feed) Add(item any) error { return f.Update(item) }

// Update implements cache.ReflectorStore.
func (f *feed) Update(item any) error {
	if object, ok := item.(metav1.Object); ok {
		f.saw(object, object.GetResourceVersion())
	}
	return nil
}

// Delete implements cache.ReflectorStore. It is also how the loss of the label arrives.
func (f *feed) Delete(item any) error {
	if object, ok := item.(metav1.Object); ok {
		f.saw(object, "")
	}
	return nil
}

// Replace implements cache.ReflectorStore.
func (f *feed) Replace(items []any, _ string) error {
	versions := make(map[types.NamespacedName]string, len(items))
	for _, item := range items {
		if object, ok := item.(metav1.Object); ok {
			versions[types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}] = object.GetResourceVersion()
		}
	}
	f.watcher.mu.Lock()
	defer f.watcher.mu.Unlock()
	f.synced = true
	for name, entries := range f.entries {
		for _, e := range entries {
			if e.last == nil || versions[types.NamespacedName{Namespace: e.last.Namespace, Name: name}] != e.last.version() {
				f.watcher.changed(e)
			}
		}
	}
	f.wakeListeners()
	return nil
}

// Resync implements cache.ReflectorStore.
func (f *feed) Resync() error { return nil }

// Transformer implements cache.TransformingStore. It shrinks the objects that a
// reflector holds while it lists.
func (f *feed) Transformer() cache.TransformFunc {
	return func(item any) (any, error) {
		if object, ok := item.(*metav1.PartialObjectMetadata); ok {
			object.ObjectMeta = metav1.ObjectMeta{Namespace: object.Namespace, Name: object.Name, ResourceVersion: object.ResourceVersion}
		}
		return item, nil
	}
}

// saw takes note that an object is at a version, or gone if that is empty.
func (f *feed) saw(object metav1.Object, version string) {
	f.watcher.mu.Lock()
	defer f.watcher.mu.Unlock()
	for _, e := range f.entries[object.GetName()] {
		same := object.GetNamespace() == "" || object.GetNamespace() == e.ref.Namespace
		if same && (version == "" || e.last == nil || e.last.version() != version) {
			f.watcher.changed(e)
		}
	}
	f.wakeListeners()
}

func (f *feed) wakeListeners() {
	for owner := range f.listeners {
		f.watcher.wake(owner)
	}
}
