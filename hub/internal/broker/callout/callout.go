// Package callout keeps the keys by which an external NATS cluster knows the hub,
// and writes the configuration that makes its servers ask the hub to authorize each connection.
package callout

import (
	"bytes"
	"context"
	"fmt"

	"github.com/nats-io/nkeys"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// SecretName names the Secret in the hub's namespace that holds the keys.
	SecretName = "pennant-hub-nats"
	// Account is the NATS account of the hub and its agents.
	Account = "PENNANT"
)

// Keys are the hub's nkeys.
type Keys struct {
	// Hub is the hub's user in Account. System is its user in the system account, which it needs in order to close connections.
	Hub, System Key
	// Issuer signs the hub's answers to callouts.
	Issuer Key
}

// Key is an nkey.
type Key struct {
	nkeys.KeyPair
	Public string
}

type entry struct {
	name string
	kind nkeys.PrefixByte
	key  *Key
}

func (k *Keys) entries() []entry {
	const user, account = nkeys.PrefixByteUser, nkeys.PrefixByteAccount
	return []entry{{"hub.nk", user, &k.Hub}, {"system.nk", user, &k.System}, {"issuer.nk", account, &k.Issuer}}
}

// Ensure returns the keys in a namespace, and creates them if there are none.
func Ensure(ctx context.Context, c client.Client, namespace string) (Keys, error) {
	if keys, err := Read(ctx, c, namespace); !apierrors.IsNotFound(err) {
		return keys, err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: SecretName}, Data: map[string][]byte{}}
	for _, wanted := range new(Keys).entries() {
		pair, err := nkeys.CreatePair(wanted.kind)
		if err == nil {
			secret.Data[wanted.name], err = pair.Seed()
		}
		if err != nil {
			return Keys{}, fmt.Errorf("making %s: %w", wanted.name, err)
		}
	}
	if err := c.Create(ctx, secret); client.IgnoreAlreadyExists(err) != nil {
		return Keys{}, fmt.Errorf("storing the hub's NATS keys: %w", err)
	}
	return Read(ctx, c, namespace)
}

// Read returns the keys in a namespace.
func Read(ctx context.Context, c client.Reader, namespace string) (keys Keys, err error) {
	var secret corev1.Secret
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: SecretName}, &secret); apierrors.IsNotFound(err) {
		return keys, fmt.Errorf("the hub has no NATS keys; make them with 'pennant broker-config': %w", err)
	} else if err != nil {
		return keys, fmt.Errorf("reading the hub's NATS keys: %w", err)
	}
	for _, stored := range keys.entries() {
		key := stored.key
		key.KeyPair, err = nkeys.FromSeed(bytes.TrimSpace(secret.Data[stored.name]))
		if err == nil {
			key.Public, err = key.PublicKey()
		}
		if err != nil || nkeys.Prefix(key.Public) != stored.kind {
			return Keys{}, fmt.Errorf("%s in Secret %s/%s is not the seed of an nkey of type %s; "+
				"correct it, or delete the Secret and run 'pennant broker-config'", stored.name, namespace, SecretName, stored.kind)
		}
	}
	return keys, nil
}

// Config returns what every server's configuration must include. It holds no secret.
func (k Keys) Config() string {
	return fmt.Sprintf(`# Pennant's hub decides who connects, and to which subjects.
accounts {
  %[1]s { users: [{nkey: %[2]s}] }
  SYS { users: [{nkey: %[3]s}] }
}
system_account: SYS
authorization {
  timeout: 15
  auth_callout {
    account: %[1]s
    issuer: %[4]s
    auth_users: [%[2]s, %[3]s]
  }
}
# Heartbeats find dead links. Pings only clear up after them, and cost a metered link.
ping_interval: "15m"
write_deadline: "30s"
`, Account, k.Hub.Public, k.System.Public, k.Issuer.Public)
}
