// Package access gives one person one pod for a limited time. It stores each grant from the hub, binds a Role,
// runs that person's commands under an alias, and deletes all that it created at the deadline, with or without the hub.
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

	"pennant.dev/pennant/agent/internal/controller/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// workers is above one so that a call that hangs cannot delay the end of another grant.
const workers = 4

// Manager implements msgclient.AccessManager. It lasts as long as the process, while
// sessions and controller managers come and go.
type Manager struct {
	config  *rest.Config
	changes chan struct{}
	// current is nil unless a controller manager is running.
	current atomic.Pointer[reconciler]
}

// reconciler is the controller of AccessGrants. Each controller manager gets a new one.
type reconciler struct {
	namespace     string
	client        client.Client
	installations *installation.Manager
	metadata      metadata.Interface
	clock         clock.PassiveClock
	changed       func()

	// These two are set when the controller starts. ctx ends when it stops.
	ctx   context.Context
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]

	mu sync.Mutex
	// desired is the last desired access that was applied.
	desired   messaging.DesiredAccess
	targets   map[agentv1.AccessTarget]*targetWatch
	lifetimes map[string]*lifetime
}

// NewManager takes the config that people's commands run under, which must not time calls out.
func NewManager(config *rest.Config) *Manager {
	return &Manager{config: config, changes: make(chan struct{}, 1)}
}

// Setup adds the controller to a controller manager. Access works for as long as that runs.
func (m *Manager) Setup(mgr manager.Manager, installations *installation.Manager) error {
	watcher, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("making a metadata client: %w", err)
	}
	r := &reconciler{
		namespace: installations.Namespace, client: mgr.GetClient(), installations: installations,
		metadata: watcher, clock: installations.Clock, changed: m.changed,
		targets: map[agentv1.AccessTarget]*targetWatch{}, lifetimes: map[string]*lifetime{},
	}
	start := func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		r.ctx, r.queue = log.IntoContext(ctx, mgr.GetLogger().WithName("access")), queue
		m.current.Store(r)
		context.AfterFunc(ctx, func() {
			m.current.CompareAndSwap(r, nil)
			m.changed()
		})
		m.changed()
		go r.findOrphans()
		return nil
	}
	return builder.ControllerManagedBy(mgr).
		Named("access").
		For(&agentv1.AccessGrant{}).
		WatchesRawSource(source.Func(start)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond,
				2*time.Second),
		}).
		Complete(r)
}

// Now implements msgclient.AccessManager.
func (m *Manager) Now() time.Time {
	if r := m.current.Load(); r != nil {
		return r.clock.Now()
	}
	return time.Now()
}

// Changes implements msgclient.AccessManager.
func (m *Manager) Changes() <-chan struct{} { return m.changes }

func (m *Manager) changed() {
	select {
	case m.changes <- struct{}{}:
	default:
	}
}

func (r *reconciler) key(grant string) types.NamespacedName {
	return types.NamespacedName{Namespace: r.namespace, Name: grant}
}

func (r *reconciler) enqueue(grant string) {
	r.queue.Add(reconcile.Request{NamespacedName: r.key(grant)})
}
