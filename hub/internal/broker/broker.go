// Package broker runs the NATS server that agents dial, over WebSocket and TLS, or authorizes the connections
// to an external NATS cluster. It stores nothing, and lets each agent use only its own subjects.
package broker

import (
	"crypto/tls"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"

	msgserver "pennant.dev/pennant/messaging/server"
)

// Options configure a Broker.
type Options struct {
	// Listen is a host and port, such as :8443.
	Listen string
	// Peers, if set, joins the brokers of the other replicas.
	Peers *Peers
	// External, if set, is used in place of a server of the hub's own.
	External *External
	// Certificate returns what to present to agents.
	Certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// KeyOf returns a cluster's key, or "".
	KeyOf func(cluster string) string
	// ExecGrant returns the cluster on which an AccessRequest's key may run commands, and until when. Otherwise it returns "".
	ExecGrant func(request types.UID, key string) (cluster string, until time.Time)
	Log       logr.Logger
}

// Broker is the hub's handle on the NATS servers that agents dial.
type Broker struct {
	// Conn is the hub's own connection, which may use any subject.
	Conn    *nats.Conn
	backend backend
}

// backend is the embedded server or an external cluster.
type backend interface {
	// recheck closes a principal's connections that are no longer authorized.
	recheck(principal string)
	// ready says why an agent that dials now would not reach the leader, if that is known.
	ready() error
	close()
}

// Start starts a broker, which runs until it is closed.
func Start(options Options) (broker *Broker, err error) {
	auth := &authorizer{options: options, enrolments: rate.NewLimiter(enrolPerSecond, enrolBurst), banned: cache.NewExpiring()}
	if options.External != nil {
		broker, err = options.External.connect(options.Log, auth)
	} else {
		broker, err = startEmbedded(options, auth)
	}
	if err != nil {
		return nil, err
	}
	err = msgserver.OnDisconnect(broker.Conn, func(principal, cause string) {
		if auth.ban(principal) {
			options.Log.Info("Cutting off a misbehaving agent", "agent", principal, "cause", cause, "for", banDuration.String())
			broker.backend.recheck(principal)
		}
	})
	if err != nil {
		broker.Close()
		return nil, fmt.Errorf("listening to the other replicas: %w", err)
	}
	return broker, nil
}

// Kick closes the connections with a name, unless their key is still authorized.
// Call it on every replica, after the key has been revoked. It does not block.
func (b *Broker) Kick(name string) { b.backend.recheck(name) }

// Ready says why agents should not be sent to this replica yet, or nil.
func (b *Broker) Ready() error { return b.backend.ready() }

// Close stops the broker.
func (b *Broker) Close() {
	b.Conn.Close()
	b.backend.close()
}
