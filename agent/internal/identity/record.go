package identity

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/nats-io/nkeys"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/messaging"
)

// SecretName is the Secret that holds the agent's identity. It is not part of the agent's chart, so it survives a reinstall.
const SecretName = "pennant-agent-identity"

// record is the content of that Secret.
type record struct {
	// seed is the key that the hub last accepted. next is a new key, stored before it is offered to the hub
	// so that a crash cannot lose it. previous is the key before seed, which a restored hub may still expect.
	seed, next, previous string
	// clusterUID identifies the cluster that the key was made for.
	clusterUID types.UID

	// The rest is empty until the key is enrolled.
	cluster                     string
	addresses, caPin, alsoTrust string
	// fallback is an address that the hub no longer announces. It is dialled last, until one of the new
	// addresses has worked, so that a mistyped address does not cut the agent off.
	fallback string
	// usedToken is the digest of the token with which the key was enrolled.
	usedToken string
}

// fields maps each key of the Secret to its field.
func (r *record) fields() map[string]*string {
	return map[string]*string{
		"seed": &r.seed, "nextSeed": &r.next, "previousSeed": &r.previous, "clusterUID": (*string)(&r.clusterUID),
		"cluster": &r.cluster, "addresses": &r.addresses, "caPin": &r.caPin, "alsoTrust": &r.alsoTrust,
		"fallbackAddress": &r.fallback, "spent": &r.usedToken,
	}
}

func (r record) data() map[string][]byte {
	data := map[string][]byte{}
	for key, field := range r.fields() {
		if *field != "" {
			data[key] = []byte(*field)
		}
	}
	return data
}

func recordOf(data map[string][]byte) (r record) {
	for key, field := range r.fields() {
		*field = string(data[key])
	}
	return r
}

func newSeed() (string, error) {
	key, err := nkeys.CreateUser()
	if err != nil {
		return "", fmt.Errorf("making a key: %w", err)
	}
	seed, err := key.Seed()
	return string(seed), err
}

func usable(seed string) bool {
	_, err := nkeys.FromSeed([]byte(seed))
	return err == nil
}

func (r record) publicKey() string {
	key, _ := nkeys.FromSeed([]byte(r.seed)) // load has checked it
	public, _ := key.PublicKey()
	return public
}

// seeds returns the keys to try, in order.
func (r record) seeds() []string {
	return slices.DeleteFunc([]string{r.seed, r.next, r.previous}, func(seed string) bool { return !usable(seed) })
}

// promote makes a key that the hub has accepted the current one.
func (r record) promote(seed string) record {
	switch seed {
	case r.seed:
	case r.next:
		r.seed, r.previous = seed, r.seed
		r.next = ""
	case r.previous:
		r.seed, r.previous = seed, r.seed
	}
	return r
}

// endpoint returns the endpoint that the hub announced.
func (r record) endpoint() messaging.Endpoint {
	return messaging.Endpoint{Addresses: strings.Fields(r.addresses), CAPin: r.caPin, AlsoTrust: strings.Fields(r.alsoTrust)}
}

// dialEndpoint returns the endpoint with the fallback address added last.
func (r record) dialEndpoint() messaging.Endpoint {
	endpoint := r.endpoint()
	endpoint.Addresses = append(endpoint.Addresses, strings.Fields(r.fallback)...)
	return endpoint
}

func (r record) withEndpoint(endpoint messaging.Endpoint) record {
	r.addresses = strings.Join(endpoint.Addresses, "\n")
	r.caPin = endpoint.CAPin
	r.alsoTrust = strings.Join(endpoint.AlsoTrust, "\n")
	r.fallback = ""
	return r
}

// load returns the stored record, first storing a key if there is no usable one.
// Replicas agree on one key, because the loser of a race gets a conflict.
func (m *Manager) load(ctx context.Context) (record, error) {
	secret := &m.secret
	*secret = corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: m.Namespace, Name: SecretName}}
	if err := m.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
		return record{}, fmt.Errorf("reading Secret %s: %w", SecretName, err)
	}
	stored := recordOf(secret.Data)
	if usable(stored.seed) && stored.clusterUID == m.current.clusterUID {
		return stored, nil
	}
	if usable(stored.seed) {
		// The Secret was copied from another cluster, and using its key would impersonate that cluster.
		logr.FromContextOrDiscard(ctx).Info("The stored key was made for another cluster, and is being replaced", "secret", SecretName)
	}

	// If the Secret was deleted or damaged, restore it from the record in memory.
	fresh := m.current
	if fresh.seed == "" {
		var err error
		if fresh.seed, err = newSeed(); err != nil {
			return record{}, err
		}
	}
	return fresh, m.store(ctx, fresh)
}

// store replaces the record that load last read.
func (m *Manager) store(ctx context.Context, r record) (err error) {
	m.secret.Data = r.data()
	if m.secret.ResourceVersion == "" {
		err = m.Client.Create(ctx, &m.secret)
	} else {
		err = m.Client.Update(ctx, &m.secret)
	}
	if err != nil {
		return fmt.Errorf("writing Secret %s: %w", SecretName, err)
	}
	return nil
}

// update stores a record, and then makes it the current one.
func (m *Manager) update(ctx context.Context, r record) error {
	if r != m.current {
		if err := m.store(ctx, r); err != nil {
			return err
		}
	}
	m.current = r
	return nil
}
