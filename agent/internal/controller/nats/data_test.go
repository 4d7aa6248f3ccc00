package nats

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("A NATS cluster's claim", func() {
	var s *site
	BeforeEach(func() { s = newSite() })

	It("stays without deleteData if it is not that of a server that was asked for its streams", func() {
		n := s.install("bus", parse(`{size: 1}`)).run().awaitReady()
		left := n.addClaim(2)

		n.change(func(spec *agentv1.NATSSpec) { spec.Remove = &agentv1.Removal{} })

		Eventually(n.gone).Should(BeTrue())
		Expect(s.exists(left)).To(BeTrue())
	})

	It("stays even with deleteData if it is annotated to be kept", func() {
		b := s.install("bus", agentv1.NATSConfig{})
		marked, plain := b.addClaim(0), b.addClaim(1)
		update(s.ctx, client.ObjectKeyFromObject(marked), func(claim *corev1.PersistentVolumeClaim) {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, "helm.sh/resource-policy", "keep")
		})

		b.change(func(spec *agentv1.NATSSpec) { spec.Remove = &agentv1.Removal{DeleteData: true} })

		Eventually(b.gone).Should(BeTrue())
		Expect(s.exists(marked)).To(BeTrue())
		Expect(s.exists(plain)).To(BeFalse())
	})
})
