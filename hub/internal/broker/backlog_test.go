package broker

import (
	"net"
	"reflect"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/nats-io/nats.go"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestBroker(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Broker")
}

var _ = It("The hub's connection keeps its backlog limit when it reconnects, and agents keep theirs", func() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	Expect(listener.Close()).To(Succeed())
	broker, err := Start(Options{Listen: listener.Addr().String(), Log: logr.Discard()})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(broker.Close)
	server := broker.backend.(*embedded).server
	connection := func() uint64 {
		id, err := broker.Conn.GetClientID()
		Expect(err).NotTo(HaveOccurred())
		return id
	}
	// The server does not report a connection's limit.
	limit := func() int64 {
		return reflect.ValueOf(server.GetClient(connection())).Elem().FieldByName("out").FieldByName("mp").Int()
	}
	Expect(limit()).To(BeEquivalentTo(hubBacklog))

	reconnected := make(chan struct{}, 1)
	broker.Conn.SetReconnectHandler(func(*nats.Conn) { reconnected <- struct{}{} })
	Expect(server.DisconnectClientByID(connection())).To(Succeed())
	Eventually(reconnected, time.Minute).Should(Receive())
	Expect(limit()).To(BeEquivalentTo(hubBacklog))
	Expect(server.Varz(nil)).To(HaveField("MaxPending", BeEquivalentTo(agentBacklog)))
})
