package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	// A route to a replica that hangs is given up before its Lease runs out.
	routePingInterval = 3 * time.Second
	routeMaxPingsOut  = 3
	// routeRetries is how often two followers try to restore the route between them, a second apart.
	routeRetries = 300
	peerTimeout  = 5 * time.Second
)

// Peers makes the brokers of a hub's replicas one NATS cluster. Each broker keeps a route
// to the leader's broker, and discovers the others through it.
type Peers struct {
	// Address is the host and port at which the others reach this replica.
	Address string
	// TLS is for both ends of a route, and accepts only other replicas.
	TLS *tls.Config
	// Leader returns the leader's Address, or "". It must not return this replica's Address before this replica leads.
	Leader func() string
}

// configure gives a server one route, through a relay that lasts until ctx ends. Routes are
// fixed when a server starts, short of a reload that would authenticate every agent again.
func (p *Peers) configure(ctx context.Context, settings *server.Options) error {
	host, port, ok := splitAddress(p.Address)
	if !ok || host == "" {
		return fmt.Errorf("other replicas cannot reach this one at %q; give its own host and a port, as in 10.0.0.7:6222", p.Address)
	}
	relay, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("opening the route to the leader: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = relay.Close() })
	go p.relay(relay)

	settings.Routes = []*url.URL{{Scheme: "nats-route", Host: relay.Addr().String()}}
	settings.Cluster = server.ClusterOpts{
		Name: "pennant", Host: host, Port: port, Advertise: p.Address,
		NoAdvertise: true, // to agents, which cannot reach a pod
		TLSConfig:   p.TLS, TLSTimeout: handshakeTimeout.Seconds(),
		PingInterval: routePingInterval, MaxPingsOut: routeMaxPingsOut, ConnectRetries: routeRetries,
		// A pool spreads accounts over connections, and there is only one account.
		PoolSize: -1, Compression: server.CompressionOpts{Mode: server.CompressionOff},
	}
	return nil
}

// relay passes each connection on to the current leader. When a leader goes, the connection ends and the server dials again.
// The server stops dialling once it finds that it has reached itself.
func (p *Peers) relay(listener net.Listener) {
	for {
		local, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(time.Second) // for example, the process is out of file descriptors
		default:
			go splice(local, p.Leader())
		}
	}
}

func splice(local net.Conn, address string) {
	defer local.Close()
	if address == "" {
		return
	}
	remote, err := net.DialTimeout("tcp", address, peerTimeout)
	if err != nil {
		return
	}
	go func() {
		defer remote.Close()
		_, _ = io.Copy(remote, local)
	}()
	_, _ = io.Copy(local, remote)
}
