package messaging

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"k8s.io/client-go/util/cert"
)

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
