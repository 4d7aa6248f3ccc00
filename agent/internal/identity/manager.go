// Package identity makes and keeps the agent's key, enrols it with a join token,
// and keeps a session with the hub running under it.
package identity

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/messaging"
	msgclient "pennant.dev/pennant/messaging/client"
)

const (
	// Intervals, as multiples of Manager.BaseDelay.
	syncInterval = 2
	longestRetry = 10
	refusedRetry = 30
	pendingRetry = 300
)

// Manager maintains one agent's key, enrolment and session.
type Manager struct {
	// Client must read from the API server.
	Client    client.Client
	Namespace string
	// TokenSecret names the Secret that holds a join token, if there is one.
	TokenSecret string
	Name        Name
	// Addresses, if set, are dialled in place of the hub's own.
	Addresses []string
	Network   messaging.Network
	// ClusterUID identifies the cluster.
	ClusterUID func(context.Context) (types.UID, error)
	// NewSession is called at the start, if the key is enrolled, and on each enrolment.
	NewSession func(messaging.Endpoint, msgclient.Identity) *msgclient.Session
	// OnEnrolment, if set, is called with the result of each attempt to enrol.
	OnEnrolment func(error)
	// BaseDelay is the shortest wait between retries. The other intervals are multiples of it.
	BaseDelay time.Duration

	secret  corev1.Secret
	current record
	// keyRejected is set each time that the hub rejects the key.
	keyRejected atomic.Bool
	// pending is true while the hub has yet to accept the enrolment.
	pending     atomic.Bool
	lastAttempt attempt
	running     *connection
}

// connection is a session that runs in the background, under one enrolment.
type connection struct {
	cluster, token string
	session        *msgclient.Session
	credentials    *credentialStore
	disconnect     func()
}

// Run keeps the agent enrolled and connected until ctx ends. It never gives up,
// and a session that has started needs no API server.
func (m *Manager) Run(ctx context.Context) {
	log := logr.FromContextOrDiscard(ctx)
	var failing bool
	defer m.disconnect()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := m.reconcile(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			log.Info("Cannot read or store the agent's identity; still trying", "cause", err.Error())
		}
		failing = err != nil
	}, syncInterval*m.BaseDelay)
}

func (m *Manager) reconcile(ctx context.Context) error {
	if err := m.refresh(ctx); err != nil {
		return err
	}
	// Connect with the stored identity before trying a new token, which may not work.
	m.syncSession(ctx)
	if err := m.storeReply(ctx); err != nil {
		return err
	}
	m.syncSession(ctx)
	defer m.syncSession(ctx)
	return m.enrolIfDue(ctx)
}

// syncSession starts the session, or updates it from the stored record. Only a new enrolment restarts it.
func (m *Manager) syncSession(ctx context.Context) {
	switch running := m.running; {
	case m.current.cluster == "":
	case running == nil || running.cluster != m.current.cluster || running.token != m.current.usedToken:
		m.disconnect()
		m.running = m.connect(ctx, m.current)
	case running.credentials.setRecord(m.current):
		running.session.Changed()
	}
}

func (m *Manager) disconnect() {
	if m.running != nil {
		m.running.disconnect()
	}
}

// storeReply stores the changes that the hub's latest reply asks for. If that fails, the hub asks again.
func (m *Manager) storeReply(ctx context.Context) error {
	if m.running == nil {
		return nil
	}
	before, reply := m.current, m.running.credentials.takeReply()
	if reply.seed == "" {
		return nil
	}
	// The hub has accepted the key, so earlier rejections are no reason to enrol again. If it rejects the key now, the flag is set again.
	m.keyRejected.Store(false)
	if m.pending.Swap(false) {
		m.lastAttempt = attempt{}
		m.notify(nil)
	}
	updated, err := before.applyReply(reply)
	if err == nil {
		err = m.update(ctx, updated)
	}
	log := logr.FromContextOrDiscard(ctx)
	if endpoint := m.current.endpoint(); endpoint.Digest() != before.endpoint().Digest() {
		log.Info("Stored the hub's new addresses and CAs", "addresses", endpoint.Addresses, "pins", endpoint.Pins())
	}
	if m.current.seed != before.seed {
		log.Info("The agent now uses another key")
	}
	return err
}

func (m *Manager) refresh(ctx context.Context) (err error) {
	if m.current.clusterUID == "" {
		if m.current.clusterUID, err = m.ClusterUID(ctx); err != nil {
			return err
		}
	}
	stored, err := m.load(ctx)
	if err == nil {
		m.current = stored
	}
	return err
}

func (m *Manager) siteEndpoint(endpoint messaging.Endpoint) messaging.Endpoint {
	endpoint.Network = m.Network
	if len(m.Addresses) > 0 {
		endpoint.Addresses = m.Addresses
	}
	return endpoint
}

func (m *Manager) connect(ctx context.Context, r record) *connection {
	credentials := &credentialStore{siteEndpoint: m.siteEndpoint, ownAddresses: len(m.Addresses) > 0}
	c := &connection{cluster: r.cluster, token: r.usedToken, credentials: credentials}
	c.credentials.setRecord(r)
	endpoint, key := c.credentials.Credentials()
	c.session = m.NewSession(endpoint, msgclient.Identity{Cluster: r.cluster, Key: key})
	c.session.SetCredentialStore(c.credentials)
	m.keyRejected.Store(false)

	ctx, cancel := context.WithCancel(ctx)
	var running wait.Group
	running.StartWithContext(ctx, func(ctx context.Context) { m.runSession(ctx, c) })
	c.disconnect = func() {
		cancel()
		running.Wait()
	}
	return c
}

// runSession runs a session until ctx ends. It keeps retrying keys that the hub rejects, since the hub may yet be restored from a backup.
func (m *Manager) runSession(ctx context.Context, c *connection) {
	backoff, logged := m.newBackoff(), false
	for {
		started := time.Now()
		err := c.session.Run(ctx)
		for err != nil && !c.credentials.nextKey() {
			err = c.session.Run(ctx)
		}
		if err == nil {
			return
		}
		if time.Since(started) > refusedRetry*m.BaseDelay {
			backoff, logged = m.newBackoff(), false
		}
		if !logged && !m.pending.Load() {
			logr.FromContextOrDiscard(ctx).Error(err, "The installed Apps keep running, and the agent keeps trying to connect. "+
				"If its key was revoked, give it a new token with 'pennant join' or 'pennant token create'")
		}
		logged = true
		m.keyRejected.Store(true)
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff.Step()):
		}
	}
}

// newBackoff returns waits that double from BaseDelay to longestRetry. Jitter shortens each by up to half.
func (m *Manager) newBackoff() wait.Backoff {
	return wait.Backoff{Duration: m.BaseDelay / 2, Factor: 2, Jitter: 1, Steps: math.MaxInt, Cap: longestRetry * m.BaseDelay / 2}
}
