package grant

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// Options connect the registry to the hub.
type Options struct {
	Config *rest.Config
	// Live reads past the cache.
	Live client.Client
	// HubNamespace holds the hub's ServiceAccount.
	HubNamespace    string
	AdminNamespaces []string
}

// Registry holds the Scope of every namespace.
type Registry struct {
	options    Options
	teamCaches *teamCaches
	// cache is the manager's cache. NewCache sets it.
	cache client.Reader
	// grants holds the compiled grants by name. It needs no lock, since only one update runs at a time.
	grants map[string]*compiledGrant

	mu        sync.RWMutex
	scopes    map[string]*Scope
	listeners []func(namespace string)
}

// NewRegistry reads every ClusterGrant before it returns, so that a hub that has just started
// reports no App as NotGranted by mistake. The watches that it starts last as long as ctx.
func NewRegistry(ctx context.Context, options Options) (*Registry, error) {
	r := &Registry{options: options, teamCaches: newTeamCaches(ctx, options)}
	var stored fleetv1.ClusterGrantList
	if err := options.Live.List(ctx, &stored); err != nil {
		return nil, fmt.Errorf("listing ClusterGrants: %w", err)
	}
	return r, r.update(ctx, stored.Items, time.Now())
}

// ScopeOf returns a namespace's scope.
func (r *Registry) ScopeOf(namespace string) *Scope {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if scope := r.scopes[namespace]; scope != nil {
		return scope
	}
	return emptyScope
}

// MayDeploy says whether a namespace may deploy anything at all.
func (r *Registry) MayDeploy(namespace string) bool { return r.ScopeOf(namespace).Check() == nil }

// Namespaces returns the namespaces that may deploy, sorted.
func (r *Registry) Namespaces() []string {
	r.mu.RLock()
	named := slices.Sorted(maps.Keys(r.scopes))
	r.mu.RUnlock()
	return slices.DeleteFunc(named, func(namespace string) bool { return !r.MayDeploy(namespace) })
}

// Source enqueues every object of a kind in a namespace when that namespace's scope changes.
func (r *Registry) Source(kind client.ObjectList) source.Source {
	return r.Changes(func(ctx context.Context, namespace string) (requests []reconcile.Request) {
		list := kind.DeepCopyObject().(client.ObjectList)
		if err := r.cache.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Listing the objects of a namespace whose grants changed failed", "namespace", namespace)
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error { // it is a list, and this never fails
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
			return nil
		})
		return requests
	})
}

// Changes enqueues the requests that requestsFor returns when a namespace's scope changes.
func (r *Registry) Changes(requestsFor func(ctx context.Context, namespace string) []reconcile.Request) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.listeners = append(r.listeners, func(namespace string) {
			for _, request := range requestsFor(ctx, namespace) {
				queue.Add(request)
			}
		})
		return nil
	})
}

// update rebuilds the scopes from the stored grants. It publishes them even if some namespace
// cannot be read, so that an error never delays the withdrawal of a grant.
func (r *Registry) update(ctx context.Context, stored []fleetv1.ClusterGrant, now time.Time) error {
	scopes := r.buildScopes(stored)
	var teams []string
	for namespace, scope := range scopes {
		if !scope.admin {
			teams = append(teams, namespace)
		}
	}
	err := r.teamCaches.start(ctx, teams, now)
	for _, namespace := range teams {
		if !r.teamCaches.has(namespace) {
			scopes[namespace].unbound = unboundMessage(namespace, r.options.HubNamespace)
		}
	}
	r.publish(scopes)
	r.teamCaches.retain(teams)
	return err
}

// buildScopes compiles the grants that have changed, and groups all valid grants by namespace.
func (r *Registry) buildScopes(stored []fleetv1.ClusterGrant) map[string]*Scope {
	slices.SortFunc(stored, func(a, b fleetv1.ClusterGrant) int { return strings.Compare(a.Name, b.Name) })
	grants, scopes := map[string]*compiledGrant{}, map[string]*Scope{}
	for i := range stored {
		grant := r.grants[stored[i].Name]
		if grant == nil || !equality.Semantic.DeepEqual(grant.spec, stored[i].Spec) {
			grant = compile(&stored[i])
		}
		grants[grant.name] = grant
		if grant.invalid != nil {
			continue
		}
		for _, namespace := range grant.spec.Namespaces {
			if scopes[namespace] == nil {
				scopes[namespace] = &Scope{namespace: namespace}
			}
			scopes[namespace].grants = append(scopes[namespace].grants, grant)
		}
	}
	for _, namespace := range r.options.AdminNamespaces {
		scopes[namespace] = AdminScope
	}
	r.grants = grants
	return scopes
}

// publish replaces the scopes and notifies the listeners of those that changed. An unchanged scope keeps its pointer.
func (r *Registry) publish(scopes map[string]*Scope) {
	var changed []string
	r.mu.Lock()
	for namespace, scope := range scopes {
		if last := r.scopes[namespace]; last != nil && last.unbound == scope.unbound && slices.Equal(last.grants, scope.grants) {
			scopes[namespace] = last
		} else {
			changed = append(changed, namespace)
		}
	}
	for namespace := range r.scopes {
		if scopes[namespace] == nil {
			changed = append(changed, namespace)
		}
	}
	r.scopes = scopes
	listeners := r.listeners
	r.mu.Unlock()

	for _, namespace := range changed {
		for _, listener := range listeners {
			listener(namespace)
		}
	}
}
