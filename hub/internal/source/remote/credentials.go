// Package remote connects to the servers that hold sources. It limits time and addresses,
// keeps credentials to their own host, and returns errors that are safe to show in a status.
package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"pennant.dev/pennant/hub/internal/source/fault"
	"pennant.dev/pennant/messaging/blob"
)

// Credentials are the content of a source's Secret. The zero value is anonymous.
type Credentials struct {
	Username, Password string
	BearerToken        string
	DockerConfig       string

	CA, Certificate, Key string

	Identity, KnownHosts string
}

// FromSecret reads credentials under the keys that Kubernetes and Flux use.
func FromSecret(secret *corev1.Secret) (Credentials, error) {
	whole := func(key string) string { return string(secret.Data[key]) }
	// A value made from a file, or by echo, ends in a line break that nobody meant.
	line := func(key string) string { return strings.TrimRight(whole(key), "\r\n") }
	credentials := Credentials{
		Username:     line(corev1.BasicAuthUsernameKey),
		Password:     line(corev1.BasicAuthPasswordKey),
		BearerToken:  line("bearerToken"),
		DockerConfig: whole(corev1.DockerConfigJsonKey),
		CA:           whole("ca.crt"),
		Certificate:  whole(corev1.TLSCertKey),
		Key:          whole(corev1.TLSPrivateKeyKey),
		Identity:     cmp.Or(whole("identity"), whole(corev1.SSHAuthPrivateKey)),
		KnownHosts:   whole("known_hosts"),
	}
	if credentials == (Credentials{}) {
		return credentials, fault.FetchFailed("Secret %s has no key that the hub reads; "+
			"set username and password, bearerToken, .dockerconfigjson, "+
			"ca.crt, tls.crt and tls.key, or identity and known_hosts", secret.Name)
	}
	return credentials, nil
}

// String hides the credentials from anything that prints them.
func (Credentials) String() string { return "(credentials)" }

// Fingerprint tells credentials apart, so that what one Secret unlocked is never
// served from a cache to another.
func (c Credentials) Fingerprint() string {
	type fields Credentials
	return blob.Digest(fmt.Appendf(nil, "%q", fields(c)))
}

func (c Credentials) authorization() string {
	switch {
	case c.BearerToken != "":
		return "Bearer " + c.BearerToken
	case c.Username != "" || c.Password != "":
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password))
	}
	return ""
}

func (c Credentials) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CA != "" {
		// The public roots stay, since a private registry may redirect to public storage.
		var err error
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM([]byte(c.CA)) {
			return nil, fault.FetchFailed("ca.crt in the Secret named by secretRef holds no certificate; give it in PEM form")
		}
	}
	if c.Certificate != "" || c.Key != "" {
		pair, err := tls.X509KeyPair([]byte(c.Certificate), []byte(c.Key))
		if err != nil {
			return nil, fault.FetchFailed("tls.crt and tls.key in the Secret named by secretRef are not a pair; give both in PEM form")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
