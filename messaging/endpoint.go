package messaging

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/util/cert"

	"pennant.dev/pennant/messaging/blob"
	"pennant.dev/pennant/messaging/internal/wire"
)

// ErrUntrustedCA means that the server at the hub's address has a certificate from none of the pinned CAs.
var ErrUntrustedCA = errors.New("the server's certificate is not from the CA that the join token names: " +
	"this is another hub, the token was altered, or something on the way ends TLS")

// Endpoint says where a hub is, and how to verify its certificate.
type Endpoint struct {
	// Addresses are tried in turn. Each is a wss:// URL.
	Addresses []string `json:"addresses"`
	// CAPin is the Pin of the CA that signs the hub's certificate. Without one, the system's roots are trusted.
	CAPin string `json:"caPin,omitempty"`
	// AlsoTrust holds the pins of more CAs, or PublicCAs, so that a hub can move to another CA.
	AlsoTrust []string `json:"alsoTrust,omitempty"`
	// Network is configured at the site that dials, and is never sent.
	Network Network `json:"-"`
}

// PublicCAs is the pin that stands for the system's roots.
const PublicCAs = "public"

// Pins returns the pins of every CA that the endpoint trusts.
func (e Endpoint) Pins() []string {
	return append([]string{cmp.Or(e.CAPin, PublicCAs)}, e.AlsoTrust...)
}

// Digest identifies the addresses and the pins.
func (e Endpoint) Digest() string { return blob.Digest(wire.Encode([][]string{e.Addresses, e.Pins()})) }

// ParseAddress checks the address of a hub.
func ParseAddress(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "wss" || parsed.Hostname() == "" || parsed.User != nil || parsed.RawQuery != "" {
		return nil, fmt.Errorf("%q is not a hub address; write it as wss://hub.example.com or wss://192.0.2.1:30443", address)
	}
	return parsed, nil
}

// Pin identifies a CA by its public key, so it outlives a renewal of the CA's certificate.
func Pin(ca *x509.Certificate) string { return blob.Digest(ca.RawSubjectPublicKeyInfo) }

// TLSConfig returns the configuration for reaching the hub at one host.
func (e Endpoint) TLSConfig(host string) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: host}
	if e.CAPin != "" || len(e.AlsoTrust) > 0 {
		// The root is known only by its pin until the hub presents it, so the usual verification cannot run first. Verify does all of it.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error { return e.Verify(host, state.PeerCertificates) }
	}
	return config
}

// Verify checks a server's certificates, leaf first, against the pins. With an empty host it accepts any name.
func (e Endpoint) Verify(host string, chain []*x509.Certificate) error {
	pins, pinned := e.Pins(), false
	roots := x509.NewCertPool()
	options := x509.VerifyOptions{DNSName: host, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain {
		options.Intermediates.AddCert(certificate)
		if slices.Contains(pins, Pin(certificate)) {
			roots.AddCert(certificate)
			pinned = true
		}
	}
	if slices.Contains(pins, PublicCAs) {
		_, err := chain[0].Verify(options) // against the system's roots
		if err == nil || !pinned && e.CAPin == "" {
			return err
		}
	}
	if !pinned {
		return ErrUntrustedCA
	}
	options.Roots = roots
	_, err := chain[0].Verify(options)
	return err
}

// Network holds one site's proxy and TLS settings. Its files are read for each connection,
// so a changed Secret needs no restart. The zero value follows HTTPS_PROXY and NO_PROXY.
type Network struct {
	// Proxy is the URL of an HTTP proxy, which is used in place of HTTPS_PROXY.
	Proxy string
	// ProxyCredentials is a folder with the files username and password.
	ProxyCredentials string
	// CAFile holds CAs to trust besides the endpoint's, for a proxy or ingress that terminates TLS.
	CAFile string
}

// ParseProxy checks the URL of a proxy. Errors never quote the URL, since it may hold a password.
func ParseProxy(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	proxy, err := url.Parse(text)
	if err != nil || proxy.Scheme != "http" && proxy.Scheme != "https" || proxy.Hostname() == "" ||
		strings.Trim(proxy.Path, "/")+proxy.RawQuery+proxy.Fragment != "" {
		return nil, errors.New("the proxy's URL is not of the form http://proxy.example.com:3128 or https://proxy.example.com; " +
			"in a password, write punctuation such as / as %2F")
	}
	return proxy, nil
}

// ParseCAs reads the certificates in a PEM file, and skips anything else.
func ParseCAs(data []byte) ([]*x509.Certificate, error) {
	authorities, err := cert.ParseCertsPEM(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if err != nil {
		return nil, fmt.Errorf("it must hold PEM blocks that start with -----BEGIN CERTIFICATE-----: %w", err)
	}
	return authorities, nil
}
