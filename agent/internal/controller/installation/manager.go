// Package installation does what the controllers of every kind of installation
// have in common: dependencies, the target namespace, copied Secrets, and status.
package installation

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"pennant.dev/pennant/agent/internal/check"
	"pennant.dev/pennant/agent/internal/helm/memory"
	"pennant.dev/pennant/agent/internal/kube/configmap"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging/blob"
	msgclient "pennant.dev/pennant/messaging/client"
	"pennant.dev/pennant/messaging/worker"
)

// pollInterval is how often to check something that no watch covers.
const pollInterval = 10 * time.Second

// Manager holds the clients and settings that the chart, NATS and operator controllers share, and runs their common steps.
type Manager struct {
	// Namespace is the agent's own. It holds the installations and their blobs.
	Namespace string
	// StoreNamespace is that of the image stores, if the cluster has any.
	StoreNamespace string
	// Release is the name of the agent's own Helm release, in its own namespace.
	Release string
	// HubConnected says whether the hub answers heartbeats.
	HubConnected func() bool
	// Session returns the session with the hub, or nil if the agent has not enrolled.
	Session func() *msgclient.Session
	// DialHub makes a new connection to the hub, and closes it.
	DialHub func(context.Context) error
	// Blobs holds the content that installations name by digest.
	Blobs blob.Store
	// Adoption holds what the hub has said of adopters and unclaimed Apps.
	Adoption *AdoptionStore
	// Clock times conditions and grace periods.
	Clock clock.Clock
	// AgentClient never impersonates an App's account. Use it for the agent's own objects.
	AgentClient client.Client
	// Workers render charts, and Memory limits the size of unpacked releases. Both last as long as the process.
	Workers *worker.Pool
	Memory  *memory.Budget

	client client.Client
	cache  client.Reader
	copies cache.Cache
	events events.EventRecorder
	// watches holds a *trial.Watch for the UID of each installation that is on trial.
	watches sync.Map
	checks  *check.Runner
	// queues maps the type of each kind of installation to its controller's work queue.
	queues sync.Map
}

// NewManager needs a controller manager that was made with ControllerRuntimeOptions.
func NewManager(mgr manager.Manager, namespace string, clock clock.Clock) (*Manager, error) {
	copies, err := newCopyCache(mgr)
	if err != nil {
		return nil, fmt.Errorf("watching copied Secrets: %w", err)
	}
	own, err := newAgentClient(mgr)
	if err != nil {
		return nil, fmt.Errorf("making a client: %w", err)
	}
	m := &Manager{
		Namespace:   namespace,
		Blobs:       blob.Store{Client: own, Owner: blob.Agent, Namespace: namespace},
		Adoption:    &AdoptionStore{configMap: configmap.New(own, namespace, adoptersName)},
		Clock:       clock,
		AgentClient: own,
		client:      mgr.GetClient(),
		cache:       mgr.GetCache(),
		copies:      copies,
		events:      mgr.GetEventRecorder(FieldManager),
	}
	m.checks = check.NewRunner(m.client, clock, m.enqueue)
	return m, nil
}

// Blocker says why an installation cannot proceed yet. It becomes the Installed condition.
type Blocker struct {
	Status  metav1.ConditionStatus
	Reason  string
	Message string
	// RecheckIn is when to reconcile again. It is zero if a watch will trigger that.
	RecheckIn time.Duration
}

// Prepare runs the steps that precede an install or upgrade: it checks cordons and dependencies, starts a trial, creates the target
// namespace and copies Secrets. Call it on every reconcile, since it also restores the copies. If it returns a blocker, write nothing.
//
// Set applied if the desired content is already installed. Dependencies that are not ready then do not block it.
func (m *Manager) Prepare(ctx context.Context, installation agentv1.Installation, applied bool) (*Blocker, error) {
	if blocker := m.CheckCordon(installation, applied); blocker != nil {
		return blocker, nil
	}
	if blocker, err := m.checkDependencies(ctx, installation, applied); blocker != nil || err != nil {
		return blocker, err
	}
	if err := m.startTrialIfDue(ctx, installation); err != nil {
		return nil, err
	}
	if blocker, err := m.ensureNamespace(ctx, installation.Assigned().TargetNamespace, applied); blocker != nil || err != nil {
		return blocker, err
	}
	return m.copySecrets(ctx, installation)
}

// PrepareRemoval blocks an uninstall during a cordon, and until the dependants that are also being removed have gone.
func (m *Manager) PrepareRemoval(ctx context.Context, installation agentv1.Installation) (*Blocker, error) {
	if blocker := m.CheckCordon(installation, false); blocker != nil {
		return blocker, nil
	}
	all, err := List(ctx, m.AgentClient, m.Namespace)
	if err != nil {
		return nil, err
	}
	blocker := dependantBlocker(installation, all)
	if blocker == nil {
		installation.Observed().RemovalStarted = true
	}
	return blocker, nil
}

// ContentMissing returns the blocker for a blob that is not stored. When the hub sees its reason, it sends the blob again.
func ContentMissing(what string) *Blocker {
	return &Blocker{
		Status: metav1.ConditionFalse, Reason: agentv1.ReasonContentMissing, RecheckIn: pollInterval,
		Message: fmt.Sprintf("The agent's stored copy of the %s was deleted; the hub sends it again once the agent is connected", what),
	}
}

func (m *Manager) checkDependencies(ctx context.Context, installation agentv1.Installation, applied bool) (*Blocker, error) {
	if len(installation.Assigned().DependsOn) == 0 {
		return nil, nil
	}
	// Read from the API server, because the cache could still show a dependency as ready on its earlier content.
	var reader client.Reader = m.AgentClient
	if applied {
		reader = m.cache
	}
	all, err := List(ctx, reader, m.Namespace)
	if err != nil {
		return nil, err
	}
	return dependencyBlocker(installation, all, applied), nil
}

func (m *Manager) ensureNamespace(ctx context.Context, name string, applied bool) (*Blocker, error) {
	if blocker := CheckNamespace(ctx, name); blocker != nil {
		return blocker, nil
	}
	// Helm gives this label to a namespace that it creates, and older policies select on it.
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"name": name}}}
	err := m.AgentClient.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)
	if apierrors.IsNotFound(err) {
		SetPodSecurity(ctx, namespace)
		err = client.IgnoreAlreadyExists(m.AgentClient.Create(ctx, namespace))
	}
	switch {
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err):
		return &Blocker{
			Status: metav1.ConditionFalse, Reason: agentv1.ReasonInstallFailed, RecheckIn: time.Minute,
			Message: fmt.Sprintf("Namespace %s cannot be created; create it by hand, or allow it: %v", name, err),
		}, nil
	case err != nil:
		return nil, fmt.Errorf("creating namespace %s: %w", name, err)
	case namespace.DeletionTimestamp != nil:
		return &Blocker{
			Status: metav1.ConditionUnknown, Reason: agentv1.ReasonPending, RecheckIn: pollInterval,
			Message: fmt.Sprintf("Namespace %s is being deleted, and will be created again once it has gone", name),
		}, nil
	}
	return m.EnsurePodSecurity(ctx, name, applied)
}
