package nats

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

const (
	usernameKey    = corev1.BasicAuthUsernameKey
	passwordKey    = corev1.BasicAuthPasswordKey
	credentialsKey = "creds"
	urlKey         = "url"
	authorityKey   = "ca.crt"
)

// secrets is the data of the user's Secrets, by name.
type secrets map[string]map[string][]byte

// secretNames lists the user's Secrets that the settings name.
func (s *settings) secretNames() []string {
	names := sets.New[string]()
	addTLS := func(certificates *agentv1.NATSTLS) {
		if certificates != nil {
			names.Insert(certificates.SecretName)
		}
	}
	if s.Auth != nil && s.Auth.SecretName != "" {
		names.Insert(s.Auth.SecretName)
	}
	addTLS(s.TLS)
	if s.listener != nil {
		names.Insert(s.listener.Auth.SecretName)
		addTLS(s.listener.TLS)
	}
	for _, remote := range s.remotes {
		if remote.Credentials != nil {
			names.Insert(remote.Credentials.SecretName)
		}
		addTLS(remote.TLS)
	}
	return sets.List(names)
}

// writer turns Secrets into configuration, and the files that it refers to.
// They are copies, so that one checksum covers all that a server starts from.
type writer struct {
	secrets secrets
	files   map[string][]byte
	// err is the first thing that was wrong. It never quotes a Secret's data.
	err error
}

func (w *writer) refuse(field, secret, problem string) {
	switch {
	case w.err != nil:
	case len(w.secrets[secret]) == 0:
		w.err = fmt.Errorf("%s.secretName: Secret %s is missing or empty; "+
			"add it to the App's secrets, or create it in the target namespace", field, secret)
	default:
		w.err = fmt.Errorf("%s.secretName: Secret %s %s", field, secret, problem)
	}
}

func (w *writer) file(name string, content []byte) string {
	w.files[name] = content
	return configDir + "/" + name
}

func (w *writer) users(field, secret string) []any {
	passwords := w.secrets[secret]
	if name, single := passwords[usernameKey]; single {
		passwords = map[string][]byte{string(name): passwords[passwordKey]}
	}
	var users []any
	for _, name := range slices.Sorted(maps.Keys(passwords)) {
		if name == systemUser {
			w.refuse(field, secret, "has a user named system, which is the system account's; rename it")
		} else if name == "" || len(passwords[name]) == 0 {
			w.refuse(field, secret, "has an empty user name or password")
		}
		users = append(users, block{"user": name, "password": string(passwords[name])})
	}
	if len(users) == 0 {
		w.refuse(field, secret, "has no users")
	}
	return users
}

func (w *writer) keyPair(field, prefix, secret string) block {
	certificate, key := w.secrets[secret][corev1.TLSCertKey], w.secrets[secret][corev1.TLSPrivateKeyKey]
	if _, err := tls.X509KeyPair(certificate, key); err != nil {
		w.refuse(field, secret, "needs a certificate in tls.crt and its key in tls.key, both as PEM")
	}
	return block{"cert_file": w.file(prefix+".crt", certificate), "key_file": w.file(prefix+".key", key)}
}

func (w *writer) leaves(want settings) block {
	leaves := block{}
	if l := want.listener; l != nil {
		// The pods' own addresses are of no use to another cluster.
		leaves["listen"], leaves["no_advertise"] = fmt.Sprint(":", leafPort), true
		leaves["authorization"] = block{"users": w.users("nats.leafNodes.listener.auth", l.Auth.SecretName)}
		if l.TLS != nil {
			leaves["tls"] = w.keyPair("nats.leafNodes.listener.tls", "leaf", l.TLS.SecretName)
		}
	}
	var remotes []any
	for n, remote := range want.remotes {
		remotes = append(remotes, w.remote(fmt.Sprintf("nats.leafNodes.remotes[%d]", n), fmt.Sprint("remote-", n), remote))
	}
	if remotes != nil {
		leaves["remotes"] = remotes
	}
	return leaves
}

func (w *writer) remote(field, prefix string, remote agentv1.NATSLeafRemote) block {
	config := block{}
	var user *url.Userinfo
	if remote.Credentials != nil {
		switch data := w.secrets[remote.Credentials.SecretName]; {
		case len(data[credentialsKey]) > 0:
			config["credentials"] = w.file(prefix+".creds", data[credentialsKey])
		case len(data[usernameKey]) > 0 && len(data[passwordKey]) > 0:
			user = url.UserPassword(string(data[usernameKey]), string(data[passwordKey]))
		default:
			w.refuse(field+".credentials", remote.Credentials.SecretName, "needs the keys username and password, or the key creds")
		}
	}
	var urls []any
	for _, address := range remote.URLs {
		if parsed, err := url.Parse(address); err == nil {
			parsed.User = user
			urls = append(urls, parsed.String())
		}
	}
	config["urls"] = urls
	if remote.TLS != nil {
		config["tls"] = w.trust(field+".tls", prefix, remote.TLS.SecretName)
	}
	return config
}

// trust is the TLS block of the end that dials.
func (w *writer) trust(field, prefix, secret string) block {
	config, authority := block{}, w.secrets[secret][authorityKey]
	if len(w.secrets[secret][corev1.TLSCertKey]) > 0 {
		config = w.keyPair(field, prefix, secret)
	}
	if x509.NewCertPool().AppendCertsFromPEM(authority) {
		config["ca_file"] = w.file(prefix+"-ca.crt", authority)
	} else if len(authority) > 0 || len(config) == 0 {
		w.refuse(field, secret, "needs a certificate authority in ca.crt, as PEM")
	}
	return config
}
