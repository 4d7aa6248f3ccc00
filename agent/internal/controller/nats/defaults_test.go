package nats

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	natsclient "github.com/nats-io/nats.go"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// named refers to the object of the target namespace whose name is the cluster's, with a suffix.
func (b bus) named(suffix string) watch.Ref {
	return watch.Ref{Namespace: b.target, Name: b.servers.Name + suffix}
}

func (b bus) clientLogin() map[string][]byte {
	return read[corev1.Secret](b.ctx, b.named("-client")).Data
}

// login is what a client that mounts NAME-client connects with.
func (b bus) login() natsclient.Option {
	GinkgoHelper()
	login := b.clientLogin()
	Expect(login).To(HaveKey(passwordKey))
	return natsclient.UserInfo(string(login[usernameKey]), string(login[passwordKey]))
}

func (b bus) storedPolicy() *networkingv1.NetworkPolicy {
	return read[networkingv1.NetworkPolicy](b.ctx, b.named("-servers"))
}

// admitted says who the cluster's NetworkPolicy lets reach a port: "anyone", or the labels of pods and namespaces.
func (b bus) admitted(port int32) (peers []string) {
	for _, rule := range b.storedPolicy().Spec.Ingress {
		if !slices.ContainsFunc(rule.Ports, func(p networkingv1.NetworkPolicyPort) bool {
			return p.Port.IntVal == port || p.EndPort != nil && p.Port.IntVal <= port && port <= *p.EndPort
		}) {
			continue
		}
		if len(rule.From) == 0 {
			return []string{"anyone"}
		}
		for _, peer := range rule.From {
			if peer.IPBlock != nil {
				peers = append(peers, peer.IPBlock.CIDR)
				continue
			}
			peers = append(peers, metav1.FormatLabelSelector(peer.PodSelector)+" in "+metav1.FormatLabelSelector(peer.NamespaceSelector))
		}
	}
	return peers
}

func (b bus) reconfigure(config string) {
	GinkgoHelper()
	b.change(func(spec *agentv1.NATSSpec) { spec.NATSConfig = parse(config) })
}

var beInstalled = haveCondition(agentv1.ConditionInstalled, agentv1.ReasonInstalled)

func beRefused(words string) OmegaMatcher {
	return haveCondition(agentv1.ConditionInstalled, agentv1.ReasonRefused, words)
}

var _ = Describe("A new NATS cluster", func() {
	var s *site
	BeforeEach(func() { s = newSite() })

	It("needs the generated login, syncs each write, and has routes with TLS and their own password", func() {
		n := s.install("bus", agentv1.NATSConfig{}).run().awaitReady()
		Expect(n.dial()).Error().To(MatchError(natsclient.ErrAuthorization))
		createStream(n.connect(n.login()), "orders", 3)
		expectSecureRoutes(n)
		Expect(n.all()).To(HaveEach(HaveField("JetStreamConfig().SyncAlways", true)))
		Expect(n.status()).To(HaveField("Outputs", And(HaveKeyWithValue("loginSecret", "bus-client"), Not(HaveKey("oldDefaults")))))
	})

	It("lets anyone in, and syncs less often, only if asked to", func() {
		n := s.install("bus", parse(`{size: 1, auth: {none: true}, fileStorage: {syncInterval: 10s}}`)).run().awaitReady()
		createStream(n.connect(), "orders", 1)
		Expect(n.clientLogin()).To(BeEmpty())
		Expect(n.all()[0].JetStreamConfig()).To(And(HaveField("SyncAlways", false), HaveField("SyncInterval", 10*time.Second)))
	})

	It("leaves the login and the syncing to an extraConfig that sets them", func() {
		b := s.install("bus",
			parse(`{size: 1, extraConfig: {Authorization: {users: [{user: till, password: mine}]}, JetStream: {sync: 5s}}}`))
		n := b.run().awaitReady()
		n.connect(natsclient.UserInfo("till", "mine"))
		Expect(n.dial()).Error().To(MatchError(natsclient.ErrAuthorization))
		Expect(n.clientLogin()).To(BeEmpty())
		Expect(n.all()[0].JetStreamConfig()).To(And(HaveField("SyncAlways", false), HaveField("SyncInterval", 5*time.Second)))
	})

	It("keeps its login through a deletion, a restart, an edit and its rollback, and a removal that keeps volumes", func() {
		b := s.install("bus", agentv1.NATSConfig{})
		login := b.clientLogin()
		Expect(login).To(And(HaveKeyWithValue(passwordKey, HaveLen(26)), HaveKeyWithValue("url", BeEquivalentTo(b.url()))))

		s.stop()
		Expect(cluster.Delete(s.ctx, read[corev1.Secret](s.ctx, b.named("-client")))).To(Succeed())
		s.start()
		Eventually(b.clientLogin).Should(Equal(login))

		b.reconfigure(`{auth: {none: true}}`)
		Eventually(b.clientLogin).Should(BeEmpty())
		b.reconfigure(`{}`)
		Eventually(b.status).Should(beInstalled)
		Expect(b.clientLogin()).To(Equal(login))

		for ordinal := range 3 {
			update(s.ctx, client.ObjectKeyFromObject(b.addClaim(ordinal)), func(claim *corev1.PersistentVolumeClaim) {
				metav1.SetMetaDataAnnotation(&claim.ObjectMeta, "helm.sh/resource-policy", "keep")
			})
		}
		b.change(func(spec *agentv1.NATSSpec) { spec.Remove = &agentv1.Removal{DeleteData: true} })
		Eventually(b.gone).Should(BeTrue())
		Expect(b.clientLogin()).To(Equal(login))
		Expect(s.install("bus", agentv1.NATSConfig{}).clientLogin()).To(Equal(login))
	})

	It("shows no generated secret in its status, its public objects or a preview", func(ctx context.Context) {
		b := s.install("bus", agentv1.NATSConfig{})
		held := read[agentv1.NATS](ctx, watch.Ref{Namespace: b.key.Namespace, Name: b.key.Name})
		wanted := held.DeepCopy()
		wanted.Spec.Domain, wanted.Spec.Digest = "other", "second"
		before, after, err := Preview(ctx, cluster, held, wanted, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(after).To(ContainElements(HaveField("GetName()", "bus-client"), HaveField("GetName()", "bus-servers")))
		public, err := json.Marshal([]any{before, after, held, b.statefulSet(), read[corev1.ConfigMap](ctx, b.config)})
		Expect(err).NotTo(HaveOccurred())

		private := read[corev1.Secret](ctx, b.private).Data
		for _, secret := range [][]byte{b.clientLogin()[passwordKey], private["route.password"], private["route.key"]} {
			encoded, err := json.Marshal([]any{string(secret), secret})
			Expect(err).NotTo(HaveOccurred())
			var forms []json.RawMessage
			Expect(json.Unmarshal(encoded, &forms)).To(Succeed())
			for _, form := range forms {
				Expect(string(public)).NotTo(ContainSubstring(string(form[1 : len(form)-1])))
			}
		}
	})

	It("gets a route certificate for its own names, though the App ran in another namespace before", func() {
		certificate := func(b bus) []byte { return read[corev1.Secret](s.ctx, b.private).Data[routeCertKey] }
		first := s.install("bus", agentv1.NATSConfig{})
		s.stop()
		Expect(cluster.Delete(s.ctx, read[agentv1.NATS](s.ctx, watch.Ref{Namespace: first.key.Namespace, Name: first.key.Name}))).
			To(Succeed())
		s.target = cluster.NewNamespace(s.ctx)
		s.start()
		Expect(certificate(s.install("bus", agentv1.NATSConfig{}))).NotTo(Or(BeEmpty(), Equal(certificate(first))))
	})

	It("does not need the name NAME-client if it has users of its own", func() {
		s.putSecret("bus-client", map[string]string{"till": "mine"})
		b := s.create("bus", "bus", agentv1.NATSConfig{})
		Eventually(b.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonOwnershipConflict, "bus-client"))
		b.reconfigure(`{auth: {secretName: bus-client}}`)
		Eventually(b.status).Should(beInstalled)
		Expect(slices.Collect(maps.Keys(b.clientLogin()))).To(ConsistOf("till"))
	})

	It("has a NetworkPolicy that admits only servers to the routes, and only the agent and probes to monitoring", func() {
		b := s.install("bus", agentv1.NATSConfig{})
		Expect(b.storedPolicy().Spec.PodSelector.MatchLabels).To(BeEquivalentTo(b.selector()))
		Expect(b.admitted(routePort)).To(ConsistOf(b.selector().String() + " in <none>"))
		Expect(b.admitted(monitorPort)).To(ConsistOf(
			"app.kubernetes.io/name=pennant-agent in kubernetes.io/metadata.name="+s.home, "169.254.7.127/32", HavePrefix("fd16:")))
		for _, port := range []int32{clientPort, leafPort, 1883, 8080, 9222} {
			Expect(b.admitted(port)).To(ConsistOf("anyone"), "port %d", port)
		}

		b.reconfigure(`{networkPolicy: false}`)
		b.report(3)
		Eventually(b.status).Should(beIn(agentv1.NATSReady))
		Expect(b.storedPolicy().UID).To(BeEmpty())
	})

	DescribeTable("does not open a port that another NetworkPolicy closes",
		func(spec string, open bool) {
			b := s.install("bus", agentv1.NATSConfig{})
			other := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: s.target, Name: "bus"}}
			Expect(yaml.Unmarshal([]byte(spec), &other.Spec)).To(Succeed())
			Expect(cluster.Create(s.ctx, other)).To(Succeed())
			b.report(3)
			Eventually(b.status).Should(beIn(agentv1.NATSReady))
			Eventually(b.admitted).WithArguments(int32(clientPort)).Should(ConsistOf(
				map[bool]OmegaMatcher{true: Equal("anyone"), false: ContainSubstring("pennant-agent")}[open]))
		},
		Entry("such as one that denies all", `{podSelector: {}}`, false),
		Entry("such as one that picks the clients",
			`{podSelector: {}, ingress: [{ports: [{port: 4222}], from: [{podSelector: {}}]}]}`, false),
		Entry("unlike one that admits a scraper", `{podSelector: {}, ingress: [{ports: [{port: 8222}, {port: monitor}]}]}`, true),
		Entry("unlike one for other pods", `{podSelector: {matchLabels: {app: web}}}`, true),
		Entry("unlike one for egress", `{podSelector: {}, policyTypes: [Egress]}`, true),
	)

	It("leaves user and group IDs to OpenShift where it assigns them", func() {
		Expect(s.install("plain", agentv1.NATSConfig{}).statefulSet().Spec.Template.Spec.SecurityContext.RunAsUser).NotTo(BeNil())
		update(s.ctx, client.ObjectKey{Name: s.target}, func(namespace *corev1.Namespace) {
			namespace.Annotations = map[string]string{"openshift.io/sa.scc.uid-range": "1000680000/10000"}
		})
		Expect(s.install("bus", agentv1.NATSConfig{}).statefulSet().Spec.Template.Spec.SecurityContext).To(And(
			HaveField("RunAsUser", BeNil()), HaveField("RunAsGroup", BeNil()), HaveField("FSGroup", BeNil()),
			HaveField("RunAsNonRoot", HaveValue(BeTrue()))))
	})

	It("keeps its pods out of Istio's ambient mesh", func() {
		Expect(s.install("bus", agentv1.NATSConfig{}).statefulSet().Spec.Template.Labels).
			To(HaveKeyWithValue("istio.io/dataplane-mode", "none"))
	})

	It("does not grow from one server that cannot be asked for its streams", func() {
		b := s.install("bus", parse(`{size: 1}`))
		b.addPod(0, running)
		before := b.versions()
		b.reconfigure(`{size: 3}`)
		Eventually(b.status).Should(beRefused("unreachable server bus-0"))
		Expect(b.versions()).To(Equal(before))
	})

	It("does not grow from one server of which only the claim is left", func() {
		b := s.install("bus", parse(`{size: 1}`))
		b.addClaim(0)
		s.stop()
		Expect(cluster.Delete(s.ctx, b.statefulSet())).To(Succeed())
		b.reconfigure(`{size: 3}`)
		s.start()
		Eventually(b.status).Should(beRefused("data-bus-0"))
		Expect(b.statefulSet().UID).To(BeEmpty())

		wanted := read[agentv1.NATS](s.ctx, watch.Ref{Namespace: b.key.Namespace, Name: b.key.Name})
		Expect(Preview(s.ctx, cluster, nil, wanted, nil)).Error().To(MatchError(ContainSubstring("data-bus-0")))
	})
})

// expectSecureRoutes checks three running servers.
func expectSecureRoutes(n *node) {
	GinkgoHelper()
	Expect(n.all()).To(HaveLen(3))
	for _, server := range n.all() {
		Expect(server.Varz(nil)).To(HaveField("Cluster", And(
			HaveField("TLSRequired", true), HaveField("TLSVerify", true), HaveField("TLSCertNotAfter.Year()", 9999))))
		Eventually(server.NumRemotes).Should(Equal(2))
	}
	system := read[corev1.Secret](n.ctx, n.secret).Data[passwordKey]
	Expect(string(read[corev1.Secret](n.ctx, n.private).Data[privateFile])).NotTo(
		MatchRegexp(fmt.Sprintf(`(?s)"cluster": \{.*%s`, system)))
}
