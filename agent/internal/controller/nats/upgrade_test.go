package nats

import (
	"context"
	"fmt"

	natsclient "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// installAsReleased creates the objects of an agent of 0.1.0, and then lets the site's agent take over.
// The first spec below compares their configuration with that of the release.
func (s *site) installAsReleased(config string) bus {
	GinkgoHelper()
	s.stop()
	b := s.create("bus", "bus", parse(config))
	want, err := resolve(parse(config))
	Expect(err).NotTo(HaveOccurred())
	released := &builder{instance: b.instance, want: want}
	released.record = record{Digest: "first", shape: want.shape, Running: want.Servers, Site: "site"}
	released.password = "SYSTEMPASSWORDSYSTEMPASSWO"
	found, err := (&reconciler{client: cluster}).readSecrets(s.ctx, s.target, want)
	Expect(err).NotTo(HaveOccurred())
	released.files, err = released.render(found)
	Expect(err).NotTo(HaveOccurred())
	for _, object := range released.objects() {
		Expect(cluster.Create(s.ctx, object)).To(Succeed())
	}
	s.start()
	Eventually(b.status).Should(beInstalled)
	return b
}

func haveOldDefaults(names string) OmegaMatcher {
	return HaveField("Outputs", HaveKeyWithValue("oldDefaults", names))
}

var _ = Describe("A NATS cluster that 0.1.0 made", func() {
	const linked = `{domain: %s, leafNodes: {listener: {auth: {secretName: link}, serviceType: LoadBalancer, allowPlaintext: %t},
		remotes: [{urls: ["tls://central.invalid:7422"], credentials: {secretName: link}}]}}`
	var s *site
	BeforeEach(func() {
		s = newSite()
		s.putSecret("link", map[string]string{usernameKey: "shop", passwordKey: "hunter2"})
	})

	DescribeTable("is not written to by a newer agent, which restores it as it was",
		func(config, releasedChecksum, oldDefaults string) {
			update(s.ctx, client.ObjectKey{Name: s.target}, func(namespace *corev1.Namespace) {
				namespace.Annotations = map[string]string{"openshift.io/sa.scc.uid-range": "1000680000/10000"}
			})
			b := s.installAsReleased(config)
			template := b.statefulSet().Spec.Template
			Expect(template.Annotations).To(Equal(map[string]string{checksumAnnotation: releasedChecksum, aloneAnnotation: "false"}))
			Expect(s.writes.Load()).To(BeZero())
			Expect(b.status()).To(haveOldDefaults(oldDefaults))

			held := read[agentv1.NATS](s.ctx, watch.Ref{Namespace: b.key.Namespace, Name: b.key.Name})
			before, after, err := Preview(s.ctx, cluster, held, held, nil)
			Expect(err).NotTo(HaveOccurred())
			Expect(after).To(ConsistOf(before))

			for ordinal := range 3 {
				b.addClaim(ordinal)
			}
			Expect(cluster.Delete(s.ctx, b.statefulSet())).To(Succeed())
			Eventually(b.statefulSet).Should(HaveField("Spec.Template.Annotations", template.Annotations))
			Expect(b.clientLogin()).To(BeEmpty())
		},
		Entry("with no settings", `{}`,
			"04e9cc3cae3fa28f0327b447c7c9d6e45e17f51547c19ed7386bbbe69d1c239a", "login, networkPolicy, routes, sync"),
		Entry("with leaf links", fmt.Sprintf(linked, "shop", false),
			"83e0d9f0620ae544f2b2899d53a20a9904d1bd6d0ecedfd2df4538eba1993df8", "leafTLS, login, networkPolicy, routes, sync"),
	)

	It("takes no change that leaves its listener exposed without TLS, other than a rollback", func() {
		b := s.installAsReleased(fmt.Sprintf(linked, "shop", false))
		b.reconfigure(fmt.Sprintf(linked, "renamed", false))
		Eventually(b.status).Should(beRefused("nats.leafNodes.listener.tls"))
		b.reconfigure(fmt.Sprintf(linked, "renamed", true))
		Eventually(b.status).Should(beInstalled)
		b.change(func(spec *agentv1.NATSSpec) {
			spec.NATSConfig, spec.Rollback = parse(fmt.Sprintf(linked, "shop", false)), true
		})
		Eventually(b.status).Should(beInstalled)
	})

	It("stays closed at its next change if its extraConfig had closed it", func() {
		const accounts = `{size: 1, domain: %s, extraConfig: {accounts: {SHOP: {users: [{user: till, password: mine}]}}}}`
		b := s.installAsReleased(fmt.Sprintf(accounts, "shop"))
		b.reconfigure(fmt.Sprintf(accounts, "renamed"))
		Eventually(b.status).Should(beInstalled)
		Expect(b.run().awaitReady().dial()).Error().To(MatchError(natsclient.ErrAuthorization))
	})

	It("moves to the new defaults step by step, and keeps its messages and its clients", func(ctx context.Context) {
		n := s.installAsReleased(`{}`).run().awaitReady()
		anonymous := n.connect()
		createStream(anonymous, "orders", 3)
		Eventually(anonymous.Publish).WithArguments(ctx, "orders", []byte("kept"), jetstream.WithMsgID("1")).ShouldNot(BeNil())
		Eventually(anonymous.CreateStream).
			WithArguments(ctx, jetstream.StreamConfig{Name: "cache", Storage: jetstream.MemoryStorage, Replicas: 3}).ShouldNot(BeNil())

		By("making any change, which restarts one server at a time")
		n.reconfigure(`{logging: {debug: true}}`)
		n.awaitReady()
		Expect(n.all()).To(HaveEach(HaveField("JetStreamConfig().SyncAlways", true)))
		Expect(n.mostLeaving.Load()).To(BeEquivalentTo(1))
		Expect(n.storedPolicy().UID).To(BeEmpty(), "it would admit anyone, whatever a network plugin's own policies say")
		Expect(n.status()).To(haveOldDefaults("login, networkPolicy, routes"))
		Eventually(n.connect().Stream).WithArguments(ctx, "orders").ShouldNot(BeNil())
		js := n.connect(n.login())

		By("asking for secure routes and a login, which waits while a stream is in memory")
		n.reconfigure(`{secureRoutes: true, auth: {none: false}}`)
		Eventually(n.status).Should(beRefused("stream cache"))
		Eventually(func() error { return js.DeleteStream(ctx, "cache") }).Should(Or(Succeed(), MatchError(jetstream.ErrStreamNotFound)))
		Eventually(n.freshStatus).WithPolling(askWhileBusy).Should(beInstalled)
		expectSecureRoutes(n.awaitReady())
		Expect(n.storedPolicy().UID).NotTo(BeEmpty())
		Expect(n.dial()).Error().To(MatchError(natsclient.ErrAuthorization))
		Eventually(js.Stream).WithArguments(ctx, "orders").Should(HaveField("CachedInfo().State.Msgs", BeEquivalentTo(1)))
		Expect(n.status()).To(HaveField("Outputs", Not(HaveKey("oldDefaults"))))

		By("going back, which would let the clients in again, and leaves the routes secure")
		n.reconfigure(`{}`)
		Eventually(n.status).Should(haveOldDefaults("login, networkPolicy"))
	})
})
