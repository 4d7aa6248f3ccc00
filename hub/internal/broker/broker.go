// Package broker runs the NATS server that agents dial, over WebSocket and TLS, or guards an
// external cluster of them. It stores nothing, and lets each agent use only its own subjects.
package broker

import (
	"crypto/tls"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/types"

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
	// KeyOf returns the key that may speak for a cluster, or "".
	KeyOf func(cluster string) string
	// Visitor returns the cluster that an AccessRequest's key may visit and until when, or else "".
	Visitor func(request types.UID, key string) (cluster string, until time.Time)
	Log     logr.Logger
}

// Broker is the hub's hold on the NATS servers that agents dial.
type Broker struct {
	// Conn is the hub's own connection, which may use any subject.
	Conn    *nats.Conn
	servers servers
}

// servers hold the connections that a gate has admitted.
type servers interface {
	// review closes those of a party that the gate would not admit now.
	review(party string)
	// ready says why an agent that dials now would not reach the leader, if that is known.
	ready() error
	close()
}

// Start starts a broker, which runs until it is closed.
func Start(options Options) (broker *Broker, err error) {
	gate := newGate(options)
	if options.External != nil {
		broker, err = options.External.connect(options.Log, gate)
	} else {
		broker, err = embed(options, gate)
	}
	if err != nil {
		return nil, err
	}
	err = msgserver.OnDisconnect(broker.Conn, func(party, cause string) {
		if gate.ban(party) {
			options.Log.Info("Cutting off a misbehaving agent", "agent", party, "cause", cause, "for", banTime.String())
			broker.servers.review(party)
		}
	})
	if err != nil {
		broker.Close()
		return nil, fmt.Errorf("listening to the other replicas: %w", err)
	}
	return broker, nil
}

// Kick closes the connections that go by a name, unless their key would be admitted
// again. So call it once the key is forgotten, and on every replica. It does not block.
func (b *Broker) Kick(name string) { b.servers.review(name) }

// Ready says why agents should not be sent to this replica yet, or nil.
func (b *Broker) Ready() error { return b.servers.ready() }

// Close stops the broker.
func (b *Broker) Close() {
	b.Conn.Close()
	b.servers.close()
}
