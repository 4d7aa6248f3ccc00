package transport

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"pennant.dev/pennant/messaging"
)

// maxProxyReply bounds the headers of a proxy's reply, in bytes.
const maxProxyReply = 64 << 10

// network dials with a site's proxy and TLS settings.
type network messaging.Network

// dial returns a TCP connection to a hub's address, through the proxy if there is one. The connection closes when ctx ends.
func (n network) dial(ctx context.Context, address *url.URL) (net.Conn, error) {
	target := hostPort(address, "443")
	proxy, err := n.proxyFor(target)
	if err != nil {
		return nil, err
	}
	if proxy == nil {
		return dialTCP(ctx, target)
	}
	conn, err := n.tunnel(ctx, proxy, target)
	if err != nil {
		return nil, fmt.Errorf("through the proxy at %s: %w", proxy.Host, err)
	}
	return conn, nil
}

func dialTCP(ctx context.Context, target string) (net.Conn, error) {
	// TCP keep-alives would cost a metered link more than its heartbeats do.
	conn, err := (&net.Dialer{Timeout: connectTimeout, KeepAlive: -1}).DialContext(ctx, "tcp", target)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

func hostPort(address *url.URL, defaultPort string) string {
	return net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), defaultPort))
}

// proxyFor returns nil for a target that is dialled directly: one in NO_PROXY, or on loopback.
func (n network) proxyFor(target string) (*url.URL, error) {
	rules := httpproxy.FromEnvironment()
	text := cmp.Or(n.Proxy, rules.HTTPSProxy)
	if text == "" {
		return nil, nil
	}
	proxy, err := messaging.ParseProxy(text)
	if err != nil {
		return nil, err
	}
	rules.HTTPSProxy = proxy.String()
	return rules.ProxyFunc()(&url.URL{Scheme: "https", Host: target})
}

func (n network) credentials() (*url.Userinfo, error) {
	if n.ProxyCredentials == "" {
		return nil, nil
	}
	var parts [2]string
	for i, name := range []string{"username", "password"} {
		data, err := os.ReadFile(filepath.Join(n.ProxyCredentials, name))
		if err != nil {
			return nil, fmt.Errorf("the proxy's Secret needs the keys username and password: %w", err)
		}
		parts[i] = strings.TrimRight(string(data), "\r\n")
	}
	return url.UserPassword(parts[0], parts[1]), nil
}

func (n network) tunnel(ctx context.Context, proxy *url.URL, target string) (net.Conn, error) {
	user, err := n.credentials()
	if err != nil {
		return nil, err
	}
	conn, err := n.dialProxy(ctx, proxy)
	if err != nil {
		return nil, err
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user = cmp.Or(user, proxy.User); user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	// The hub sends nothing before the TLS handshake, so the buffer cannot swallow any of its bytes.
	reader := bufio.NewReader(io.LimitReader(conn, maxProxyReply))
	reply, err := http.ReadResponse(reader, request) //nolint:bodyclose // the body is the tunnel

	// Nothing that the proxy wrote is quoted, since it may echo the request.
	switch {
	case err != nil:
		return nil, errors.New("it did not answer as an HTTP proxy does")
	case reply.StatusCode == http.StatusProxyAuthRequired && user == nil:
		return nil, errors.New("it wants a user name and password (407); give them with 'pennant join --proxy-secret'")
	case reply.StatusCode == http.StatusProxyAuthRequired:
		return nil, errors.New("it refused the user name and password (407)")
	case reply.StatusCode/100 != 2:
		return nil, fmt.Errorf("it answered CONNECT %s with %d %s", target, reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	return conn, nil
}

func (n network) dialProxy(ctx context.Context, proxy *url.URL) (net.Conn, error) {
	if proxy.Scheme == "http" {
		return dialTCP(ctx, hostPort(proxy, "80"))
	}
	config, err := n.withExtraCAs(&tls.Config{MinVersion: tls.VersionTLS12, ServerName: proxy.Hostname()})
	if err != nil {
		return nil, err
	}
	conn, err := dialTCP(ctx, hostPort(proxy, "443"))
	if err != nil {
		return nil, err
	}
	secured := tls.Client(conn, config)
	return secured, secured.HandshakeContext(ctx)
}

// withExtraCAs makes a TLS configuration trust the extra CAs, besides those that it already trusts.
func (n network) withExtraCAs(config *tls.Config) (*tls.Config, error) {
	if n.CAFile == "" {
		return config, nil
	}
	data, err := os.ReadFile(n.CAFile)
	if err != nil {
		return nil, fmt.Errorf("reading the extra CAs: %w", err)
	}
	authorities, err := messaging.ParseCAs(data)
	if err != nil {
		return nil, fmt.Errorf("reading the extra CAs in %s: %w", n.CAFile, err)
	}
	extra := x509.NewCertPool()
	for _, authority := range authorities {
		extra.AddCert(authority)
	}
	host, usual := config.ServerName, config.VerifyConnection
	if !config.InsecureSkipVerify {
		usual = func(state tls.ConnectionState) error { return verifyChain(state, host, config.RootCAs) }
	}
	config.InsecureSkipVerify = true // VerifyConnection does the verification
	config.VerifyConnection = func(state tls.ConnectionState) error {
		usualErr := usual(state)
		if usualErr == nil {
			return nil
		}
		if err := verifyChain(state, host, extra); err != nil {
			return fmt.Errorf("%w; nor do the extra CAs vouch for it: %w", usualErr, err)
		}
		return nil
	}
	return config, nil
}

func verifyChain(state tls.ConnectionState, host string, roots *x509.CertPool) error {
	options := x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := state.PeerCertificates[0].Verify(options)
	return err
}
