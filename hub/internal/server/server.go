// Package server puts a hub together from its parts, and runs it.
package server

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"pennant.dev/pennant/hub/internal/broker/certificate"
	"pennant.dev/pennant/hub/internal/controller/cluster/clusterapi"
	"pennant.dev/pennant/hub/internal/grant"
	"pennant.dev/pennant/hub/internal/server/crds"
	"pennant.dev/pennant/hub/internal/source/image"
)

// Run runs a hub until ctx ends, or until it loses the leadership.
func Run(ctx context.Context, restConfig *rest.Config, options Options) error {
	if err := run(ctx, restConfig, options); ctx.Err() == nil {
		return err
	}
	return nil // being told to stop is no failure, even halfway through starting
}

func run(ctx context.Context, restConfig *rest.Config, options Options) error {
	if err := options.complete(); err != nil {
		return err
	}
	ctx = log.IntoContext(ctx, log.FromContext(ctx))
	live, err := client.NewWithWatch(restConfig, client.Options{Scheme: crds.Scheme()})
	if err != nil {
		return fmt.Errorf("connecting to the API server: %w", err)
	}
	if err := crds.EnsureWithRetry(ctx, live); err != nil {
		return err
	}
	certificates, err := loadCertificates(ctx, live, options)
	if err != nil {
		return err
	}
	if options.AdminNamespaces, err = readableNamespaces(ctx, live, options.AdminNamespaces); err != nil {
		return err
	}
	grants, err := grant.NewRegistry(ctx, grant.Options{
		Config: restConfig, Live: live, HubNamespace: options.Namespace, AdminNamespaces: options.AdminNamespaces,
	})
	if err != nil {
		return err
	}
	self, err := newReplica(ctx, restConfig, live, options)
	if err != nil {
		return err
	}
	mgr, err := newManager(restConfig, self, grants, options)
	if err != nil {
		return fmt.Errorf("setting up the manager: %w", err)
	}
	if err := mgr.Add(crds.Repairer{Client: live}); err != nil {
		return fmt.Errorf("setting up the repair of CRDs: %w", err)
	}
	imageCache, err := image.Open(ctx, image.Options{
		Dir: options.ImageCacheDir, Size: options.ImageCacheSize.Value(), Clock: clock.RealClock{},
	})
	if err != nil {
		return err
	}
	defer imageCache.Close()
	parts := parts{options: options, replica: self, live: live, grants: grants, certificates: certificates, imageCache: imageCache}
	if err := parts.addTo(mgr); err != nil {
		return fmt.Errorf("setting up the controllers: %w", err)
	}
	return runManager(ctx, mgr, cmp.Or(options.CacheSyncTimeout, defaultCacheSyncTimeout))
}

// runManager runs a manager until ctx ends. A manager starts nothing until its cache is filled, and would wait for that for ever
// without a word, since an informer does not log a watch that is throttled, or whose connection is refused.
func runManager(ctx context.Context, mgr manager.Manager, cacheSyncTimeout time.Duration) error {
	// A manager that is told to stop during that wait spins, and never returns. So it is told afterwards, or left to end with the process.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan error, 1)
	go func() {
		defer stop()
		stopped <- mgr.Start(running)
	}()
	waiting, cancel := context.WithTimeout(running, cacheSyncTimeout)
	defer cancel()
	if !mgr.GetCache().WaitForCacheSync(waiting) && running.Err() == nil {
		return fmt.Errorf("the API server did not list the hub's objects within %s; check its log, and etcd's", cacheSyncTimeout)
	}
	defer context.AfterFunc(ctx, stop)()
	return <-stopped
}

// readableNamespaces leaves out admin namespaces that the hub has no rights in, as after one
// has been deleted. A cache for it would never fill, and so no controller would start.
func readableNamespaces(ctx context.Context, live client.Reader, namespaces []string) ([]string, error) {
	var usable []string
	for _, namespace := range namespaces {
		switch err := live.List(ctx, &corev1.ConfigMapList{}, client.InNamespace(namespace), client.Limit(1)); {
		case apierrors.IsForbidden(err):
			log.FromContext(ctx).Error(err, "An admin namespace is gone or lacks the hub's Role, so its Apps are not honoured; "+
				"create it, run 'pennant install' again and restart the hub", "namespace", namespace)
		case err != nil:
			return nil, fmt.Errorf("reading namespace %s: %w", namespace, err)
		default:
			usable = append(usable, namespace)
		}
	}
	return usable, nil
}

func loadCertificates(ctx context.Context, live client.Client, options Options) (*certificate.Server, error) {
	if options.TLSSecret != "" {
		return certificate.FromSecret(ctx, live, client.ObjectKey{Namespace: options.Namespace, Name: options.TLSSecret})
	}
	return certificate.SelfSigned(ctx, live, options.Namespace, options.hosts())
}

func newManager(restConfig *rest.Config, self *replica, grants *grant.Registry, options Options) (manager.Manager, error) {
	clusters, err := clusterapi.New(restConfig)
	if err != nil {
		return nil, err
	}
	return manager.New(restConfig, manager.Options{
		Scheme: crds.Scheme(),
		Cache: cache.Options{
			DefaultTransform: transformForCache,
			NewInformer:      informerFactory{clusters}.newInformer,
			ByObject:         grant.InputCacheOptions(append([]string{options.Namespace}, options.AdminNamespaces...)...),
		},
		NewCache:                            grants.NewCache,
		Controller:                          config.Controller{SkipNameValidation: new(true)}, // one process may run hubs in turn
		Metrics:                             metricsserver.Options{BindAddress: "0"},
		LeaderElection:                      true,
		LeaderElectionID:                    "pennant-hub",
		LeaderElectionResourceLockInterface: self,
		LeaderElectionReleaseOnCancel:       true,
	})
}
