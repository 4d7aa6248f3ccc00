// Package uplink stands between the hub and the cluster's local objects. It turns
// desired state into their specs, and their status into reports.
package uplink

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"pennant.dev/pennant/agent/internal/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	msgclient "pennant.dev/pennant/messaging/client"
)

// Uplink implements msgclient.Agent. It lasts as long as the process, while
// sessions and controller managers come and go. The zero value is ready for use.
type Uplink struct {
	session atomic.Pointer[msgclient.Session]
	// current is nil unless a manager is running and its caches are filled.
	current atomic.Pointer[term]

	mu    sync.Mutex
	pulse messaging.AgentStatus
}

// term is what the uplink has for the life of one manager.
type term struct {
	namespace string
	cache     cache.Cache
	clock     clock.PassiveClock
	facts     *facts
	orders    *orders
}

// NewSession returns the session to run from now on.
func (u *Uplink) NewSession(endpoint messaging.Endpoint, identity msgclient.Identity) *msgclient.Session {
	// Whatever is being fetched would wait for ever on the session before.
	u.Accept(messaging.Desired{})
	session := msgclient.NewSession(endpoint, identity, u)
	u.session.Store(session)
	return session
}

// Status implements msgclient.Agent.
func (u *Uplink) Status() messaging.AgentStatus {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.pulse
}

// SetPulse changes the pulse, and tells the hub at once.
func (u *Uplink) SetPulse(change func(*messaging.AgentStatus)) {
	u.mu.Lock()
	change(&u.pulse)
	u.mu.Unlock()
	u.changed()
}

// Accept implements msgclient.Agent.
func (u *Uplink) Accept(desired messaging.Desired) {
	if term := u.current.Load(); term != nil {
		term.orders.replace(desired)
	}
}

// Report implements msgclient.Agent.
func (u *Uplink) Report() (messaging.Report, bool) {
	term := u.current.Load()
	if term == nil || u.Status().APIError != "" {
		return messaging.Report{}, false
	}
	// These read from caches that are filled, and so do not block.
	ctx := context.Background()
	outcomes := term.orders.outcomes()
	held, err := installation.List(ctx, term.cache, term.namespace, client.UnsafeDisableDeepCopy)
	if err != nil {
		return messaging.Report{}, false
	}
	facts, err := term.facts.read(ctx)
	return report(facts, held, outcomes, term.clock.Now()), err == nil
}

// Setup makes the uplink store and report for as long as the manager runs.
func (u *Uplink) Setup(mgr manager.Manager, keeper *installation.Keeper) error {
	facts, err := newFacts(mgr, u.changed)
	if err != nil {
		return fmt.Errorf("watching nodes: %w", err)
	}
	if err := mgr.Add(&collector{reader: mgr.GetClient(), keeper: keeper}); err != nil {
		return err
	}
	courier := newCourier(newStore(mgr.GetClient(), keeper), u.fetch)
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		ctx = log.IntoContext(ctx, mgr.GetLogger().WithName("uplink"))
		term := &term{namespace: keeper.Namespace, cache: mgr.GetCache(), clock: keeper.Clock, facts: facts}
		term.orders = newOrders(ctx, courier, u.changed)
		if err := u.serve(ctx, term); ctx.Err() == nil {
			return err
		}
		return nil
	}))
}

func (u *Uplink) serve(ctx context.Context, term *term) error {
	for _, kind := range installation.Kinds() {
		if err := onChange(ctx, term.cache, kind, u.changed); err != nil {
			return fmt.Errorf("watching installations: %w", err)
		}
	}
	if err := term.orders.courier.tombstones.load(ctx); err != nil {
		return err
	}
	if err := term.facts.start(ctx); err != nil {
		return err
	}

	u.current.Store(term)
	defer term.orders.wait()
	defer u.current.CompareAndSwap(term, nil)
	u.changed()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(versionEvery):
			// The last answer stands if this fails; an outage is the probe's to report.
			_ = term.facts.refreshVersion(ctx)
		}
	}
}

func (u *Uplink) changed() {
	if session := u.session.Load(); session != nil {
		session.Changed()
	}
}

// fetch is called only for what a session has delivered, so there is one.
func (u *Uplink) fetch(ctx context.Context, app agentv1.AppReference, digest string) ([]byte, error) {
	return u.session.Load().Fetch(ctx, app, digest)
}

// onChange returns once the cache holds a kind, and calls changed on every change to it.
func onChange(ctx context.Context, informers cache.Cache, kind client.Object, changed func()) error {
	if !informers.WaitForCacheSync(ctx) {
		return ctx.Err()
	}
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { changed() },
		UpdateFunc: func(_, _ any) { changed() },
		DeleteFunc: func(any) { changed() },
	})
	return err
}
