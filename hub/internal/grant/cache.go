package grant

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NewCache makes a manager's cache, in which the Secrets and ConfigMaps of teams'
// namespaces can be read and watched like those of the admin namespaces.
func (r *Registry) NewCache(config *rest.Config, options cache.Options) (cache.Cache, error) {
	base, err := cache.New(config, options)
	if err != nil {
		return nil, err
	}
	r.cache = base
	return mergedCache{Cache: base, teamCaches: r.teamCaches}, nil
}

// mergedCache serves Secrets and ConfigMaps of teams' namespaces from teamCaches, and all else from the manager's own cache.
type mergedCache struct {
	cache.Cache
	teamCaches *teamCaches
}

func isInput(object client.Object) bool {
	switch object.(type) {
	case *corev1.Secret, *corev1.ConfigMap:
		return true
	default:
		return false
	}
}

func (m mergedCache) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if isInput(object) {
		if team := m.teamCaches.get(key.Namespace); team != nil {
			return team.Get(ctx, key, object, options...)
		}
	}
	return m.Cache.Get(ctx, key, object, options...)
}

func (m mergedCache) GetInformer(ctx context.Context, kind client.Object, options ...cache.InformerGetOption) (cache.Informer, error) {
	base, err := m.Cache.GetInformer(ctx, kind, options...)
	if err != nil || !isInput(kind) {
		return base, err
	}
	return mergedInformer{Informer: base, kind: kind, teamCaches: m.teamCaches}, nil
}

// mergedInformer also delivers the events of every team's cache.
type mergedInformer struct {
	cache.Informer
	kind       client.Object
	teamCaches *teamCaches
}

// AddEventHandlerWithOptions adds a controller's handler to the manager's informer and to every team's.
func (m mergedInformer) AddEventHandlerWithOptions(
	handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions,
) (toolscache.ResourceEventHandlerRegistration, error) {
	if err := m.teamCaches.subscribe(subscription{kind: m.kind, handler: handler}); err != nil {
		return nil, err
	}
	return m.Informer.AddEventHandlerWithOptions(handler, options)
}

// subscription is a controller's handler for one kind. It is attached to every team's cache, including those that start later.
type subscription struct {
	kind    client.Object
	handler toolscache.ResourceEventHandler
}

func (s subscription) attach(ctx context.Context, t *teamCache) error {
	informer, err := t.GetInformer(ctx, s.kind)
	if err == nil {
		_, err = informer.AddEventHandler(s.handler)
	}
	return err
}

func (c *teamCaches) subscribe(s subscription) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.teams {
		if err := s.attach(c.lifetime, t); err != nil {
			return err
		}
	}
	c.subscriptions = append(c.subscriptions, s)
	return nil
}
