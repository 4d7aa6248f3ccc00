package nats

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	natsclient "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/agenttest"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// awkward would break a configuration file or a URL that it was pasted into.
const awkward = "$HOME \"x\" \\n\n}, #é@/:%"

// certificates gives a site the Secret tls for 127.0.0.1, and returns the chain that vouches for it.
func (s *site) certificates() []byte {
	GinkgoHelper()
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	Expect(err).NotTo(HaveOccurred())
	s.putSecret("tls", map[string]string{corev1.TLSCertKey: string(chain), corev1.TLSPrivateKeyKey: string(key)})
	return chain
}

func (n *node) awaitReady() *node {
	GinkgoHelper()
	Eventually(n.status, 3*time.Minute).
		Should(And(beIn(agentv1.NATSReady), haveCondition(agentv1.ConditionJetStream, agentv1.ReasonLeaderElected)))
	return n
}

func createStream(js jetstream.JetStream, name string, replicas int) {
	GinkgoHelper()
	Eventually(js.CreateStream).WithArguments(context.Background(), jetstream.StreamConfig{Name: name, Replicas: replicas}).
		ShouldNot(BeNil())
}

var _ = Describe("Real servers", func() {
	var s *site
	BeforeEach(func() { s = newSite() })

	It("lose no acknowledged message through a roll and a scaling from 3 to 5 to 3", func(ctx context.Context) {
		s.putSecret("users", map[string]string{"till": awkward})
		secure := natsclient.Secure(pinned(s.certificates()))
		n := s.install("bus", parse(`{auth: {secretName: users}, tls: {secretName: tls}}`)).run().awaitReady()
		js := n.connect(secure, natsclient.UserInfo("till", awkward))
		createStream(js, "orders", 3)
		var acknowledged atomic.Int64
		stopWriting := agenttest.Run(func(ctx context.Context) error {
			for pace := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-pace {
				id := fmt.Sprint(acknowledged.Load() + 1)
				if _, err := js.Publish(context.Background(), "orders", []byte(id), jetstream.WithMsgID(id)); err == nil {
					acknowledged.Add(1)
				}
			}
			return nil
		})

		By("changing the configuration")
		n.change(func(spec *agentv1.NATSSpec) { spec.MemoryStorage = &agentv1.NATSMemoryStorage{Size: "1Mi"} })
		n.awaitReady()
		Expect(n.all()).To(HaveEach(HaveField("JetStreamConfig().MaxMemory", int64(1<<20))))
		Expect(n.mostLeaving.Load()).To(BeEquivalentTo(1))

		By("growing, which restarts nobody")
		before := n.all()
		n.change(func(spec *agentv1.NATSSpec) { spec.Size = new(int32(5)) })
		n.awaitReady()
		Expect(n.all()).To(ContainElements(BeIdenticalTo(before[0]), BeIdenticalTo(before[1]), BeIdenticalTo(before[2])))
		createStream(js, "wide", 5)
		singles := []string{"a", "b", "c", "d", "e"}
		for _, name := range singles {
			createStream(js, name, 1)
			Eventually(js.Publish).WithArguments(ctx, name, []byte("only copy")).ShouldNot(BeNil())
		}

		By("shrinking, with an agent that restarts on the way")
		n.change(func(spec *agentv1.NATSSpec) { spec.Size = nil })
		Eventually(n.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonRefused, "stream wide"))
		Eventually(func() error { return js.DeleteStream(ctx, "wide") }).Should(Or(Succeed(), MatchError(jetstream.ErrStreamNotFound)))
		n.nudge()
		Eventually(n.statefulSet, 3*time.Minute).Should(HaveField("Spec.Replicas", HaveValue(BeNumerically("<", 5))))
		s.stop()
		s.start()
		n.awaitReady()
		stopWriting()

		Expect(n.all()).To(HaveLen(3))
		Eventually(n.all()[0].Jsz).WithArguments(&natsserver.JSzOptions{}).Should(HaveField("Meta.Size", 3))
		var claims corev1.PersistentVolumeClaimList
		Expect(cluster.List(ctx, &claims, client.InNamespace(s.target))).To(Succeed())
		Expect(claims.Items).To(HaveLen(3))
		Expect(acknowledged.Load()).To(BeNumerically(">", 0))
		Eventually(func(g Gomega) {
			for _, name := range singles {
				g.Expect(js.Stream(ctx, name)).To(HaveField("CachedInfo().State.Msgs", BeNumerically(">=", 1)))
			}
			orders, err := js.Stream(ctx, "orders")
			g.Expect(err).NotTo(HaveOccurred())
			missing := map[string]bool{}
			for id := range acknowledged.Load() {
				missing[fmt.Sprint(id+1)] = true
			}
			for sequence := range orders.CachedInfo().State.LastSeq {
				message, err := orders.GetMsg(ctx, sequence+1)
				g.Expect(err).NotTo(HaveOccurred())
				delete(missing, string(message.Data))
			}
			g.Expect(missing).To(BeEmpty())
		}).Should(Succeed())
	})

	It("take their settings, and let in only those who know a password", func(ctx context.Context) {
		s.putSecret("users", map[string]string{usernameKey: "till", passwordKey: awkward})
		n := s.install("bus", parse(`{size: 1, auth: {secretName: users}, domain: shop, logging: {debug: true},
			fileStorage: {size: 100M}, memoryStorage: {enabled: false},
			extraConfig: {max_payload: 4194304, jetstream: {sync_interval: always}, server_tags: ["$HOME"]}}`)).run().awaitReady()
		Expect(n.all()[0].Varz(nil)).To(And(HaveField("MaxPayload", 4194304), HaveField("Tags", ConsistOf(HavePrefix("$"))),
			HaveField("JetStream.Config", And(
				HaveField("MaxStore", int64(90e6)), HaveField("MaxMemory", BeZero()),
				HaveField("Domain", "shop"), HaveField("SyncAlways", true)))))
		Expect(read[corev1.ConfigMap](ctx, n.config).Data[configFile]).
			To(And(ContainSubstring(`"debug": true`), ContainSubstring(`"trace": false`)))
		Expect(n.status()).To(HaveField("Outputs", HaveKeyWithValue("leader", "bus-0")))

		Expect(n.dial()).Error().To(MatchError(natsclient.ErrAuthorization))
		Expect(n.dial(natsclient.UserInfo(usernameKey, "till"))).Error().To(MatchError(natsclient.ErrAuthorization))
		const ping = "$SYS.REQ.SERVER.PING.VARZ"
		Expect(n.connect(natsclient.UserInfo("till", awkward)).Conn().Request(ping, nil, time.Minute)).Error().
			To(MatchError(natsclient.ErrNoResponders))
		system := read[corev1.Secret](ctx, n.secret).Data
		Expect(n.connect(natsclient.UserInfo(string(system[usernameKey]), string(system[passwordKey]))).Conn().
			Request(ping, nil, time.Minute)).NotTo(BeNil())
	})

	It("carry a message between two sites of one App, over authenticated TLS links to a third", func() {
		s.putSecret("links", map[string]string{"edge-0": awkward, "edge-1": awkward + "1"})
		chain := s.certificates()
		central := s.install("bus", parse(
			`{size: 1, domain: central, leafNodes: {listener: {auth: {secretName: links}, tls: {secretName: tls}}}}`)).run().awaitReady()
		varz, err := central.all()[0].Varz(nil)
		Expect(err).NotTo(HaveOccurred())
		var edges []*natsclient.Conn
		for n, password := range []string{awkward, awkward + "1", "wrong"} {
			edge := newSite()
			edge.putSecret("link", map[string]string{usernameKey: fmt.Sprint("edge-", n%2), passwordKey: password})
			edge.putSecret("trust", map[string]string{authorityKey: string(chain)})
			b := edge.install("bus", parse(fmt.Sprintf(`{size: 1, auth: {none: true}, domain: edge-%d, leafNodes: {remotes: [
				{urls: ["tls://127.0.0.1:%d"], credentials: {secretName: link}, tls: {secretName: trust}}]}}`, n, varz.LeafNode.Port)))
			servers := b.run()
			if password == "wrong" {
				Eventually(b.status).Should(haveLinks(agentv1.ReasonLeafLinkDown, "0/1 up"))
			} else {
				Eventually(b.status).Should(haveLinks(agentv1.ReasonLeafLinksUp, "1/1 up"))
			}
			edges = append(edges, servers.connect().Conn())
		}
		_, err = edges[1].Subscribe("stock", func(request *natsclient.Msg) { _ = request.Respond([]byte("seven")) })
		Expect(err).NotTo(HaveOccurred())
		Eventually(edges[0].Request).WithArguments("stock", []byte{}, time.Second).Should(HaveField("Data", BeEquivalentTo("seven")))
		Expect(edges[2].Request("stock", nil, time.Minute)).Error().To(MatchError(natsclient.ErrNoResponders))
	})

	It("are not healthy without a leader, although their pods are ready", func() {
		n := s.install("bus", agentv1.NATSConfig{}).run(isolated)
		Eventually(n.status).Should(And(haveCondition(agentv1.ConditionJetStream, agentv1.ReasonNoLeader),
			haveCondition(agentv1.ConditionHealthy, agentv1.ReasonStarting, "JetStream has no leader")))
		s.clock.Step(time.Minute)
		Eventually(n.status).Should(And(beIn(agentv1.NATSError), haveCondition(agentv1.ConditionHealthy, agentv1.ReasonUnhealthy)))
	})

	It("grow from one with no streams to a cluster", func() {
		n := s.install("bus", parse(`{size: 1}`)).run().awaitReady()
		n.change(func(spec *agentv1.NATSSpec) { spec.Size = nil })
		createStream(n.awaitReady().connect(n.login()), "orders", 3)
	})

	It("hold back growing from one and removal while they have a stream, and then go with their volumes", func(ctx context.Context) {
		n := s.install("bus", parse(`{size: 1}`)).run().awaitReady()
		js := n.connect(n.login())
		createStream(js, "orders", 1)
		n.change(func(spec *agentv1.NATSSpec) { spec.Size = nil })
		Eventually(n.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonRefused, "while the server has streams"))
		n.change(func(spec *agentv1.NATSSpec) { spec.Remove = &agentv1.Removal{} })
		Eventually(n.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonRemovalBlocked, "by stream orders;"))

		Expect(js.DeleteStream(ctx, "orders")).To(Succeed())
		js.Conn().Close()
		n.nudge()
		Eventually(n.gone).Should(BeTrue())
		var claims corev1.PersistentVolumeClaimList
		Expect(cluster.List(ctx, &claims, client.InNamespace(s.target))).To(Succeed())
		Expect(claims.Items).To(BeEmpty())
	})
})
