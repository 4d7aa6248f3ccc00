package uplink_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("The report", func() {
	var s *site
	BeforeEach(func() { s = startSite() })

	It("gives a verdict only on the content that it names", func() {
		s.install(assignment("web", manifests("a")))
		s.judge("web",
			metav1.Condition{Type: agentv1.ConditionInstalled, Status: metav1.ConditionTrue, Reason: agentv1.ReasonInstalled},
			metav1.Condition{
				Type: agentv1.ConditionHealthy, Status: metav1.ConditionFalse, Reason: agentv1.ReasonUnhealthy,
				Message: "Pod web-1 crashes",
			},
			metav1.Condition{Type: agentv1.ConditionProgressing, Status: metav1.ConditionFalse, Reason: agentv1.ReasonSettled})
		Eventually(s.installations).Should(ConsistOf(And(
			HaveField("Installed", metav1.ConditionTrue), HaveField("Healthy", metav1.ConditionFalse),
			HaveField("Progressing", metav1.ConditionFalse),
			HaveField("Reason", agentv1.ReasonUnhealthy), HaveField("Message", "Pod web-1 crashes"))))

		s.install(assignment("web", manifests("b")))
		Expect(s.installations()).To(ConsistOf(And(
			HaveField("Installed", metav1.ConditionUnknown), HaveField("Healthy", metav1.ConditionUnknown),
			HaveField("Progressing", metav1.ConditionUnknown),
			HaveField("Reason", agentv1.ReasonPending))))
	})

	It("is sorted across kinds, and leaves out an object that was made by hand", func() {
		Expect(cluster.Create(ctx, &agentv1.Chart{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "mine"},
			Spec: agentv1.ChartSpec{
				Assignment: agentv1.Assignment{App: app("mine"), TargetNamespace: "mine"},
				Release:    agentv1.Release{ReleaseName: "mine", Archive: "none"},
			},
		})).To(Succeed())
		s.install(assignment("c", manifests("c")), assignment("b", natsOfSize(1)), assignment("a", manifests("a")))
		Expect(s.installations()).To(HaveExactElements(HaveField("App.Name", "a"), HaveField("App.Name", "b"), HaveField("App.Name", "c")))
	})

	It("follows the cluster's facts", func() {
		Eventually(s.report).
			Should(And(HaveField("AgentVersion", messaging.Version), HaveField("Facts.KubernetesVersion", HavePrefix("v1."))))
		for _, architecture := range []string{"arm64", "amd64", "arm64", ""} {
			node := &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{GenerateName: "node-", Labels: map[string]string{corev1.LabelArchStable: architecture}},
			}
			Expect(cluster.Create(ctx, node)).To(Succeed())
		}
		Eventually(s.report).Should(And(HaveField("Facts.Nodes", int32(4)), HaveField("Facts.Architectures", []string{"amd64", "arm64"})))
	})

	It("is withheld while the API server is away, and once the manager has stopped", func() {
		known := func() bool {
			_, known := s.uplink.Report()
			return known
		}
		Eventually(known).Should(BeTrue())
		s.uplink.UpdateStatus(func(pulse *messaging.AgentStatus) { pulse.APIError = "away" })
		Expect(known()).To(BeFalse())
		s.uplink.UpdateStatus(func(pulse *messaging.AgentStatus) { pulse.APIError = "" })
		Expect(known()).To(BeTrue())
		s.stop()
		Expect(known()).To(BeFalse())
	})
})
