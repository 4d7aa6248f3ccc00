// Package server puts a hub together from its parts, and runs it.
package server

import (
	"context"
	"errors"
	"fmt"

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
	"pennant.dev/pennant/hub/internal/broker/endpoint"
	"pennant.dev/pennant/hub/internal/controller"
	"pennant.dev/pennant/hub/internal/controller/access"
	"pennant.dev/pennant/hub/internal/controller/enrol"
	"pennant.dev/pennant/hub/internal/controller/preview"
	"pennant.dev/pennant/hub/internal/controller/profile"
	"pennant.dev/pennant/hub/internal/controller/revision"
	"pennant.dev/pennant/hub/internal/grant"
	"pennant.dev/pennant/hub/internal/server/crds"
	"pennant.dev/pennant/hub/internal/state"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
	msgserver "pennant.dev/pennant/messaging/server"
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
	grants, err := grant.NewRegistry(ctx, grant.Options{Config: restConfig, Live: live, HubNamespace: options.Namespace, AdminNamespaces: options.AdminNamespaces})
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
	if err := addControllers(mgr, self, live, grants, certificates, options); err != nil {
		return fmt.Errorf("setting up the controllers: %w", err)
	}
	return mgr.Start(ctx)
}

func addControllers(mgr manager.Manager, self *replica, live client.Client, grants *grant.Registry, certificates *certificate.Server, options Options) error {
	now := clock.RealClock{}
	blobs := func(namespace string) blob.Store {
		return blob.Store{Client: live, Owner: blob.Hub, Namespace: namespace}
	}
	keys := &enrol.Keyring{Cache: mgr.GetCache()}
	wire := &brokerRunner{listen: options.Listen, replica: self, certificates: certificates, keys: keys, sessions: access.SessionAuthorizer{Cache: mgr.GetCache()}, started: make(chan struct{})}

	rotator := enrol.NewRotator(live)
	announcer := &endpoint.Announcer{Client: mgr.GetClient(), Namespace: options.Namespace, Endpoint: func() messaging.Endpoint {
		return certificates.Endpoint(options.Addresses, options.AlsoTrust)
	}}

	fleet, err := controller.Setup(mgr, controller.Options{
		Namespace: options.Namespace,
		Revisions: revision.Options{Grants: grants, Blobs: blobs, Clock: now},
		State: state.Options{
			Secrets:    mgr.GetCache(),
			Blobs:      func(namespace string) state.BlobReader { return blobs(namespace) },
			Heartbeat:  options.Heartbeat,
			Clock:      now,
			Nudge:      wire.nudger(msgserver.Nudge),
			Endpoint:   announcer.IfChanged,
			KeyOffered: rotator.Offer,
		},
	})
	if err != nil {
		return err
	}
	previews, err := preview.Setup(mgr, preview.Options{Live: live, Grants: grants, Blobs: blobs, Nudge: wire.nudger(msgserver.NudgePreview), Clock: now})
	if err != nil {
		return err
	}
	desk, err := access.Setup(mgr, access.Options{Live: live, Grants: grants, Endpoint: announcer.Endpoint, Nudge: wire.nudger(msgserver.NudgeAccess), Clock: now})
	if err != nil {
		return err
	}
	return errors.Join(
		grants.Setup(mgr),
		enrol.SetupTokens(mgr, announcer.Endpoint, now),
		enrol.Index(mgr.GetFieldIndexer()),
		mgr.Add(rotator),
		mgr.Add(announcer),
		mgr.Add(wire),
		mgr.Add(manager.RunnableFunc(self.watchLead)),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			if !wire.waitForStart(ctx) {
				return nil
			}
			if err := controller.Load(ctx, mgr.GetCache(), options.Namespace, fleet, self.previousLeadership()); err != nil {
				return err
			}
			return wire.serve(ctx, fleet, previews, desk, enrol.NewRegistrar(live, keys, now))
		})),
		profile.Setup(mgr, options.ClusterProfileNamespace),
		serveHealth(mgr, options.HealthAddress, wire.ready, certificates),
	)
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
	return manager.New(restConfig, manager.Options{
		Scheme: crds.Scheme(),
		Cache: cache.Options{
			DefaultTransform: transformForCache,
			NewInformer:      newInformer,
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
