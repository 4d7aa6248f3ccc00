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

// Options describe the hub that a Book serves.
type Options struct {
	Config *rest.Config
	// Live reads past the cache.
	Live client.Client
	// HubNamespace holds the hub's ServiceAccount.
	HubNamespace    string
	AdminNamespaces []string
}

// Book holds the Scope of every namespace.
type Book struct {
	options Options
	inputs  *inputs
	// cache is the manager's, once there is one.
	cache client.Reader
	// grants are by name. Only one update runs at a time.
	grants map[string]*compiled

	mu        sync.RWMutex
	scopes    map[string]*Scope
	listeners []func(namespace string)
}

// Open returns a Book that has read every ClusterGrant, so that a hub that has just
// started takes no App for ungranted. Its watches last as long as ctx.
func Open(ctx context.Context, options Options) (*Book, error) {
	b := &Book{options: options, inputs: newInputs(ctx, options)}
	var stored fleetv1.ClusterGrantList
	if err := options.Live.List(ctx, &stored); err != nil {
		return nil, fmt.Errorf("listing ClusterGrants: %w", err)
	}
	return b, b.update(ctx, stored.Items, time.Now())
}

// Of returns a namespace's scope.
func (b *Book) Of(namespace string) *Scope {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if scope := b.scopes[namespace]; scope != nil {
		return scope
	}
	return nothing
}

// Honours says whether a namespace may deploy anything at all.
func (b *Book) Honours(namespace string) bool { return b.Of(namespace).Check() == nil }

// Namespaces returns those that the hub honours, in order.
func (b *Book) Namespaces() []string {
	b.mu.RLock()
	named := slices.Sorted(maps.Keys(b.scopes))
	b.mu.RUnlock()
	return slices.DeleteFunc(named, func(namespace string) bool { return !b.Honours(namespace) })
}

// Source wakes a controller for each object of a kind in a namespace whose scope has changed.
func (b *Book) Source(kind client.ObjectList) source.Source {
	return b.Changes(func(ctx context.Context, namespace string) (requests []reconcile.Request) {
		list := kind.DeepCopyObject().(client.ObjectList)
		if err := b.cache.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Finding what a change of grants concerns failed", "namespace", namespace)
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error { // it is a list, and this never fails
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
			return nil
		})
		return requests
	})
}

// Changes wakes a controller for whatever a change to a namespace's scope concerns.
func (b *Book) Changes(concerned func(ctx context.Context, namespace string) []reconcile.Request) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.listeners = append(b.listeners, func(namespace string) {
			for _, request := range concerned(ctx, namespace) {
				queue.Add(request)
			}
		})
		return nil
	})
}

// update takes in the grants as they are stored. A withdrawal takes effect even if
// some namespace cannot be looked at.
func (b *Book) update(ctx context.Context, stored []fleetv1.ClusterGrant, now time.Time) error {
	scopes := b.draw(stored)
	var teams []string
	for namespace, scope := range scopes {
		if !scope.admin {
			teams = append(teams, namespace)
		}
	}
	err := b.inputs.admit(ctx, teams, now)
	for _, namespace := range teams {
		if !b.inputs.has(namespace) {
			scopes[namespace].obstacle = unboundMessage(namespace, b.options.HubNamespace)
		}
	}
	b.publish(scopes)
	b.inputs.keep(teams)
	return err
}

// draw compiles the grants that have changed, and sorts them all into scopes.
func (b *Book) draw(stored []fleetv1.ClusterGrant) map[string]*Scope {
	slices.SortFunc(stored, func(a, b fleetv1.ClusterGrant) int { return strings.Compare(a.Name, b.Name) })
	grants, scopes := map[string]*compiled{}, map[string]*Scope{}
	for i := range stored {
		grant := b.grants[stored[i].Name]
		if grant == nil || !equality.Semantic.DeepEqual(grant.spec, stored[i].Spec) {
			grant = compile(&stored[i])
		}
		if grants[grant.name] = grant; grant.invalid != nil {
			continue
		}
		for _, namespace := range grant.spec.Namespaces {
			if scopes[namespace] == nil {
				scopes[namespace] = &Scope{namespace: namespace}
			}
			scopes[namespace].grants = append(scopes[namespace].grants, grant)
		}
	}
	for _, namespace := range b.options.AdminNamespaces {
		scopes[namespace] = Everything
	}
	b.grants = grants
	return scopes
}

// publish keeps each scope that has not changed, and tells the listeners of the rest.
func (b *Book) publish(scopes map[string]*Scope) {
	var changed []string
	b.mu.Lock()
	for namespace, scope := range scopes {
		if last := b.scopes[namespace]; last != nil && last.obstacle == scope.obstacle && slices.Equal(last.grants, scope.grants) {
			scopes[namespace] = last
		} else {
			changed = append(changed, namespace)
		}
	}
	for namespace := range b.scopes {
		if scopes[namespace] == nil {
			changed = append(changed, namespace)
		}
	}
	b.scopes = scopes
	listeners := b.listeners
	b.mu.Unlock()

	for _, namespace := range changed {
		for _, listener := range listeners {
			listener(namespace)
		}
	}
}
