package installation_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/agent/internal/controller/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("A dependant", func() {
	var s *site
	BeforeEach(func() { s = startSite(installation.Kinds()...) })

	It("says what it waits for, and is reconciled when that is ready, whatever its kind", func() {
		web := s.chart("web", dependingOn("bus"))
		Eventually(installed).WithArguments(web).Should(blocked(metav1.ConditionFalse, agentv1.ReasonDependencyNotSelected, "App bus"))

		bus := s.nats("bus", stall)
		Eventually(installed).WithArguments(web).Should(blocked(metav1.ConditionUnknown, agentv1.ReasonDependencyNotReady, "App bus"))

		edit(bus, unstall)
		Eventually(ready).WithArguments(web).Should(BeTrue())
	})

	It("stays ready when its dependency fails, but is not upgraded", func() {
		bus, web := s.nats("bus"), s.chart("web", dependingOn("bus"))
		Eventually(ready).WithArguments(web).Should(BeTrue())

		edit(bus, stall)
		Eventually(ready).WithArguments(bus).Should(BeFalse())
		Consistently(ready, "300ms").WithArguments(web).Should(BeTrue())

		edit(web, upgrade)
		Eventually(installed).WithArguments(web).Should(HaveField("Reason", agentv1.ReasonDependencyNotReady))
	})

	It("reports a cycle on every App in it, installed or not, until it is broken", func() {
		a, b, c := s.chart("a"), s.nats("b", dependingOn("a")), s.chart("c", dependingOn("b"))
		Eventually(ready).WithArguments(c).Should(BeTrue())

		edit(a, dependingOn("c"), upgrade)
		for object, cycle := range map[agentv1.Installation]string{a: "a -> c -> b -> a", b: "b -> a -> c -> b", c: "c -> b -> a -> c"} {
			Eventually(installed).WithArguments(object).Should(blocked(metav1.ConditionFalse, agentv1.ReasonDependencyCycle, cycle))
		}

		edit(a, dependingOn(), upgrade)
		for _, object := range []agentv1.Installation{a, b, c} {
			Eventually(ready).WithArguments(object).Should(BeTrue())
		}
	})

	It("blocks the removal of its dependency only while it is being removed too", func() {
		bus := s.nats("bus")
		s.chart("staying", dependingOn("bus"))
		web := s.chart("web", dependingOn("bus"), stall, remove)
		edit(bus, remove)
		Eventually(installed).WithArguments(bus).Should(blocked(metav1.ConditionUnknown, agentv1.ReasonDependantsRemain, "for App web to"))

		edit(web, unstall)
		Eventually(exists).WithArguments(bus).Should(BeFalse())
	})
})

var _ = Describe("The target namespace", func() {
	It("is created, and is not installed into while it is being deleted", func() {
		s := startSite(&agentv1.Chart{})
		web := s.chart("web")
		Eventually(ready).WithArguments(web).Should(BeTrue())

		Expect(cluster.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.target}})).To(Succeed())
		edit(web, upgrade)
		Eventually(installed).WithArguments(web).Should(blocked(metav1.ConditionUnknown, agentv1.ReasonPending, "is being deleted"))
	})
})
