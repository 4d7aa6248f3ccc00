package remote

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"pennant.dev/pennant/hub/internal/source/fault"
)

// idleTimeout is how long a server may stay silent.
const idleTimeout = 30 * time.Second

// Dial opens a connection that fails once the server has been silent for too long.
// It checks each address just before connecting to it, so a DNS answer cannot change after the check.
func (p AddressPolicy) Dial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: idleTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		address, _ := netip.ParseAddrPort(resolved) // Check refuses an invalid address
		return p.Check(host, address.Addr())
	}}
	conn, err := dialer.DialContext(ctx, network, hostPort)
	if fault.Reason(err) != "" {
		return nil, errors.Unwrap(err) // the dialer's wrapper names the address
	} else if err != nil {
		return nil, err
	}
	return idleTimeoutConn{conn}, nil
}

// checkProxied says why a URL may not be passed to the hub's proxy, or returns nil.
//
// The proxy resolves a name by itself, and could get another answer than the hub does. Under TLS, a server at that
// other address has no certificate for the name. Without TLS nothing would notice, so the grant must list the name.
func (p AddressPolicy) checkProxied(ctx context.Context, location *url.URL) error {
	host := location.Hostname()
	if address, err := netip.ParseAddr(host); err == nil {
		return p.Check(host, address)
	}
	if !p.restricted || p.lists(host) {
		return nil
	}
	const advice = "have an administrator add the host to the ClusterGrant's privateSources"
	if location.Scheme != "https" {
		return fault.FetchFailed("the hub cannot check where its proxy sends plain HTTP for %.253s; use https://, or %s", host, advice)
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return fault.FetchFailed("the hub cannot resolve %.253s to check where its proxy would connect; check the address, or %s",
			host, advice)
	}
	for _, address := range addresses {
		if err := p.Check(host, address); err != nil {
			return err
		}
	}
	return nil
}

type idleTimeoutConn struct{ net.Conn }

func (c idleTimeoutConn) Read(buffer []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(idleTimeout)) // if it is closed, Read says so
	return c.Conn.Read(buffer)
}

func (c idleTimeoutConn) Write(buffer []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(idleTimeout))
	return c.Conn.Write(buffer)
}
