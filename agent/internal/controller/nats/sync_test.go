package nats

import (
	"context"
	"fmt"
	"net/url"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	natsclient "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	. "github.com/onsi/gomega"
)

// BenchmarkSync measures what syncing each write costs a publisher of 1 KiB messages. docs/nats.md has the results.
func BenchmarkSync(b *testing.B) {
	for _, servers := range []int{1, 3} {
		for _, inFlight := range []int{1, 100} {
			for _, interval := range []string{"always", "2m"} {
				b.Run(fmt.Sprintf("servers=%d/inFlight=%d/sync=%s", servers, inFlight, interval), func(b *testing.B) {
					publish(b, startStream(b, servers, interval == "always"), inFlight)
				})
			}
		}
	}
}

// publish sends batches of messages, and waits for each batch to be acknowledged.
func publish(b *testing.B, js jetstream.JetStream, inFlight int) {
	g, body, acks := NewWithT(b), make([]byte, 1024), make([]jetstream.PubAckFuture, inFlight)
	for b.Loop() {
		for n := range acks {
			var err error
			acks[n], err = js.PublishAsync("orders", body)
			g.Expect(err).NotTo(HaveOccurred())
		}
		for _, ack := range acks {
			select {
			case <-ack.Ok():
			case err := <-ack.Err():
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(float64(b.N*inFlight)/b.Elapsed().Seconds(), "msg/s")
}

// startStream starts servers on loopback, with the stream orders on each of them.
func startStream(b *testing.B, size int, syncAlways bool) jetstream.JetStream {
	const loopback, anyPort = "127.0.0.1", -1
	g := NewWithT(b)
	var server *natsserver.Server
	// JetStream needs a route to be configured. The first server's leads to a closed port.
	peer := loopback + ":1"
	for ordinal := range size {
		options := &natsserver.Options{
			ServerName: fmt.Sprint("bus-", ordinal), Host: loopback, Port: anyPort, NoSigs: true, NoLog: true,
			JetStream: true, StoreDir: b.TempDir(), SyncAlways: syncAlways,
		}
		if size > 1 {
			options.Cluster = natsserver.ClusterOpts{Name: "bus", Host: loopback, Port: anyPort}
			options.Routes = []*url.URL{{Scheme: "nats", Host: peer}}
		}
		var err error
		server, err = natsserver.NewServer(options)
		g.Expect(err).NotTo(HaveOccurred())
		server.Start()
		b.Cleanup(server.Shutdown)
		g.Expect(server.ReadyForConnections(time.Minute)).To(BeTrue())
		peer = server.ClusterAddr().String()
	}
	conn, err := natsclient.Connect(server.ClientURL())
	g.Expect(err).NotTo(HaveOccurred())
	b.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncTimeout(time.Minute))
	g.Expect(err).NotTo(HaveOccurred())
	g.Eventually(js.CreateStream, time.Minute).
		WithArguments(context.Background(), jetstream.StreamConfig{Name: "orders", Replicas: size}).ShouldNot(BeNil())
	return js
}
