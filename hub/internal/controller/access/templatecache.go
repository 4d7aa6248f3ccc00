package access

import (
	"context"
	"fmt"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/grant"
)

// templateCache compiles each version of a template once, however many clusters it is checked against.
type templateCache struct {
	cache  client.Reader
	grants *grant.Registry

	mu       sync.Mutex
	compiled map[client.ObjectKey]*template
}

func (c *templateCache) get(stored *fleetv1.AccessTemplate) *template {
	c.mu.Lock()
	defer c.mu.Unlock()
	key, scope := client.ObjectKeyFromObject(stored), c.grants.ScopeOf(stored.Namespace)
	known := c.compiled[key]
	if known == nil || known.UID != stored.UID || known.Generation != stored.Generation || known.scope != scope {
		c.compiled[key] = compile(stored.DeepCopy(), scope)
	}
	return c.compiled[key]
}

func (c *templateCache) list(ctx context.Context) ([]*template, error) {
	var stored fleetv1.AccessTemplateList
	if err := c.cache.List(ctx, &stored, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing AccessTemplates: %w", err)
	}
	templates := make([]*template, len(stored.Items))
	for i := range stored.Items {
		templates[i] = c.get(&stored.Items[i])
	}
	return templates, nil
}

func (c *templateCache) forget(key client.ObjectKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.compiled, key)
}
