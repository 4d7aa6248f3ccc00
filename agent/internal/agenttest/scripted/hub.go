// Package scripted is a hub for the agent's tests. It has a real broker and speaks the real protocol, and each spec sets its desired state.
package scripted

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
	msgserver "pennant.dev/pennant/messaging/server"
)

// Cluster is the name under which the hub enrols every key.
const Cluster = "edge-1"

const heartbeat = 100 * time.Millisecond

// Hub serves one cluster. It repeats its desired state on every heartbeat.
type Hub struct {
	Endpoint messaging.Endpoint

	broker *server.Server

	mu      sync.Mutex
	script  Script
	heard   Heard
	digest  string
	secrets map[string]string
}

// Script is how the hub behaves.
type Script struct {
	Desired messaging.Desired
	// Blobs are served by digest. For any other, the hub says to try again.
	Blobs map[string][]byte
	// Key is the one public key that may connect as the cluster. Enrolling sets it.
	Key string
	// Enrol, if set, is called on each enrolment that succeeds; its error is the reply.
	Enrol func() error
	// Pending makes each enrolment wait for acceptance. Revoked is a key that cannot be enrolled.
	Pending bool
	Revoked string
	// Announce, if set, is the endpoint that agents should store. Retire is a key to be replaced.
	Announce *messaging.Endpoint
	Retire   string
}

// Heard is what has reached the hub.
type Heard struct {
	// Heartbeats holds the latest of each process.
	Heartbeats map[string]messaging.Heartbeat
	Report     messaging.Report
	// Custody is the last that was sent, and Name the last that an enrolment asked for.
	Custody messaging.CredentialState
	Name    string
	// Beats, Pulls and Enrolments count requests, and Served the chunks sent of each blob.
	Beats, Pulls, Enrolments int
	Served                   map[string]int
}

// Start starts a hub that stops with the Ginkgo node that called it.
func Start() *Hub {
	GinkgoHelper()
	h := &Hub{
		script:  Script{Blobs: map[string][]byte{}},
		heard:   Heard{Heartbeats: map[string]messaging.Heartbeat{}, Served: map[string]int{}},
		secrets: map[string]string{},
	}
	certificate := selfSigned()
	var err error
	h.broker, err = server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
		CustomClientAuthentication: authenticator{h}, AlwaysEnableNonce: true, AuthTimeout: 60, DisableShortFirstPing: true,
		Websocket: server.WebsocketOpts{
			Host: "127.0.0.1", Port: server.RANDOM_PORT, HandshakeTimeout: time.Minute,
			TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}},
		},
	})
	Expect(err).NotTo(HaveOccurred())
	h.broker.Start()
	DeferCleanup(h.broker.Shutdown)
	Expect(h.broker.ReadyForConnections(time.Minute)).To(BeTrue())
	h.Endpoint = messaging.Endpoint{Addresses: []string{h.broker.WebsocketURL()}, CAPin: messaging.Pin(certificate.Leaf)}

	conn, err := nats.Connect("", nats.InProcessServer(h.broker), nats.Timeout(time.Minute))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(conn.Close)
	Expect(msgserver.Serve(context.Background(), conn, handler{h}, handler{h})).To(Succeed())
	return h
}

// Do changes the script.
func (h *Hub) Do(change func(*Script)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(&h.script)
}

// Want replaces the desired state.
func (h *Hub) Want(desired messaging.Desired) {
	h.Do(func(script *Script) { script.Desired = desired })
}

// Offer makes a blob available.
func (h *Hub) Offer(data []byte) {
	h.Do(func(script *Script) { script.Blobs[blob.Digest(data)] = data })
}

// Heard returns a copy of what has reached the hub.
func (h *Hub) Heard() Heard {
	h.mu.Lock()
	defer h.mu.Unlock()
	heard := h.heard
	heard.Heartbeats, heard.Served = maps.Clone(heard.Heartbeats), maps.Clone(heard.Served)
	return heard
}

// Token returns a join token that the hub will take.
func (h *Hub) Token() messaging.Token {
	h.mu.Lock()
	defer h.mu.Unlock()
	token := messaging.Token{Endpoint: h.Endpoint, ID: rand.Text(), Secret: rand.Text()}
	h.secrets[token.ID] = token.Secret
	return token
}

// Forget drops the key, the tokens and the agent's connections, as a hub that has
// lost its state would. It returns the key.
func (h *Hub) Forget() (key string) {
	GinkgoHelper()
	h.Do(func(script *Script) {
		key, script.Key = script.Key, ""
		clear(h.secrets)
	})
	h.Kick()
	return key
}

// Kick closes the agent's connections.
func (h *Hub) Kick() {
	GinkgoHelper()
	connections, err := h.broker.Connz(nil)
	Expect(err).NotTo(HaveOccurred())
	for _, connection := range connections.Conns {
		if connection.Name == Cluster {
			_ = h.broker.DisconnectClientByID(connection.Cid) // it may have just left
		}
	}
}

type authenticator struct{ *Hub }

func (g authenticator) Check(client server.ClientAuthentication) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return client.GetOpts().Name == "" || client.GetOpts().Nkey == g.script.Key
}

func selfSigned() tls.Certificate {
	GinkgoHelper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Expect(err).NotTo(HaveOccurred())
	leaf, err := x509.ParseCertificate(encoded)
	Expect(err).NotTo(HaveOccurred())
	return tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: key, Leaf: leaf}
}
