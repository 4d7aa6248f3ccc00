//go:build kind

package kind

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
)

const (
	busSpec = `
  clusters: {names: [edge-1]}
  secrets: [{name: users, from: nats-users}]
  nats:
    size: %d
    memoryStorage: {size: %s}
    domain: central
    auth: {secretName: users}
    leafNodes:
      listener: {auth: {secretName: users}, serviceType: NodePort, nodePort: 30422, allowPlaintext: true}`
	shopSpec = `
  clusters: {names: [edge-2]}
  secrets: [{name: users, from: nats-users}]
  nats:
    size: 1
    domain: "${{ cluster.name }}"
    auth: {secretName: users}
    leafNodes:
      remotes: [{urls: ["%s://%s:7422"], credentials: {secretName: users}}]`
	// relayScript passes connections on to the listener of bus, and prints what the dialling end sends.
	relayScript = `touch /tmp/sent; tail -f /tmp/sent &
while true; do nc -l -p 7422 -e sh -c 'tee -a /tmp/sent | nc %s 30422'; done`
)

// The specs share one cluster, since each start of real servers takes a while.
var _ = Describe("A NATS cluster", Ordered, func() {
	var (
		login = nats.UserInfo("till", "open sesame")
		bus   jetstream.JetStream
		relay *corev1.Pod
	)
	applyBus := func(ctx context.Context, size int, memory string) {
		GinkgoHelper()
		f.Apply(ctx, "bus", fmt.Sprintf(busSpec, size, memory), "--wait", "--timeout", "10m")
		Eventually(ctx, pods).WithArguments("edge-1", "bus").Should(HaveLen(size))
	}
	onHub := func(ctx context.Context) (fleetv1.ClusterApp, error) {
		status, err := f.ClusterStatus(ctx, "edge-1")
		for _, app := range status.Apps {
			if app.Name == "bus" {
				return app, err
			}
		}
		return fleetv1.ClusterApp{}, err
	}

	It("turns Ready with three servers under the restricted profile, and takes a stream of three replicas", func(ctx context.Context) {
		Expect(f.Cluster(fleet.Hub).Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "nats-users"},
			StringData: map[string]string{"username": "till", "password": "open sesame"},
		})).To(Succeed())
		Expect(f.Cluster("edge-1").Create(ctx, &corev1.Namespace{
			ObjectMeta: metav1.ObjectMeta{Name: "bus", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}},
		})).To(Succeed())
		var nodes corev1.NodeList
		Expect(f.Cluster("edge-1").List(ctx, &nodes)).To(Succeed())
		relay = runScript(ctx, "edge-2", "default", "relay", fmt.Sprintf(relayScript, nodes.Items[0].Status.Addresses[0].Address))
		f.Apply(ctx, "shop", fmt.Sprintf(shopSpec, "nats", relay.Status.PodIP))
		applyBus(ctx, 3, "32Mi")
		Eventually(ctx, onHub).Should(HaveField("Outputs", And(
			HaveKeyWithValue("url", "nats://bus.bus.svc:4222"), HaveKeyWithValue("leader", HavePrefix("bus-")))))

		bus = connectNATS("edge-1", "bus", login)
		// The leader learns of each server's free space a moment after it is elected.
		Eventually(ctx, bus.CreateStream).WithArguments(jetstream.StreamConfig{Name: "orders", Replicas: 3}).ShouldNot(BeNil())
	})

	It("hears what is published in another cluster, over a leaf link that needs a password", func() {
		Expect(dialNATS("edge-1", "bus")).Error().To(MatchError(nats.ErrAuthorization))
		heard, err := bus.Conn().SubscribeSync("sales")
		Expect(err).NotTo(HaveOccurred())
		shop := connectNATS("edge-2", "shop", login).Conn()
		Eventually(func() (*nats.Msg, error) {
			Expect(shop.Publish("sales", []byte("two coffees"))).To(Succeed())
			return heard.NextMsg(time.Second)
		}).Should(HaveField("Data", BeEquivalentTo("two coffees")))
		shop.Close()
	})

	It("is sent no password over a tls:// link, since its listener lacks TLS, and the hub shows the link as down",
		func(ctx context.Context) {
			shop := func(ctx context.Context) (fleetv1.ClusterApp, error) {
				entries, err := f.Entries(ctx, "edge-2")
				return entries["shop"], err
			}
			Eventually(ctx, shop).Should(HaveField("Outputs", HaveKeyWithValue("leafLinks", "1/1 up")))
			sent := func(ctx context.Context) (string, error) { return podLog(ctx, "edge-2", relay) }
			before, err := sent(ctx)
			Expect(err).NotTo(HaveOccurred())
			Expect(before).To(ContainSubstring("open sesame"), "what nats:// sent")

			f.Apply(ctx, "shop", fmt.Sprintf(shopSpec, "tls", relay.Status.PodIP)+"\n  health: {gracePeriod: 10s}")
			Eventually(ctx, shop).Should(And(HaveField("State", fleetv1.StateFailed), HaveField("Message", ContainSubstring("leaf link")),
				HaveField("Outputs", HaveKeyWithValue("leafLinks", "0/1 up"))))
			AddReportEntry("pennant explain", f.Run(ctx, "explain", "shop"))
			const handshake = "\x16\x03\x01"
			Eventually(ctx, sent).Should(ContainSubstring(handshake))
			Expect(sent(ctx)).To(WithTransform(func(all string) string { return all[len(before):] }, Not(ContainSubstring("open sesame"))))

			f.Remove(ctx, "shop")
			Expect(f.Cluster("edge-2").Delete(ctx, relay)).To(Succeed())
		})

	It("loses no acknowledged message through a change of configuration and a scaling from 3 to 5 to 3", func(ctx context.Context) {
		writing, stop := context.WithCancel(ctx)
		defer stop()
		written := make(chan int, 1)
		go func() {
			acknowledged := 0
			for pace := time.Tick(50 * time.Millisecond); writing.Err() == nil; <-pace {
				id := strconv.Itoa(acknowledged + 1)
				if _, err := bus.Publish(context.Background(), "orders", []byte(id), jetstream.WithMsgID(id)); err == nil {
					acknowledged++
				}
			}
			written <- acknowledged
		}()

		before, err := pods(ctx, "edge-1", "bus")
		Expect(err).NotTo(HaveOccurred())
		applyBus(ctx, 3, "64Mi")
		for name, life := range before {
			Expect(pods(ctx, "edge-1", "bus")).To(HaveKeyWithValue(name, HaveField("UID", Not(Equal(life.UID)))))
		}
		applyBus(ctx, 5, "64Mi")
		applyBus(ctx, 3, "64Mi")
		stop()

		acknowledged := <-written
		Expect(acknowledged).To(BeNumerically(">", 0))
		Eventually(func(g Gomega) {
			reader, err := bus.OrderedConsumer(ctx, "orders", jetstream.OrderedConsumerConfig{})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(bus.Stream(ctx, "orders")).To(HaveField("CachedInfo().Cluster.Replicas", HaveLen(2)))
			// A write whose acknowledgement was lost may be there as well.
			batch, err := reader.FetchNoWait(2 * acknowledged)
			g.Expect(err).NotTo(HaveOccurred())
			found := map[string]bool{}
			for message := range batch.Messages() {
				found[string(message.Data())] = true
			}
			for id := range acknowledged {
				g.Expect(found[strconv.Itoa(id+1)]).To(BeTrue(), "message %d of %d", id+1, acknowledged)
			}
		}).Should(Succeed())
	})

	It("is not removed while it has a stream or a server that cannot be asked, and then goes with its volumes", func(ctx context.Context) {
		f.Run(ctx, "delete", "bus", "--yes")
		Eventually(ctx, onHub).Should(HaveField("Message", ContainSubstring("blocked by stream orders;")))

		By("breaking a server, and deleting the stream")
		edge, broken := f.Cluster("edge-1"), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "bus", Name: "bus-2"}}
		Expect(edge.Patch(ctx, broken, client.RawPatch(types.JSONPatchType,
			[]byte(`[{"op": "replace", "path": "/spec/containers/0/image", "value": "localhost/absent:1"}]`)))).To(Succeed())
		Eventually(ctx, onHub).Should(HaveField("Message", ContainSubstring("unreachable server bus-2")))
		Eventually(ctx, bus.DeleteStream).WithArguments("orders").Should(Or(Succeed(), MatchError(jetstream.ErrStreamNotFound)))
		bus.Conn().Close()
		Eventually(ctx, onHub).Should(HaveField("Message", ContainSubstring("blocked by unreachable server bus-2;")))

		By("mending the server")
		Expect(edge.Delete(ctx, broken)).To(Succeed())
		Eventually(ctx, onHub).Should(BeZero())
		var claims corev1.PersistentVolumeClaimList
		Expect(edge.List(ctx, &claims, client.InNamespace("bus"))).To(Succeed())
		Expect(claims.Items).To(BeEmpty())
		Expect(pods(ctx, "edge-1", "bus")).To(BeEmpty())
	})
})
