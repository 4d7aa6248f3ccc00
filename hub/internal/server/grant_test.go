package server_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

func tryGrant(name, clusters, targets string) error {
	return api.Client.Apply(ctx,
		client.ApplyConfigurationFromUnstructured(object(`{apiVersion: fleet.pennant.dev/v1alpha1, kind: ClusterGrant,
  metadata: {name: `+name+`}, spec: {namespaces: [`+name+`], clusters: `+clusters+`, targetNamespaces: `+targets+`,
  serviceAccount: {namespace: pos-system, name: deployer}}}`)), client.FieldOwner("test"))
}

// newTeam makes a namespace, and a grant of the same name for the target namespaces pos-*.
func newTeam(name, clusters string) {
	GinkgoHelper()
	Expect(api.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})).To(Succeed())
	Expect(tryGrant(name, clusters, `["pos-*"]`)).To(Succeed())
}

func grantNamed(name string) *fleetv1.ClusterGrant {
	return &fleetv1.ClusterGrant{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

var _ = Describe("A ClusterGrant", func() {
	notGranted := And(haveCondition("Ready", "False", "NotGranted"), haveCondition("Stalled", "True", "NotGranted"))

	It("keeps a team to its clusters and namespaces, and tells the agent whom to act as", func() {
		ours, theirs := join("till-ours", map[string]string{"till": "yes"}), join("till-theirs", nil)
		newTeam("tills", "{matchLabels: {till: 'yes'}}")

		apply("tills/pos-everywhere", settings("{all: true}", "one"))
		apply("tills/pos-elsewhere", settings("{names: [till-theirs]}", "one"))
		for _, outside := range []string{"tills/billing", "tills/pos-system"} {
			apply(outside, settings("{all: true}", "one"))
			Eventually(current(appNamed(outside))).Should(notGranted)
		}
		Eventually(current(appNamed("tills/pos-elsewhere"))).Should(notGranted)
		Eventually(current(appNamed("tills/pos-everywhere"))).Should(And(beReady(), HaveField("Status.Summary.Selected", int32(1))))
		Expect(ours.runs("tills/pos-everywhere")()).To(ContainSubstring(`"serviceAccount":{"namespace":"pos-system","name":"deployer"}`))
		Expect(ours.changed()).To(Equal(1))
		Expect(theirs.changed()).To(BeZero())

		By("widening it, which needs no edit of the Apps")
		Expect(tryGrant("tills", "{names: [till-ours, till-theirs]}", `["pos-*", billing]`)).To(Succeed())
		Eventually(current(appNamed("tills/pos-elsewhere"))).Should(beReady())
		Eventually(current(appNamed("tills/billing"))).Should(beReady())
	})

	It("leaves workloads running when it is withdrawn, even if the App is then deleted", func() {
		first, second := join("kiosk-1", nil), join("kiosk-2", nil)
		newTeam("kiosks", "{names: [kiosk-1, kiosk-2]}")
		apply("kiosks/pos-web", settings("{all: true}", "one"))
		Eventually(current(appNamed("kiosks/pos-web"))).Should(And(beReady(), HaveField("Status.Summary.Ready", int32(2))))

		By("taking one cluster out")
		Expect(tryGrant("kiosks", "{names: [kiosk-1]}", `["pos-*"]`)).To(Succeed())
		Eventually(entry("kiosk-2", "kiosks/pos-web")).Should(inState(fleetv1.StateHeld, HaveField("Reason", "NotGranted")))
		apply("kiosks/pos-web", settings("{all: true}", "two"))
		Eventually(first.runs("kiosks/pos-web")).Should(ContainSubstring("two"))

		By("deleting the grant, and then the App")
		remove(grantNamed("kiosks"))
		Eventually(current(appNamed("kiosks/pos-web"))).Should(notGranted)
		remove(appNamed("kiosks/pos-web"))
		gone(appNamed("kiosks/pos-web"))
		for _, cluster := range []string{"kiosk-1", "kiosk-2"} {
			Eventually(entry(cluster, "kiosks/pos-web")).Should(inState(fleetv1.StateUnclaimed))
		}
		Expect([]int{first.changed(), second.changed()}).To(Equal([]int{2, 1}))
	})

	It("follows the team's own Secrets, and changes nothing across a restart of the hub", func() {
		scale := join("scale-1", nil)
		newTeam("scales", "{names: [scale-1]}")
		apply("scales/pos-scale", `{clusters: {all: true}, secrets: [{name: login}], nats: {}}`)
		Eventually(entry("scale-1", "scales/pos-scale")).Should(HaveValue(HaveField("Reason", "SecretNotFound")))
		Expect(api.Client.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "scales", Name: "login"}})).To(Succeed())
		Eventually(current(appNamed("scales/pos-scale"))).Should(beReady())

		stopHub()
		startHub()
		apply("scales/pos-later", settings("{all: true}", "one"))
		Eventually(current(appNamed("scales/pos-later"))).Should(beReady())
		Eventually(current(appNamed("scales/pos-scale"))).Should(beReady())
		Expect(scale.changed()).To(Equal(2))
	})

	It("says so when its selector cannot be read, and grants nothing", func() {
		newTeam("muddled", "{expression: 'cluster.'}")
		Eventually(current(grantNamed("muddled"))).Should(HaveField("Status.Conditions", ConsistOf(And(
			HaveField("Reason", "InvalidSpec"), HaveField("Message", ContainSubstring("spec.clusters"))))))
		apply("muddled/pos-web", settings("{all: true}", "one"))
		Eventually(current(appNamed("muddled/pos-web"))).Should(notGranted)
	})

	DescribeTable("is refused with", func(clusters, targets, message string) {
		Expect(tryGrant("refused", clusters, targets)).To(MatchError(ContainSubstring(message)))
	},
		Entry("no clusters", "{}", "[pos]", "all: true"),
		Entry("no target namespace", "{all: true}", "[]", "spec.targetNamespaces"),
		Entry("a star in the middle", "{all: true}", `["p*s"]`, "as in pos-*"),
	)
})
