package grant

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-multierror"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/messaging/blob"
)

const (
	// rightsRecheck is how often the hub checks that it may still read a namespace.
	// An open watch keeps working after its RoleBinding is deleted.
	rightsRecheck = time.Minute
	syncTimeout   = 30 * time.Second
)

// InputCacheOptions says which Secrets and ConfigMaps to cache in some namespaces: all that an App could refer to.
func InputCacheOptions(namespaces ...string) map[client.Object]cache.ByObject {
	in := map[string]cache.Config{}
	for _, namespace := range namespaces {
		in[namespace] = cache.Config{}
	}
	notBlob, _ := labels.NewRequirement(blob.Label, selection.DoesNotExist, nil) // the label is a valid constant
	return map[client.Object]cache.ByObject{
		&corev1.ConfigMap{}: {Namespaces: maps.Clone(in)},
		&corev1.Secret{}: {
			Namespaces: in, Label: labels.NewSelector().Add(*notBlob), Field: fields.OneTermNotEqualSelector("type", "helm.sh/release.v1"),
		},
	}
}

// teamCaches caches the Secrets and ConfigMaps of teams' namespaces. Those come and
// go while the hub runs, and a manager's cache is fixed when it is made.
type teamCaches struct {
	// lifetime ends when the hub stops.
	lifetime context.Context
	config   *rest.Config
	live     client.Client

	mu            sync.RWMutex
	teams         map[string]*teamCache
	subscriptions []subscription
}

// teamCache is the synced cache of one namespace.
type teamCache struct {
	cache.Cache
	stop      context.CancelFunc
	checkedAt time.Time
}

func newTeamCaches(lifetime context.Context, options Options) *teamCaches {
	return &teamCaches{lifetime: lifetime, config: options.Config, live: options.Live, teams: map[string]*teamCache{}}
}

func (c *teamCaches) get(namespace string) *teamCache {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.teams[namespace]
}

func (c *teamCaches) has(namespace string) bool { return c.get(namespace) != nil }

// start starts a cache for each namespace that the hub may read, and stops that of any it may no longer read.
func (c *teamCaches) start(ctx context.Context, namespaces []string, now time.Time) error {
	var all multierror.Group
	for _, namespace := range namespaces {
		all.Go(func() error {
			if err := c.check(ctx, namespace, now); err != nil {
				return fmt.Errorf("reading namespace %s: %w", namespace, err)
			}
			return nil
		})
	}
	return all.Wait().ErrorOrNil()
}

func (c *teamCaches) check(ctx context.Context, namespace string, now time.Time) error {
	known := c.get(namespace)
	if known != nil && now.Sub(known.checkedAt) < rightsRecheck {
		return nil
	}
	if allowed, err := mayRead(ctx, c.live, namespace); err != nil {
		return err
	} else if !allowed {
		c.stopIf(func(name string) bool { return name == namespace })
		return nil
	}
	if known == nil {
		return c.open(ctx, namespace, now)
	}
	known.checkedAt = now
	return nil
}

func (c *teamCaches) open(ctx context.Context, namespace string, now time.Time) (err error) {
	kinds, t := InputCacheOptions(namespace), &teamCache{checkedAt: now}
	t.Cache, err = cache.New(c.config, cache.Options{
		Scheme: c.live.Scheme(), Mapper: c.live.RESTMapper(), ByObject: kinds, DefaultTransform: cache.TransformStripManagedFields(),
	})
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(c.lifetime)
	t.stop = stop
	go func() { _ = t.Start(running) }() // it fails only if started twice
	if err = t.waitForSync(ctx, kinds); err == nil {
		err = c.add(ctx, namespace, t)
	}
	if err != nil {
		stop()
	}
	return err
}

func (t *teamCache) waitForSync(ctx context.Context, kinds map[client.Object]cache.ByObject) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	for kind := range kinds {
		if _, err := t.GetInformer(ctx, kind, cache.BlockUntilSynced(false)); err != nil {
			return err
		}
	}
	if !t.WaitForCacheSync(ctx) {
		return fmt.Errorf("waiting up to %s for the API server to list its Secrets and ConfigMaps: %w", syncTimeout, ctx.Err())
	}
	return nil
}

func (c *teamCaches) add(ctx context.Context, namespace string, t *teamCache) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, subscription := range c.subscriptions {
		if err := subscription.attach(ctx, t); err != nil {
			return err
		}
	}
	c.teams[namespace] = t
	return nil
}

// retain stops caching every namespace but these.
func (c *teamCaches) retain(namespaces []string) {
	c.stopIf(func(namespace string) bool { return !slices.Contains(namespaces, namespace) })
}

// stopIf stops and forgets the caches of the namespaces that match.
func (c *teamCaches) stopIf(matches func(namespace string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for namespace, t := range c.teams {
		if matches(namespace) {
			t.stop()
			delete(c.teams, namespace)
		}
	}
}
