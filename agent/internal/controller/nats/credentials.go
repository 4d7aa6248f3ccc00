package nats

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/watch"
)

// The keys of the agent's own Secret, besides passwordKey. Those of the routes are also keys of NAME-config.
const (
	clientPasswordKey = "client.password"
	routePasswordKey  = "route.password"
	routeCertKey      = "route.crt"
	routeKeyKey       = "route.key"
	defaultsKey       = "defaults"
)

// generated is the form of the passwords that the agent makes.
var generated = regexp.MustCompile(`^[A-Z2-7]{26,64}$`)

// credentials are what the agent generates for a cluster.
type credentials struct {
	// password is the system account's.
	password                      string
	clientPassword, routePassword string
	// routeCert and routeKey are PEM. All servers show this certificate, and trust no other.
	routeCert, routeKey []byte
}

// agentSecret is the agent's own Secret for a cluster, from which the Secrets beside the servers are restored.
func (i instance) agentSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: i.key.Namespace, Name: "pennant-nats-" + i.owner}}
}

// loadCredentials takes each credential from the agent's own Secret, or else from the target namespace.
// It generates only those that neither has.
func (r *reconciler) loadCredentials(ctx context.Context, s *snapshot, d defaults) (c credentials, err error) {
	if c.password, err = r.loadPassword(ctx, s, passwordKey, s.secret, passwordKey); err != nil || !d.Hardened {
		return c, err
	}
	if c.clientPassword, err = r.loadPassword(ctx, s, clientPasswordKey, s.login, passwordKey); err != nil {
		return c, err
	}
	if c.routePassword, err = r.loadPassword(ctx, s, routePasswordKey, s.private, routePasswordKey); err != nil {
		return c, err
	}
	data := s.stored.Data
	if !s.hasRouteKeyPair(data) {
		if data, err = r.ownedSecretData(ctx, s, s.private); err != nil {
			return c, err
		}
	}
	if c.routeCert, c.routeKey = data[routeCertKey], data[routeKeyKey]; !s.hasRouteKeyPair(data) {
		c.routeCert, c.routeKey, err = newRouteCertificate("*." + s.routeDomain())
	}
	return c, err
}

func (r *reconciler) loadPassword(ctx context.Context, s *snapshot, storedKey string, inUse watch.Ref, inUseKey string) (string, error) {
	if password := s.stored.Data[storedKey]; generated.Match(password) {
		return string(password), nil
	}
	data, err := r.ownedSecretData(ctx, s, inUse)
	if password := data[inUseKey]; err != nil || generated.Match(password) {
		return string(password), err
	}
	return rand.Text(), nil
}

// ownedSecretData is nil if the Secret is missing, or is someone else's.
func (r *reconciler) ownedSecretData(ctx context.Context, s *snapshot, ref watch.Ref) (map[string][]byte, error) {
	var secret corev1.Secret
	if err := r.client.Get(ctx, keyOf(ref), &secret); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	if !s.owns(&secret) {
		return nil, nil
	}
	return secret.Data, nil
}

// storeCredentials brings the agent's own Secret up to date. It must succeed before any server is given the credentials.
func (r *reconciler) storeCredentials(ctx context.Context, s *snapshot, b *builder) (err error) {
	data := map[string][]byte{passwordKey: []byte(b.password)}
	if b.Defaults.Hardened {
		data[clientPasswordKey], data[routePasswordKey] = []byte(b.clientPassword), []byte(b.routePassword)
		data[routeCertKey], data[routeKeyKey] = b.routeCert, b.routeKey
		if data[defaultsKey], err = json.Marshal(b.Defaults); err != nil {
			return err
		}
	}
	if maps.EqualFunc(s.stored.Data, data, bytes.Equal) {
		return nil
	}
	if s.stored.Data = data; s.stored.UID == "" {
		err = r.installations.AgentClient.Create(ctx, s.stored)
	} else {
		err = r.installations.AgentClient.Update(ctx, s.stored)
	}
	if err != nil {
		return fmt.Errorf("storing the generated passwords: %w", err)
	}
	return nil
}

// hasRouteKeyPair is false of a certificate that was made for the App in another namespace.
func (i instance) hasRouteKeyPair(data map[string][]byte) bool {
	pair, err := tls.X509KeyPair(data[routeCertKey], data[routeKeyKey])
	return err == nil && pair.Leaf.VerifyHostname(i.podName(0)+"."+i.routeDomain()) == nil
}

// newRouteCertificate returns a self-signed certificate and its key. The certificate is valid at any time, because
// a site's clock may be wrong, and because renewal would fail while the agent is stopped or the App is cordoned.
func newRouteCertificate(host string) (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, fmt.Errorf("generating the routes' key: %w", err)
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "NATS routes"},
		DNSNames:  []string{host},
		NotBefore: time.Unix(0, 0),
		// RFC 5280 gives this date to a certificate that does not expire.
		NotAfter:    time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, nil, fmt.Errorf("generating the routes' certificate: %w", err)
	}
	key, err = keyutil.MarshalPrivateKeyToPEM(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), key, err
}
