package nats

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"

	"pennant.dev/pennant/agent/internal/agenttest"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// relay passes connections on to a port of loopback, and records what the dialling end sends.
type relay struct {
	address string
	sent    *gbytes.Buffer
	// cut closes the relay and its connections.
	cut func()
}

func relayTo(port func() int) relay {
	GinkgoHelper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	r := relay{address: listener.Addr().String(), sent: gbytes.NewBuffer()}
	r.cut = agenttest.Run(func(ctx context.Context) error {
		context.AfterFunc(ctx, func() { listener.Close() })
		for from, err := listener.Accept(); err == nil; from, err = listener.Accept() {
			context.AfterFunc(ctx, func() { from.Close() })
			go r.pass(from, port())
		}
		return nil
	})
	return r
}

func (r relay) pass(from net.Conn, port int) {
	defer from.Close()
	to, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return
	}
	defer to.Close()
	go func() {
		_, _ = io.Copy(from, to)
		from.Close()
	}()
	_, _ = io.Copy(to, io.TeeReader(from, r.sent))
}

// leafPort is zero while the cluster's one server is not running.
func (n *node) leafPort() int {
	for _, server := range n.all() {
		if varz, err := server.Varz(nil); err == nil {
			return varz.LeafNode.Port
		}
	}
	return 0
}

// freshStatus starts a pass, so that a later call shows what the servers say now.
func (b bus) freshStatus() (agentv1.NATSStatus, error) {
	b.nudge()
	return b.status()
}

func haveLinks(reason, output string) OmegaMatcher {
	return And(haveCondition(agentv1.ConditionLeafLinks, reason), HaveField("Outputs", HaveKeyWithValue("leafLinks", output)))
}

var _ = Describe("A leaf link", func() {
	const (
		listening = `{size: 1, domain: central, leafNodes: {listener: {auth: {secretName: %s}}}}`
		dialling  = `{size: 1, domain: %s, leafNodes: {remotes: [{urls: ["nats://%s"], credentials: {secretName: %s}}]}}`
		pace      = 300 * time.Millisecond
	)
	var (
		edge    *site
		central *node
		wire    relay
	)
	BeforeEach(func() {
		hq := newSite()
		edge = newSite()
		for _, s := range []*site{hq, edge} {
			s.putSecret("link", map[string]string{usernameKey: "shop", passwordKey: "hunter2"})
			s.putSecret("wrong", map[string]string{usernameKey: "shop", passwordKey: "other"})
		}
		central = hq.install("bus", parse(fmt.Sprintf(listening, "link"))).run().awaitReady()
		wire = relayTo(central.leafPort)
	})
	link := func() *node {
		GinkgoHelper()
		n := edge.install("bus", parse(fmt.Sprintf(dialling, "shop", wire.address, "link"))).run().awaitReady()
		Eventually(central.all()[0].NumLeafNodes).Should(Equal(1))
		return n
	}
	// expectFailure lets the grace period pass, once the new server runs.
	expectFailure := func(n *node, words string) {
		GinkgoHelper()
		Eventually(n.status).Should(HaveField("Conditions", ContainElement(HaveField("Message", ContainSubstring(words)))))
		Expect(n.status()).NotTo(beIn(agentv1.NATSReady))
		n.clock.Step(time.Minute)
		Eventually(n.status).Should(haveCondition(agentv1.ConditionHealthy, agentv1.ReasonUnhealthy, words))
	}

	DescribeTable("sends no password to a listener that lacks TLS, and shows as down,",
		func(config string) {
			b := edge.install("bus", parse(fmt.Sprintf(config, wire.address)))
			b.run()
			// A TLS handshake starts with these two bytes.
			Eventually(wire.sent).Should(gbytes.Say("^\x16\x03|CONNECT"))
			Expect(string(wire.sent.Contents())).NotTo(ContainSubstring("hunter2"))
			Expect(read[corev1.ConfigMap](b.ctx, b.config).Data[configFile]).NotTo(ContainSubstring("hunter2"))
			Eventually(b.status).Should(And(haveLinks(agentv1.ReasonLeafLinkDown, "0/1 up"),
				haveCondition(agentv1.ConditionHealthy, agentv1.ReasonLeafLinkDown, wire.address)))
		},
		Entry("with tls://", `{size: 1, leafNodes: {remotes: [{urls: ["tls://%s"], credentials: {secretName: link}}]}}`),
		Entry("with wss://", `{size: 1, leafNodes: {remotes: [{urls: ["wss://%s"], credentials: {secretName: link}}]}}`),
		Entry("with TLS:// beside nats://",
			`{size: 1, leafNodes: {remotes: [{urls: ["nats://%s", "TLS://%[1]s"], credentials: {secretName: link}}]}}`),
		Entry("with tls:// in extraConfig", `{size: 1, extraConfig: {LeafNodes: {Remotes: [{URL: "tls://shop:hunter2@%s"}]}}}`),
	)

	It("that goes down by itself is a warning, restarts nothing, and holds up no later change", func() {
		n := link()
		n.reconfigure(fmt.Sprintf(dialling, "renamed", wire.address, "link"))
		Eventually(n.status).Should(And(beIn(agentv1.NATSReady), haveLinks(agentv1.ReasonLeafLinksUp, "1/1 up")))
		server := n.all()[0]

		wire.cut()
		down := And(beIn(agentv1.NATSWarning), haveLinks(agentv1.ReasonLeafLinkDown, "0/1 up"),
			haveCondition(agentv1.ConditionHealthy, agentv1.ReasonLeafLinkDown),
			haveCondition(agentv1.ConditionProgressing, agentv1.ReasonSettled))
		Eventually(n.freshStatus).WithPolling(pace).Should(down)
		edge.clock.Step(time.Hour)
		Consistently(n.freshStatus, 3*pace, pace).Should(down)
		Expect(n.all()).To(ConsistOf(BeIdenticalTo(server)))

		n.reconfigure(fmt.Sprintf(dialling, "shop", wire.address, "link"))
		Eventually(n.status).Should(down)
		n.reconfigure(`{size: 1}`)
		Eventually(n.status).Should(And(beIn(agentv1.NATSReady), HaveField("Outputs", Not(HaveKey("leafLinks"))),
			HaveField("Conditions", Not(ContainElement(HaveField("Type", agentv1.ConditionLeafLinks))))))
	})

	It("can be taken out while another is down", func() {
		n := link()
		const remote = `{urls: ["nats://%s"], credentials: {secretName: %s}}`
		up, down := fmt.Sprintf(remote, wire.address, "link"), fmt.Sprintf(remote, "127.0.0.1:1", "wrong")
		n.reconfigure(fmt.Sprintf(`{size: 1, domain: shop, leafNodes: {remotes: [%s, %s]}}`, up, down))
		Eventually(n.freshStatus).WithPolling(pace).Should(And(beIn(agentv1.NATSWarning), haveLinks(agentv1.ReasonLeafLinkDown, "1/2 up")))

		n.reconfigure(fmt.Sprintf(`{size: 1, domain: shop, leafNodes: {remotes: [%s]}}`, down))
		Eventually(n.freshStatus).WithPolling(pace).Should(And(haveLinks(agentv1.ReasonLeafLinkDown, "0/1 up"),
			haveCondition(agentv1.ConditionHealthy, agentv1.ReasonLeafLinkDown),
			haveCondition(agentv1.ConditionProgressing, agentv1.ReasonSettled)))
	})

	It("fails the change that broke it, and the next, across a restart of the agent, but not the rollback", func() {
		n := link()
		n.reconfigure(fmt.Sprintf(dialling, "shop", wire.address, "wrong"))
		expectFailure(n, "up before this change")

		edge.stop()
		n.reconfigure(fmt.Sprintf(dialling, "renamed", wire.address, "wrong"))
		edge.start()
		expectFailure(n, "up before this change")

		wire.cut()
		n.change(func(spec *agentv1.NATSSpec) {
			spec.NATSConfig, spec.Rollback = parse(fmt.Sprintf(dialling, "shop", wire.address, "link")), true
		})
		Eventually(n.status).Should(haveCondition(agentv1.ConditionHealthy, agentv1.ReasonLeafLinkDown))
	})

	It("fails a change of the listener after which no site links again", func() {
		link()
		central.reconfigure(fmt.Sprintf(listening, "wrong"))
		expectFailure(central, "no site has linked")
		central.reconfigure(fmt.Sprintf(listening, "link"))
		central.awaitReady()
	})
})

var _ = DescribeTable("A leaf listener without TLS is refused, unless allowPlaintext is set,",
	func(serviceType string) {
		const config = `{leafNodes: {listener: {auth: {secretName: links}, serviceType: %s, allowPlaintext: %t}}}`
		s := newSite()
		s.putSecret("links", map[string]string{"shop": "hunter2"})
		b := s.create("bus", "bus", parse(fmt.Sprintf(config, serviceType, false)))
		Eventually(b.status).Should(beRefused("nats.leafNodes.listener.tls"))
		Expect(b.versions()).To(BeEmpty())
		b.reconfigure(fmt.Sprintf(config, serviceType, true))
		Eventually(b.status).Should(beInstalled)
	},
	Entry("on a LoadBalancer", "LoadBalancer"),
	Entry("on a NodePort", "NodePort"),
)
