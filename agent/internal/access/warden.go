// Package access gives one person one pod for a limited time. It stores each
// grant from the hub, binds a Role, runs that person's commands as them, and takes
// it all away at the deadline, with or without the hub.
package access

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"pennant.dev/pennant/agent/internal/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// workers keeps one call that hangs from making another grant end late.
const workers = 4

// Warden implements msgclient.AccessManager. It lasts as long as the process, while
// sessions and controller managers come and go.
type Warden struct {
	config  *rest.Config
	changes chan struct{}
	// current is nil unless a manager is running.
	current atomic.Pointer[term]
}

// term is what the warden has for the life of one manager.
type term struct {
	namespace string
	client    client.Client
	keeper    *installation.Keeper
	metadata  metadata.Interface
	clock     clock.PassiveClock
	changed   func()

	// These two are set when the controller starts. ctx ends when it stops.
	ctx   context.Context
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]

	mu sync.Mutex
	// orders are the last that were carried out.
	orders  messaging.DesiredAccess
	targets map[agentv1.AccessTarget]*sighting
	lives   map[string]*life
}

// NewWarden takes the config that people's commands run under, which must not time calls out.
func NewWarden(config *rest.Config) *Warden {
	return &Warden{config: config, changes: make(chan struct{}, 1)}
}

// Setup makes the warden work for as long as the manager runs.
func (w *Warden) Setup(mgr manager.Manager, keeper *installation.Keeper) error {
	watcher, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("making a metadata client: %w", err)
	}
	t := &term{
		namespace: keeper.Namespace, client: mgr.GetClient(), keeper: keeper, metadata: watcher, clock: keeper.Clock, changed: w.changed,
		targets: map[agentv1.AccessTarget]*sighting{}, lives: map[string]*life{},
	}
	start := func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		t.ctx, t.queue = log.IntoContext(ctx, mgr.GetLogger().WithName("access")), queue
		w.current.Store(t)
		context.AfterFunc(ctx, func() {
			w.current.CompareAndSwap(t, nil)
			w.changed()
		})
		w.changed()
		go t.findOrphans()
		return nil
	}
	return builder.ControllerManagedBy(mgr).
		Named("access").
		For(&agentv1.AccessGrant{}).
		WatchesRawSource(source.Func(start)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, 2*time.Second),
		}).
		Complete(t)
}

// Now implements msgclient.AccessManager.
func (w *Warden) Now() time.Time {
	if t := w.current.Load(); t != nil {
		return t.clock.Now()
	}
	return time.Now()
}

// Changes implements msgclient.AccessManager.
func (w *Warden) Changes() <-chan struct{} { return w.changes }

func (w *Warden) changed() {
	select {
	case w.changes <- struct{}{}:
	default:
	}
}

func (t *term) key(grant string) types.NamespacedName {
	return types.NamespacedName{Namespace: t.namespace, Name: grant}
}

func (t *term) wake(grant string) { t.queue.Add(reconcile.Request{NamespacedName: t.key(grant)}) }
