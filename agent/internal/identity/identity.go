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
	// Waits, as multiples of Keeper.Pace.
	lookEvery    = 2
	longestRetry = 10
	refusedRetry = 30
	pendingRetry = 300
)

// Keeper looks after the identity of one agent.
type Keeper struct {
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
	// Tried, if set, is told how each attempt to enrol has ended.
	Tried func(error)
	// Pace is the shortest wait between tries, to which the others are in proportion.
	Pace time.Duration

	secret corev1.Secret
	known  record
	// unrecognised is raised each time that the hub turns the key away.
	unrecognised atomic.Bool
	// pending is true while the hub has yet to accept the enrolment.
	pending atomic.Bool
	tried   attempt
	running *connection
}

// connection is a session that runs in the background, under one enrolment.
type connection struct {
	cluster, token string
	session        *msgclient.Session
	custodian      *custodian
	hangUp         func()
}

// Run keeps the agent enrolled and connected until ctx ends. It never gives up,
// and a session that has started needs no API server.
func (k *Keeper) Run(ctx context.Context) {
	log := logr.FromContextOrDiscard(ctx)
	var failing bool
	defer k.hangUp()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := k.tend(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			log.Info("Cannot read or store the agent's identity; still trying", "cause", err.Error())
		}
		failing = err != nil
	}, lookEvery*k.Pace)
}

func (k *Keeper) tend(ctx context.Context) error {
	if err := k.refresh(ctx); err != nil {
		return err
	}
	// A stored identity connects first, since a new token may lead nowhere.
	k.follow(ctx)
	if err := k.heed(ctx); err != nil {
		return err
	}
	k.follow(ctx)
	defer k.follow(ctx)
	return k.enrolIfDue(ctx)
}

// follow brings the session into line with what is stored. Only a new enrolment ends it.
func (k *Keeper) follow(ctx context.Context) {
	switch running := k.running; {
	case k.known.cluster == "":
	case running == nil || running.cluster != k.known.cluster || running.token != k.known.spent:
		k.hangUp()
		k.running = k.connect(ctx, k.known)
	case running.custodian.keep(k.known):
		running.session.Changed()
	}
}

func (k *Keeper) hangUp() {
	if k.running != nil {
		k.running.hangUp()
	}
}

// heed stores what the hub last advised. If that fails, the hub advises it again.
func (k *Keeper) heed(ctx context.Context) error {
	if k.running == nil {
		return nil
	}
	before, news := k.known, k.running.custodian.takeNews()
	if news.seed == "" {
		return nil
	}
	// Refusals from before this reply are no reason to enrol again. A later one will be repeated.
	k.unrecognised.Store(false)
	if k.pending.Swap(false) {
		k.tried = attempt{}
		k.tell(nil)
	}
	advised, err := before.after(news)
	if err == nil {
		err = k.update(ctx, advised)
	}
	log := logr.FromContextOrDiscard(ctx)
	if endpoint := k.known.endpoint(); endpoint.Digest() != before.endpoint().Digest() {
		log.Info("Stored the hub's new addresses and CAs", "addresses", endpoint.Addresses, "pins", endpoint.Pins())
	}
	if k.known.seed != before.seed {
		log.Info("The agent now uses another key")
	}
	return err
}

func (k *Keeper) refresh(ctx context.Context) (err error) {
	if k.known.clusterUID == "" {
		if k.known.clusterUID, err = k.ClusterUID(ctx); err != nil {
			return err
		}
	}
	stored, err := k.load(ctx)
	if err == nil {
		k.known = stored
	}
	return err
}

func (k *Keeper) dialled(endpoint messaging.Endpoint) messaging.Endpoint {
	endpoint.Network = k.Network
	if len(k.Addresses) > 0 {
		endpoint.Addresses = k.Addresses
	}
	return endpoint
}

func (k *Keeper) connect(ctx context.Context, r record) *connection {
	c := &connection{cluster: r.cluster, token: r.spent, custodian: &custodian{dialled: k.dialled, ownAddresses: len(k.Addresses) > 0}}
	c.custodian.keep(r)
	endpoint, key := c.custodian.Credentials()
	c.session = k.NewSession(endpoint, msgclient.Identity{Cluster: r.cluster, Key: key})
	c.session.SetCredentialStore(c.custodian)
	k.unrecognised.Store(false)

	ctx, cancel := context.WithCancel(ctx)
	var running wait.Group
	running.StartWithContext(ctx, func(ctx context.Context) { k.persist(ctx, c) })
	c.hangUp = func() {
		cancel()
		running.Wait()
	}
	return c
}

// persist keeps offering keys that the hub does not know, since the hub may yet
// be restored.
func (k *Keeper) persist(ctx context.Context, c *connection) {
	backoff, logged := k.newBackoff(), false
	for {
		started := time.Now()
		err := c.session.Run(ctx)
		for err != nil && !c.custodian.turnedAway() {
			err = c.session.Run(ctx)
		}
		if err == nil {
			return
		}
		if time.Since(started) > refusedRetry*k.Pace {
			backoff, logged = k.newBackoff(), false
		}
		if !logged && !k.pending.Load() {
			logr.FromContextOrDiscard(ctx).Error(err, "The installed Apps keep running, and the agent keeps trying to connect. "+
				"If its key was revoked, give it a new token with 'pennant join' or 'pennant token create'")
		}
		logged = true
		k.unrecognised.Store(true)
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff.Step()):
		}
	}
}

// newBackoff returns waits that double from Pace to longestRetry. Jitter shortens each by up to half.
func (k *Keeper) newBackoff() wait.Backoff {
	return wait.Backoff{Duration: k.Pace / 2, Factor: 2, Jitter: 1, Steps: math.MaxInt, Cap: longestRetry * k.Pace / 2}
}
