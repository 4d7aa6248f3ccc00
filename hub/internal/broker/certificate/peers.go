package certificate

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// peerSecret holds the key with which the hub's replicas authenticate each other. If it is deleted, a new one is made.
	peerSecret = "pennant-hub-peers"
	// peerRefresh is how long the key is cached. Anyone in the cluster can start a handshake, so each must not cost an API call.
	peerRefresh = 5 * time.Second
)

// Peers returns the TLS configuration for both ends of a connection between the hub's replicas.
// Each proves that it holds the key that the replicas share. That key is not used with agents.
func Peers(ctx context.Context, c client.Client, namespace string) (*tls.Config, error) {
	shared := &sharedKey{client: c, name: client.ObjectKey{Namespace: namespace, Name: peerSecret}}
	if _, err := shared.current(ctx); err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:           tls.VersionTLS13,
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return shared.current(ctx) },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return shared.current(ctx) },
		ClientAuth:           tls.RequireAnyClientCert,
		InsecureSkipVerify:   true, // VerifyConnection requires the exact certificate
		VerifyConnection: func(state tls.ConnectionState) error {
			own, err := shared.current(ctx)
			if err == nil && !bytes.Equal(state.PeerCertificates[0].Raw, own.Certificate[0]) {
				err = errors.New("the other end is not a replica of this hub")
			}
			return err
		},
	}, nil
}

type sharedKey struct {
	client client.Client
	name   client.ObjectKey

	mu     sync.Mutex
	pair   *tls.Certificate
	readAt time.Time
}

// current returns the shared key. If the Secret cannot be read, it returns the last key that it read, if any.
func (s *sharedKey) current(ctx context.Context) (*tls.Certificate, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pair != nil && time.Since(s.readAt) < peerRefresh {
		return s.pair, nil
	}
	if s.pair != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, peerRefresh)
		defer cancel()
	}
	pair, err := s.read(ctx)
	switch {
	case err == nil:
		s.pair = pair
	case s.pair == nil:
		return nil, fmt.Errorf("getting the replicas' key from Secret %s: %w", s.name, err)
	}
	s.readAt = time.Now()
	return s.pair, nil
}

func (s *sharedKey) read(ctx context.Context) (*tls.Certificate, error) {
	secret, err := ensureSecret(ctx, s.client, s.name, func(now time.Time) (*tls.Certificate, error) {
		return issue(&x509.Certificate{Subject: pkix.Name{CommonName: peerSecret}, NotBefore: now, NotAfter: now.Add(30 * year)}, nil)
	})
	if err != nil {
		return nil, err
	}
	return keyPair(secret)
}
