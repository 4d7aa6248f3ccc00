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

	"github.com/go-logr/logr"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

const (
	handshakeTimeout = 15 * time.Second
	// maxSubscriptions is ample for the hub and for an agent, and bounds what a rogue one can cost.
	maxSubscriptions = 16

	// The bytes that may wait to be written to one connection. The hub's connection receives what the whole fleet sends.
	agentBacklog = 16 << 20
	hubBacklog   = 256 << 20
	// writeDeadline is how long a connection may go without reading.
	writeDeadline = 30 * time.Second
)

// embedded is a NATS server within the hub's process.
type embedded struct {
	server      *server.Server
	authorizer  *authorizer
	hubKey      string
	connections connectionTracker
	peers       *Peers
	// joined is true once the server has had a route, or this replica has led.
	joined atomic.Bool
	stop   context.CancelFunc
}

func startEmbedded(options Options, auth *authorizer) (_ *Broker, err error) {
	settings, err := settingsFor(options)
	if err != nil {
		return nil, err
	}
	hubKey, err := nkeys.CreateUser()
	if err != nil {
		return nil, fmt.Errorf("making the hub's key: %w", err)
	}
	public, _ := hubKey.PublicKey() // it cannot fail for a key that was just made
	running, stop := context.WithCancel(context.Background())
	e := &embedded{authorizer: auth, hubKey: public, peers: options.Peers, stop: stop}
	e.connections.byPrincipal = map[string][]connection{}
	settings.CustomClientAuthentication = e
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
	go e.disconnectSlowReaders(running, conn)
	return &Broker{Conn: conn, backend: e}, nil
}

func settingsFor(options Options) (*server.Options, error) {
	host, port, ok := splitAddress(options.Listen)
	if !ok {
		return nil, fmt.Errorf("cannot listen on %q; give a port, as in :8443", options.Listen)
	}
	return &server.Options{
		DontListen: true,
		NoSigs:     true,
		// Nothing uses the system account, and its internal client could connect while hubDialer is changing MaxPending.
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
		// Heartbeats find dead links. Pings only free the connections afterwards, and cost money on a metered link.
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

// start returns the hub's own connection. Agents and routes wait until it is open, so that none gets the hub's backlog limit.
func (e *embedded) start(settings *server.Options, options Options, credentials nats.Option) (conn *nats.Conn, err error) {
	connected := make(chan struct{})
	settings.Websocket.TLSConfig.GetCertificate = func(connect *tls.ClientHelloInfo) (*tls.Certificate, error) {
		<-connected
		return options.Certificate(connect)
	}
	e.server, err = server.NewServer(settings)
	if err != nil {
		return nil, fmt.Errorf("configuring the broker: %w", err)
	}
	serverLog := &serverLogger{Logger: options.Log}
	e.server.SetLogger(serverLog, false, false)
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
	if serverLog.fatal() != nil || !e.server.ReadyForConnections(handshakeTimeout) {
		conn.Close()
		return nil, errors.Join(errors.New("the broker did not start"), serverLog.fatal())
	}
	return conn, nil
}

// Check implements server.Authentication.
func (e *embedded) Check(client server.ClientAuthentication) bool {
	connect := client.GetOpts()
	if !verifySignature(connect.Nkey, client.GetNonce(), connect.Sig) {
		return false
	}
	user := &server.User{Username: connect.Nkey}
	if connect.Nkey != e.hubKey {
		granted, ok := e.register(connection{identity{connect.Name, connect.Nkey}, client.GetID()})
		if !ok {
			return false
		}
		user.ConnectionDeadline = granted.Expires
		user.Permissions = &server.Permissions{
			Publish:   &server.SubjectPermission{Allow: granted.Publish},
			Subscribe: &server.SubjectPermission{Allow: granted.Subscribe},
		}
	}
	client.RegisterUser(user)
	return true
}

// register authorizes and tracks a new connection.
func (e *embedded) register(added connection) (permissions, bool) {
	granted, ok := e.authorizer.authorizeNew(added.identity)
	if !ok {
		return permissions{}, false
	}
	for _, oldest := range e.connections.add(added, granted.MaxConnections, e.isOpen) {
		e.disconnect(oldest)
	}
	// Ask again: a recheck between the two steps above would have missed this connection.
	return e.authorizer.authorize(added.identity)
}

func (e *embedded) isOpen(c connection) bool { return e.server.GetClient(c.id) != nil }

func (e *embedded) disconnect(c connection) {
	// Closing flushes, which takes time if the client does not read. It fails only if the client has gone.
	go func() { _ = e.server.DisconnectClientByID(c.id) }()
}

func (e *embedded) recheck(principal string) {
	for _, c := range e.connections.list(principal) {
		if _, ok := e.authorizer.authorize(c.identity); !ok {
			e.disconnect(c)
		}
	}
}

// ready holds a rolling update back until the new replica has a route to the others.
// After that the replica stays ready, even during an election.
func (e *embedded) ready() error {
	if e.peers == nil || e.joined.Load() {
		return nil
	}
	leader := e.peers.Leader()
	if leader != e.peers.Address && e.server.NumRemotes() == 0 {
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

// serverLogger logs the NATS server's errors and warnings at verbosity 1, because anyone who can reach the port can cause them.
type serverLogger struct {
	logr.Logger
	failure atomic.Pointer[error]
}

// fatal returns what stopped the server, if anything has.
func (l *serverLogger) fatal() error {
	if failure := l.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (l *serverLogger) Fatalf(format string, args ...any) {
	l.failure.Store(new(fmt.Errorf(format, args...)))
}

func (l *serverLogger) Errorf(format string, args ...any) {
	if detail := l.V(1); detail.Enabled() {
		detail.Info(fmt.Sprintf(format, args...))
	}
}

func (l *serverLogger) Warnf(format string, args ...any) { l.Errorf(format, args...) }
func (*serverLogger) Noticef(string, ...any)             {}
func (*serverLogger) Debugf(string, ...any)              {}
func (*serverLogger) Tracef(string, ...any)              {}
