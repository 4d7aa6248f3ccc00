// Package transport connects an agent or the CLI to a hub's broker, over WebSocket and TLS and through any proxy.
package transport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/internal/wire"
)

const connectTimeout = 20 * time.Second

// ErrNoLeader means that the broker answered, but no replica of the hub is serving requests.
var ErrNoLeader = messaging.Errorf(messaging.CodeUnavailable, "the hub has no leader yet")

// Conn is one connection to a hub. It never reconnects, so no message from an earlier connection is ever replayed.
type Conn struct {
	NATS    *nats.Conn
	Address string
	Scope   messaging.Scope
	// Done is closed when the connection closes.
	Done   <-chan struct{}
	socket *socket
}

// Dial connects to the first address that answers. The connection closes when ctx ends.
// The name is a cluster's or an exec user's. With no name, the connection can only enrol.
func Dial(ctx context.Context, endpoint messaging.Endpoint, key nkeys.KeyPair, name string) (*Conn, error) {
	public, err := key.PublicKey()
	if err != nil {
		return nil, fmt.Errorf("reading the agent's key: %w", err)
	}
	scope := messaging.ClusterScope(name)
	if name == "" {
		scope = messaging.EnrolScope(public)
	}
	return firstToAnswer(ctx, endpoint.Addresses, func(ctx context.Context, address string) (*Conn, error) {
		conn, err := open(ctx, endpoint, address, scope, nats.Name(name), nats.Nkey(public, key.Sign))
		switch {
		case err == nil:
			return conn, nil
		case !errors.Is(err, nats.ErrAuthorization):
			return nil, fmt.Errorf("connecting to %s: %w", address, err)
		case name != "":
			return nil, messaging.ErrUnknownKey
		default:
			return nil, messaging.Errorf(messaging.CodeUnavailable, "the hub at %s is busy with other enrolments; try again", address)
		}
	})
}

// open connects to one address.
func open(ctx context.Context, hub messaging.Endpoint, address string, scope messaging.Scope, auth ...nats.Option) (c *Conn, err error) {
	url, err := messaging.ParseAddress(address)
	if err != nil {
		return nil, err
	}
	site := network(hub.Network)
	tlsConfig, err := site.withExtraCAs(hub.TLSConfig(url.Hostname()))
	if err != nil {
		return nil, err
	}
	ctx, disconnect := context.WithCancel(ctx)
	// The NATS client would wait for a TLS handshake for ever.
	deadline := time.AfterFunc(wire.RequestTimeout, disconnect)
	defer func() {
		if !deadline.Stop() {
			c, err = nil, fmt.Errorf("no answer within %s: %w", wire.RequestTimeout, os.ErrDeadlineExceeded)
		}
		if err != nil {
			disconnect()
		}
	}()

	tcp, err := site.dial(ctx, url)
	if err != nil {
		return nil, err
	}
	c = &Conn{Address: address, Scope: scope, Done: ctx.Done(), socket: &socket{Conn: tcp}}
	c.NATS, err = nats.Connect(address, append(auth,
		nats.Secure(tlsConfig),
		nats.ProxyPath(url.Path),
		nats.CustomInboxPrefix(scope.Inbox()),
		nats.SetCustomDialer(c.socket),
		nats.SkipHostLookup(),
		nats.Timeout(connectTimeout),
		nats.NoReconnect(),
		nats.PingInterval(24*time.Hour), // heartbeats do this job, at the hub's pace
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		nats.ClosedHandler(func(*nats.Conn) { disconnect() }),
	)...)
	// The NATS client gives this error for any HTTP response other than an upgrade.
	if err != nil && err.Error() == "invalid websocket connection" {
		return nil, fmt.Errorf("%w: an HTTP server answered in the broker's place; "+
			"check the address's path, and that the ingress passes WebSockets on to the hub over HTTPS", err)
	}
	return c, err
}

// Request sends a request to the hub and returns the reply. If the hub refuses, the error is a *messaging.Error.
func (c *Conn) Request(ctx context.Context, verb string, body []byte) (*nats.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, wire.RequestTimeout+timeToSend(int64(len(body))))
	defer cancel()
	reply, err := c.NATS.RequestWithContext(ctx, c.Scope.Subject(verb), body)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, ErrNoLeader
	}
	if err != nil {
		return nil, fmt.Errorf("waiting for the hub's reply: %w", err)
	}
	if code := reply.Header.Get(wire.HeaderError); code != "" {
		return nil, &messaging.Error{Code: messaging.Code(code), Message: messaging.Truncate(string(reply.Data))}
	}
	return reply, nil
}

// Call is Request for a reply in JSON.
func Call[Reply any](ctx context.Context, c *Conn, verb string, body []byte) (Reply, error) {
	var reply Reply
	message, err := c.Request(ctx, verb, body)
	if err != nil {
		return reply, err
	}
	if err := json.Unmarshal(message.Data, &reply); err != nil {
		return reply, fmt.Errorf("reading the hub's reply: %w", err)
	}
	return reply, nil
}

// BytesReceived returns how many bytes have arrived on the connection.
func (c *Conn) BytesReceived() int64 { return c.socket.received.Load() }

// Ping says whether anything still arrives from the broker, which answers pings however busy the hub is.
// The timeout is extended by the time that the bytes already written may take to leave.
func (c *Conn) Ping(ctx context.Context, timeout time.Duration) bool {
	received := c.BytesReceived()
	ctx, cancel := context.WithTimeout(ctx, timeout+min(timeToSend(c.socket.unanswered.Load()), 2*wire.RequestTimeout))
	defer cancel()
	return c.NATS.FlushWithContext(ctx) == nil || c.BytesReceived() != received
}

// headStart is how long an address is tried alone before the next one is tried in parallel.
// An address that drops packets thus costs seconds, and not a whole timeout.
const headStart = 5 * time.Second

// firstToAnswer tries addresses in order, and returns the first connection that opens.
// The connection lasts as long as the context that open was given.
func firstToAnswer(ctx context.Context, addresses []string, open func(context.Context, string) (*Conn, error)) (*Conn, error) {
	if len(addresses) == 0 {
		return nil, errors.New("no hub address is set")
	}
	type outcome struct {
		index int
		conn  *Conn
		err   error
	}
	outcomes := make(chan outcome, len(addresses))
	failures := make([]error, len(addresses))
	var cancels []context.CancelFunc
	defer func() {
		for _, cancel := range cancels {
			cancel()
		}
	}()

	for failed := 0; failed < len(addresses); {
		var next <-chan time.Time
		if index := len(cancels); index < len(addresses) {
			attempt, cancel := context.WithCancel(ctx)
			cancels, next = append(cancels, cancel), time.After(headStart)
			go func() {
				opened, err := open(attempt, addresses[index])
				outcomes <- outcome{index, opened, err}
			}()
		}
		select {
		case <-next:
		case result := <-outcomes:
			if result.err == nil {
				cancels = slices.Delete(cancels, result.index, result.index+1) // the winner stays open
				return result.conn, nil
			}
			failures[result.index] = result.err
			failed++
		}
	}
	return nil, combine(failures)
}

// combine joins the errors of all addresses. If a hub rejected the connection, only that error matters.
func combine(failures []error) error {
	for _, err := range failures {
		if errors.Is(err, messaging.ErrUnknownKey) || messaging.CodeOf(err) != "" {
			return err
		}
	}
	all := failures[0]
	for _, failure := range failures[1:] {
		all = fmt.Errorf("%w; %w", all, failure)
	}
	return all
}
