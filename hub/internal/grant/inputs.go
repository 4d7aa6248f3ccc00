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
	// rightsLast is how long the hub trusts that it may still read a namespace. A watch outlives the right to start it.
	rightsLast  = time.Minute
	fillTimeout = 30 * time.Second
)

// Inputs says which Secrets and ConfigMaps to cache in some namespaces: all that an App could refer to.
func Inputs(namespaces ...string) map[client.Object]cache.ByObject {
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

// inputs caches the Secrets and ConfigMaps of teams' namespaces. Those come and
// go while the hub runs, and a manager's cache is fixed when it is made.
type inputs struct {
	running context.Context
	config  *rest.Config
	live    client.Client

	mu            sync.RWMutex
	teams         map[string]*team
	subscriptions []subscription
}

// team is the filled cache of one namespace.
type team struct {
	cache.Cache
	stop      context.CancelFunc
	checkedAt time.Time
}

func newInputs(running context.Context, options Options) *inputs {
	return &inputs{running: running, config: options.Config, live: options.Live, teams: map[string]*team{}}
}

func (i *inputs) team(namespace string) *team {
	i.mu.RLock()
	defer i.mu.RUnlock()
	return i.teams[namespace]
}

func (i *inputs) has(namespace string) bool { return i.team(namespace) != nil }

// admit caches each namespace that the hub may read, and drops any that it no longer may.
func (i *inputs) admit(ctx context.Context, namespaces []string, now time.Time) error {
	var all multierror.Group
	for _, namespace := range namespaces {
		all.Go(func() error {
			if err := i.check(ctx, namespace, now); err != nil {
				return fmt.Errorf("reading namespace %s: %w", namespace, err)
			}
			return nil
		})
	}
	return all.Wait().ErrorOrNil()
}

func (i *inputs) check(ctx context.Context, namespace string, now time.Time) error {
	known := i.team(namespace)
	if known != nil && now.Sub(known.checkedAt) < rightsLast {
		return nil
	}
	if admitted, err := mayRead(ctx, i.live, namespace); err != nil {
		return err
	} else if !admitted {
		i.drop(func(name string) bool { return name == namespace })
		return nil
	}
	if known == nil {
		return i.open(ctx, namespace, now)
	}
	known.checkedAt = now
	return nil
}

func (i *inputs) open(ctx context.Context, namespace string, now time.Time) (err error) {
	kinds, t := Inputs(namespace), &team{checkedAt: now}
	t.Cache, err = cache.New(i.config, cache.Options{
		Scheme: i.live.Scheme(), Mapper: i.live.RESTMapper(), ByObject: kinds, DefaultTransform: cache.TransformStripManagedFields(),
	})
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(i.running)
	t.stop = stop
	go func() { _ = t.Start(running) }() // it fails only if started twice
	if err = t.fill(ctx, kinds); err == nil {
		err = i.add(ctx, namespace, t)
	}
	if err != nil {
		stop()
	}
	return err
}

func (t *team) fill(ctx context.Context, kinds map[client.Object]cache.ByObject) error {
	ctx, cancel := context.WithTimeout(ctx, fillTimeout)
	defer cancel()
	for kind := range kinds {
		if _, err := t.GetInformer(ctx, kind, cache.BlockUntilSynced(false)); err != nil {
			return err
		}
	}
	if !t.WaitForCacheSync(ctx) {
		return ctx.Err()
	}
	return nil
}

func (i *inputs) add(ctx context.Context, namespace string, t *team) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, subscription := range i.subscriptions {
		if err := subscription.attach(ctx, t); err != nil {
			return err
		}
	}
	i.teams[namespace] = t
	return nil
}

// keep stops caching every namespace but these.
func (i *inputs) keep(namespaces []string) {
	i.drop(func(namespace string) bool { return !slices.Contains(namespaces, namespace) })
}

func (i *inputs) drop(picked func(namespace string) bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for namespace, t := range i.teams {
		if picked(namespace) {
			t.stop()
			delete(i.teams, namespace)
		}
	}
}
