package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

const (
	handshakeTimeout = 15 * time.Second
	// maxSubscriptions is ample for the hub and for an agent, and bounds what a rogue one can cost.
	maxSubscriptions = 16

	// The bytes that may wait to be written to one connection. The hub's takes what the whole fleet sends.
	agentBacklog = 16 << 20
	hubBacklog   = 256 << 20
	// writeDeadline is how long a connection may go without reading.
	writeDeadline = 30 * time.Second
)

// embedded is a NATS server within the hub's process.
type embedded struct {
	server *server.Server
	gate   *gate
	hubKey string
	seats  seating
	peers  *Peers
	// joined is true once the server has had a route, or this replica has led.
	joined atomic.Bool
	stop   context.CancelFunc
}

func embed(options Options, gate *gate) (_ *Broker, err error) {
	settings, err := settingsFor(options)
	if err != nil {
		return nil, err
	}
	hubKey, err := nkeys.CreateUser()
	if err != nil {
		return nil, fmt.Errorf("making the hub's key: %w", err)
	}
	e := &embedded{gate: gate, peers: options.Peers}
	if e.hubKey, err = hubKey.PublicKey(); err != nil {
		return nil, fmt.Errorf("making the hub's key: %w", err)
	}
	settings.CustomClientAuthentication = e

	var running context.Context
	running, e.stop = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			e.close()
		}
	}()
	if e.peers != nil {
		if err := e.peers.configure(running, settings); err != nil {
			return nil, err
		}
	}

	conn, err := e.start(settings, options, nats.Nkey(e.hubKey, hubKey.Sign))
	if err != nil {
		return nil, err
	}
	go e.watchReaders(running, conn)
	return &Broker{Conn: conn, servers: e}, nil
}

func settingsFor(options Options) (*server.Options, error) {
	host, port, ok := splitAddress(options.Listen)
	if !ok {
		return nil, fmt.Errorf("cannot listen on %q; give a port, as in :8443", options.Listen)
	}
	return &server.Options{
		DontListen: true,
		NoSigs:     true,
		// Nothing uses one, and its own client would open at any moment while hubDialer changes MaxPending.
		NoSystemAccount: true,
		Websocket: server.WebsocketOpts{
			Host:             host,
			Port:             port,
			HandshakeTimeout: handshakeTimeout,
			TLSConfig:        &tls.Config{MinVersion: tls.VersionTLS12},
		},
		AlwaysEnableNonce: true,
		AuthTimeout:       handshakeTimeout.Seconds(),
		// Otherwise any authentication slower than 2 s fails, and a reconnect storm never ends.
		DisableShortFirstPing: true,
		// Heartbeats find dead links. Pings only clear up after them, and cost a metered link.
		PingInterval:  15 * time.Minute,
		MaxSubs:       maxSubscriptions,
		MaxPending:    agentBacklog,
		WriteDeadline: writeDeadline,
		// The default would remember as many as there are agents.
		MaxClosedClients: 1000,
	}, nil
}

func splitAddress(address string) (host string, port int, ok bool) {
	host, portText, _ := net.SplitHostPort(address)
	port, err := strconv.Atoi(portText)
	return host, port, err == nil && port > 0
}

// start returns the hub's own connection. Agents and routes wait until it is open, so that none of them gets the hub's backlog limit.
func (e *embedded) start(settings *server.Options, options Options, credentials nats.Option) (conn *nats.Conn, err error) {
	connected := make(chan struct{})
	settings.Websocket.TLSConfig.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		<-connected
		return options.Certificate(hello)
	}
	if e.server, err = server.NewServer(settings); err != nil {
		return nil, fmt.Errorf("configuring the broker: %w", err)
	}
	complaints := &logger{Logger: options.Log}
	e.server.SetLogger(complaints, false, false)
	e.server.Start()

	conn, err = nats.Connect("", nats.InProcessServer(hubDialer{e.server, settings}), credentials,
		nats.Timeout(handshakeTimeout), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))
	close(connected)
	if e.peers != nil {
		// With no port for plain clients, the server leaves this call to us, and cannot shut down without it.
		e.server.StartRouting(connected)
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to the broker: %w", err)
	}
	if complaints.fatal() != nil || !e.server.ReadyForConnections(handshakeTimeout) {
		conn.Close()
		return nil, errors.Join(errors.New("the broker did not start"), complaints.fatal())
	}
	return conn, nil
}

// Check implements server.Authentication.
func (e *embedded) Check(client server.ClientAuthentication) bool {
	hello := client.GetOpts()
	if !signed(hello.Nkey, client.GetNonce(), hello.Sig) {
		return false
	}
	user := &server.User{Username: hello.Nkey}
	if hello.Nkey != e.hubKey {
		granted, ok := e.seat(seat{claim{hello.Name, hello.Nkey}, client.GetID()})
		if !ok {
			return false
		}
		user.ConnectionDeadline = granted.Until
		user.Permissions = &server.Permissions{
			Publish:   &server.SubjectPermission{Allow: granted.Publish},
			Subscribe: &server.SubjectPermission{Allow: granted.Subscribe},
		}
	}
	client.RegisterUser(user)
	return true
}

func (e *embedded) seat(newcomer seat) (pass, bool) {
	granted, ok := e.gate.admit(newcomer.claim)
	if !ok {
		return pass{}, false
	}
	for _, oldest := range e.seats.take(newcomer, granted.Seats, e.open) {
		e.disconnect(oldest)
	}
	// A review that came between the two steps above has missed this connection.
	return e.gate.decide(newcomer.name, newcomer.key)
}

func (e *embedded) open(s seat) bool { return e.server.GetClient(s.connection) != nil }

func (e *embedded) disconnect(s seat) {
	// Closing flushes, which takes time if the client does not read. It fails only if the client has gone.
	go func() { _ = e.server.DisconnectClientByID(s.connection) }()
}

func (e *embedded) review(party string) {
	for _, s := range e.seats.of(party) {
		if _, ok := e.gate.decide(s.name, s.key); !ok {
			e.disconnect(s)
		}
	}
}

// ready holds a rolling update back until the new replica has met the others. It
// stays true through an election, when no replica has a leader to offer.
func (e *embedded) ready() error {
	if e.peers == nil || e.joined.Load() {
		return nil
	}
	if leader := e.peers.Leader(); leader != e.peers.Address && e.server.NumRemotes() == 0 {
		return fmt.Errorf("there is no route to the leading replica at %q yet; the hub's pods must reach each other on that port", leader)
	}
	e.joined.Store(true)
	return nil
}

func (e *embedded) close() {
	e.stop()
	if e.server != nil {
		e.server.Shutdown()
		e.server.WaitForShutdown()
	}
}
