// Package certificate gives the broker its TLS certificate: one from the hub's own CA, or one that the user supplies.
package certificate

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/messaging"
)

const (
	reloadInterval = 2 * time.Second
	// reissueAfter is the age at which a certificate from the hub's own CA is replaced, with eleven months still to run.
	reissueAfter = 30 * 24 * time.Hour
)

// Server holds the certificate that the broker presents.
type Server struct {
	client client.Reader
	key    client.ObjectKey
	// build makes the bundle to serve from the Secret.
	build   func(secret *corev1.Secret, now time.Time) (*bundle, error)
	current atomic.Pointer[bundle]
}

// bundle is a certificate chain with its pins, and the version of the Secret that it was built from.
type bundle struct {
	chain *tls.Certificate
	// pins are those of the CAs that agents should trust, with the main one first.
	pins []string

	secret  *corev1.Secret
	builtAt time.Time
}

// FromSecret serves the certificate in a TLS Secret. Agents pin each CA in the
// Secret's ca.crt, or without one trust their system's roots.
func FromSecret(ctx context.Context, c client.Reader, key client.ObjectKey) (*Server, error) {
	server := &Server{client: c, key: key, build: loadSupplied}
	return server, server.Renew(ctx, time.Now())
}

func loadSupplied(secret *corev1.Secret, _ time.Time) (*bundle, error) {
	pair, err := keyPair(secret)
	if err != nil {
		return nil, err
	}
	authorities, err := parseCertificates(secret, "ca.crt")
	if err != nil {
		return nil, err
	}
	next := &bundle{chain: pair}
	for _, authority := range authorities {
		// An agent knows its CA only by the pin, so the CA goes in the chain.
		pair.Certificate = append(pair.Certificate, authority.Raw)
		next.pins = append(next.pins, messaging.Pin(authority))
	}
	return next, nil
}

// verify checks the chain as an agent that has stored the bundle's pins would.
func (b *bundle) verify() error {
	chain, err := x509.ParseCertificates(slices.Concat(b.chain.Certificate...))
	if err != nil {
		return err
	}
	return b.endpoint().Verify("", chain)
}

func (b *bundle) endpoint() messaging.Endpoint {
	if len(b.pins) == 0 {
		return messaging.Endpoint{}
	}
	return messaging.Endpoint{CAPin: b.pins[0], AlsoTrust: b.pins[1:]}
}

func keyPair(secret *corev1.Secret) (*tls.Certificate, error) {
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fmt.Errorf("reading tls.crt and tls.key in Secret %s: %w", client.ObjectKeyFromObject(secret), err)
	}
	return &pair, nil
}

func parseCertificates(secret *corev1.Secret, key string) ([]*x509.Certificate, error) {
	if len(secret.Data[key]) == 0 {
		return nil, nil
	}
	parsed, err := cert.ParseCertsPEM(secret.Data[key])
	if err != nil {
		return nil, fmt.Errorf("reading %s in Secret %s: %w", key, client.ObjectKeyFromObject(secret), err)
	}
	return parsed, nil
}

// Renew applies a change to the Secret, and replaces a certificate that is getting old.
// If the Secret cannot be used, Renew returns the error and carries on with the last version that could.
func (s *Server) Renew(ctx context.Context, now time.Time) error {
	secret := &corev1.Secret{}
	err := s.client.Get(ctx, s.key, secret)
	if err != nil {
		err = fmt.Errorf("reading the certificate in Secret %s: %w", s.key, err)
	} else {
		err = s.serve(secret, now)
	}
	if last := s.current.Load(); err != nil && last != nil {
		_ = s.serve(last.secret, now) // this version has worked before
	}
	return err
}

func (s *Server) serve(secret *corev1.Secret, now time.Time) error {
	last := s.current.Load()
	if last != nil && last.secret.ResourceVersion == secret.ResourceVersion && now.Sub(last.builtAt) < reissueAfter {
		return nil
	}
	next, err := s.build(secret, now)
	if err != nil {
		return err
	}
	// Connected agents would store wrong pins at once, and be locked out when they next dial.
	if last != nil && !slices.Equal(last.pins, next.pins) {
		if err := next.verify(); err != nil {
			return fmt.Errorf("the certificate in Secret %s must come from its ca.crt, or without one from a public CA: %w", s.key, err)
		}
	}
	next.secret, next.builtAt = secret, now
	s.current.Store(next)
	return nil
}

// Watch calls Renew every reloadInterval, until ctx ends.
func (s *Server) Watch(ctx context.Context) {
	var failing bool
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := s.Renew(ctx, time.Now())
		if err != nil && !failing && ctx.Err() == nil {
			logr.FromContextOrDiscard(ctx).Error(err, "Cannot reload the certificate; the last one stays in use")
		}
		failing = err != nil
	}, reloadInterval)
}

// Certificate is for tls.Config's GetCertificate.
func (s *Server) Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return s.current.Load().chain, nil
}

// Endpoint returns the addresses with the pins of the certificate's CAs, followed by the pins in alsoTrust.
func (s *Server) Endpoint(addresses, alsoTrust []string) messaging.Endpoint {
	endpoint := s.current.Load().endpoint()
	endpoint.Addresses, endpoint.AlsoTrust = addresses, slices.Concat(endpoint.AlsoTrust, alsoTrust)
	return endpoint
}
