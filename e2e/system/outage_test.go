package system

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/user"
)

const onProd = `
  clusters: {matchLabels: {env: prod}}`

var (
	bothReady = user.HaveSummary(fleetv1.Summary{Selected: 2, Ready: 2})
	oneSilent = user.HaveSummary(fleetv1.Summary{Selected: 2, Ready: 1, Unknown: 1})
)

var _ = Describe("A cluster whose link is cut", Ordered, func() {
	BeforeAll(func(ctx context.Context) {
		u.Apply(ctx, "staying", onProd+user.Setting("staying", "old"), "--wait")
		DeferCleanup(u.Remove, "staying")
		u.Apply(ctx, "leaving", onProd+user.Setting("leaving", "here"), "--wait")
		Expect(u.Cut(ctx, "edge-2")).To(Succeed())
		DeferCleanup(u.Heal, "edge-2")
	})

	It("is Unknown, with when it was last seen and its last known state", func(ctx context.Context) {
		Eventually(ctx, u.ClusterStatus).WithArguments("edge-2").Should(And(
			user.HaveCondition(fleetv1.ConditionReady, metav1.ConditionUnknown), HaveField("LastSeen", Not(BeNil()))))
		Eventually(ctx, u.AppStatus).WithArguments("staying").Should(oneSilent)
		Expect(u.Entries(ctx, "edge-2")).To(user.HaveState("staying", fleetv1.StateReady))
		Expect(u.Run(ctx, "status")).To(MatchRegexp(`edge-2 .*Unknown`))
	})

	It("delays neither a change nor a deletion", func(ctx context.Context) {
		u.Apply(ctx, "staying", onProd+user.Setting("staying", "new"), "--wait")
		u.Remove(ctx, "leaving")

		Expect(u.Page(ctx, "edge-1", "staying")).To(Equal("new"))
		Expect(u.Releases(ctx, "edge-1", "leaving")).To(BeEmpty())
		Expect(u.Page(ctx, "edge-2", "staying")).To(Equal("old"))
		Expect(u.Page(ctx, "edge-2", "leaving")).To(Equal("here"))
	})

	It("carries out both on its return", func(ctx context.Context) {
		Expect(u.Heal(ctx, "edge-2")).To(Succeed())

		Eventually(ctx, u.AppStatus).WithArguments("staying").Should(bothReady)
		Expect(u.Page(ctx, "edge-2", "staying")).To(Equal("new"))
		Eventually(ctx, u.Entries).WithArguments("edge-2").ShouldNot(HaveKey("leaving"))
		Expect(u.Releases(ctx, "edge-2", "leaving")).To(BeEmpty())
	})
})

var _ = Describe("A cluster whose API server is stopped", func() {
	It("shows as connected with APIAvailable=False, and catches up unaided", func(ctx context.Context) {
		u.Apply(ctx, "notice", onProd+user.Setting("notice", "old"), "--wait")
		DeferCleanup(u.Remove, "notice")

		u.Local("edge-2").StopAPIServer()
		DeferCleanup(u.Local("edge-2").StartAPIServer)
		cutOff := And(
			user.HaveCondition(fleetv1.ConditionConnected, metav1.ConditionTrue),
			user.HaveCondition(fleetv1.ConditionAPIAvailable, metav1.ConditionFalse))
		Eventually(ctx, u.ClusterStatus).WithArguments("edge-2").Should(cutOff)
		u.Apply(ctx, "notice", onProd+user.Setting("notice", "new"), "--wait")
		Eventually(ctx, u.AppStatus).WithArguments("notice").Should(oneSilent)
		Expect(u.Run(ctx, "explain", "notice", "--cluster", "edge-2")).To(ContainSubstring("API server"))

		Expect(u.Local("edge-2").StartAPIServer(ctx)).To(Succeed())
		Eventually(ctx, u.AppStatus).WithArguments("notice").Should(bothReady)
		Expect(u.Page(ctx, "edge-2", "notice")).To(Equal("new"))
	})
})
