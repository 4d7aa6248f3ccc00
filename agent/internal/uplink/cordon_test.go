package uplink_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("Cordons and windows", func() {
	var s *site
	BeforeEach(func() { s = startSite() })

	cordoned := agentv1.Gate{Cordon: &agentv1.Cordon{Reason: "debugging"}}
	nightly := agentv1.Gate{TimeZone: "Europe/Lisbon", Windows: []agentv1.Window{{Start: "0 2 * * *", Duration: "1h"}}}
	gated := func(content messaging.Content, gate agentv1.Gate) messaging.Assignment {
		web := assignment("web", content)
		web.Gate = gate
		return web
	}

	It("are stored and reported, with new content or without", func() {
		for _, gate := range []agentv1.Gate{nightly, cordoned, {}} {
			s.assign(gated(manifests("a"), gate))

			Eventually(s.installations).
				Should(ConsistOf(And(HaveField("Gate", messaging.GateDigest(gate)), HaveField("Cordoned", false))))
			Expect(s.mustChart("web").Spec.Gate).To(Equal(gate))
		}
	})

	It("shut ahead of content that is still being fetched, but do not open ahead of it", func() {
		s.install(gated(manifests("a"), nightly))

		s.assign(gated(archived([]byte("not on offer")), cordoned))

		Eventually(s.chart).WithArguments("web").Should(HaveField("Spec.Gate.Cordon", cordoned.Cordon))
		Expect(s.mustChart("web").Spec.Gate.Windows).To(Equal(nightly.Windows))
	})

	It("leave the site's own cordon alone, which is reported until it ends", func() {
		s.install(gated(manifests("a"), cordoned))
		chart := s.mustChart("web")
		chart.Spec.Cordon = &agentv1.Cordon{Reason: "stock take", Until: &metav1.Time{Time: s.clock.Now().Add(time.Minute)}}
		Expect(cluster.Update(ctx, chart)).To(Succeed())

		s.install(assignment("web", manifests("b")))
		Expect(s.installations()).To(ConsistOf(And(HaveField("Gate", ""), HaveField("Cordoned", true))))

		s.clock.Step(time.Minute)
		Eventually(s.installations).Should(ConsistOf(HaveField("Cordoned", false)))
	})

	It("keep a cordoned workload from being replaced by one of another kind", func() {
		s.install(assignment("web", manifests("a")))

		s.assign(gated(natsOfSize(3), cordoned))

		Eventually(s.report).Should(HaveField("Refusals", ConsistOf(HaveField("Reason", agentv1.ReasonCordoned))))
		Expect(s.mustChart("web").Spec.Remove).To(BeNil())
	})

	It("lose the hub's cordon to a removal, and the site's only to one that overrides it", func() {
		s.install(gated(manifests("a"), cordoned))
		chart := s.mustChart("web")
		chart.Spec.Cordon = &agentv1.Cordon{Reason: "stock take"}
		Expect(cluster.Update(ctx, chart)).To(Succeed())

		s.remove(messaging.Removal{App: app("web"), ID: "r1"})
		Eventually(s.installations).
			Should(ConsistOf(And(HaveField("Removing", true), HaveField("Gate", ""), HaveField("Cordoned", true))))

		s.remove(messaging.Removal{App: app("web"), ID: "r1", OverrideCordon: true})
		Eventually(s.installations).Should(ConsistOf(HaveField("Cordoned", false)))
	})

	It("let a removal be stored, which can later be told to delete data too", func() {
		s.install(gated(manifests("a"), cordoned))

		for _, deleteData := range []bool{false, true} {
			s.remove(messaging.Removal{App: app("web"), ID: "r1", DeleteData: deleteData})

			Eventually(s.installations).Should(ConsistOf(And(HaveField("Removing", true), HaveField("DeletingData", deleteData))))
		}
	})
})
