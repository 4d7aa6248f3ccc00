package certificate

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AuthoritySecret holds the hub's own CA. Every agent pins it, so it belongs in backups.
const AuthoritySecret = "pennant-hub-ca"

const (
	year = 365 * 24 * time.Hour
	// backdate makes certificates valid at a site whose clock is behind.
	backdate = year
)

// SelfSigned serves certificates for the given hosts from the hub's own CA, and creates that CA if there is none.
func SelfSigned(ctx context.Context, c client.Client, namespace string, hosts []string) (*Server, error) {
	key := client.ObjectKey{Namespace: namespace, Name: AuthoritySecret}
	if _, err := ensureSecret(ctx, c, key, newAuthority); err != nil {
		return nil, fmt.Errorf("making the hub's CA in Secret %s: %w", key, err)
	}
	server := &Server{client: c, key: key, build: func(secret *corev1.Secret, now time.Time) (*bundle, error) {
		return issueServing(secret, hosts, now)
	}}
	return server, server.Renew(ctx, time.Now())
}

func issueServing(secret *corev1.Secret, hosts []string, now time.Time) (*bundle, error) {
	authority, err := keyPair(secret)
	if err != nil {
		return nil, err
	}
	bridges, err := parseCertificates(secret, bridgeKey)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "pennant-hub"},
		NotBefore:   now.Add(-backdate),
		NotAfter:    now.Add(year),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	chain, err := issue(template, authority)
	if err != nil {
		return nil, fmt.Errorf("issuing the hub's certificate: %w", err)
	}
	// An agent knows its CA only by the pin, so the CA goes in the chain.
	chain.Certificate = append(chain.Certificate, authority.Leaf.Raw)
	for _, bridge := range bridges {
		chain.Certificate = append(chain.Certificate, bridge.Raw)
	}
	pins, err := PinsOf(secret)
	return &bundle{chain: chain, pins: pins}, err
}

type generateFunc func(now time.Time) (*tls.Certificate, error)

// ensureSecret reads a TLS Secret, and first creates it if there is none. If several replicas race, all read the one that was stored.
func ensureSecret(ctx context.Context, c client.Client, key client.ObjectKey, generate generateFunc) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	if err := c.Get(ctx, key, secret); !apierrors.IsNotFound(err) {
		return secret, err
	}
	pair, err := generate(time.Now())
	if err != nil {
		return nil, err
	}
	data, err := secretData(pair)
	if err != nil {
		return nil, err
	}
	name := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
	err = c.Create(ctx, &corev1.Secret{ObjectMeta: name, Type: corev1.SecretTypeTLS, Data: data})
	if client.IgnoreAlreadyExists(err) != nil {
		return nil, err
	}
	return secret, c.Get(ctx, key, secret)
}

func secretData(pair *tls.Certificate) (map[string][]byte, error) {
	private, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		return nil, err
	}
	public, err := cert.EncodeCertificates(pair.Leaf)
	return map[string][]byte{
		corev1.TLSCertKey:       public,
		corev1.TLSPrivateKeyKey: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	}, err
}

func newAuthority(now time.Time) (*tls.Certificate, error) {
	template := authorityTemplate(now)
	template.Subject = pkix.Name{CommonName: "Pennant hub CA " + rand.Text()[:8]}
	return issue(template, nil)
}

// authorityTemplate sets no limit on the path's length, since a CA signs its successor.
func authorityTemplate(now time.Time) *x509.Certificate {
	return &x509.Certificate{
		NotBefore: now.Add(-backdate), NotAfter: now.Add(30 * year),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}
}

// issue makes a key and its certificate, signed by the authority or else by itself.
func issue(template *x509.Certificate, authority *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	leaf, err := sign(template, key.Public(), authority)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}, nil
}

func sign(template *x509.Certificate, key crypto.PublicKey, authority *tls.Certificate) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key, authority.PrivateKey)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}
