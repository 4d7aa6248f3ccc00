package system

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"pennant.dev/pennant/e2e/user"
)

var _ = Describe("pennant check", Ordered, func() {
	// atSite has the site's kubeconfig alone, and so no way to the hub.
	atSite := func(ctx context.Context) string {
		output, err := u.Pennant(ctx, "check", "--kubeconfig", u.Cluster("edge-1").Kubeconfig)
		if err != nil {
			output = err.Error()
		}
		return output
	}
	BeforeAll(func(ctx context.Context) {
		u.Apply(ctx, "till", onEdge1+user.Setting("till", "open"), "--wait")
		DeferCleanup(u.Remove, "till")
	})

	It("passes a hub and an agent that work", func(ctx context.Context) {
		Eventually(ctx, u.Pennant).WithArguments("check").
			Should(And(MatchRegexp(`ok +Address +wss://\S+ leads to the hub`), MatchRegexp(`ok +Clusters +2 of 2 connected`)))
		Eventually(ctx, atSite).Should(And(MatchRegexp(`ok +Hub +connected as edge-1`), Not(ContainSubstring("exit status"))))
	})

	It("warns at a site of an App that fails, with the cause", func(ctx context.Context) {
		u.Apply(ctx, "scales", onEdge1+user.Server("scales", "example.com/scales:broken"))
		DeferCleanup(u.Remove, "scales")
		Eventually(ctx, atSite).Should(And(
			MatchRegexp(`warn +App default/scales +Failed .*cannot pull image.*\n +Do: +The cluster cannot get the image`),
			Not(ContainSubstring("exit status"))))
	})

	It("says at a site that is cut off why it is, and what the site runs", func(ctx context.Context) {
		Expect(u.Cut(ctx, "edge-1")).To(Succeed())
		DeferCleanup(func(ctx context.Context) {
			Expect(u.Heal(ctx, "edge-1")).To(Succeed())
			Eventually(ctx, atSite).Should(MatchRegexp(`ok +Hub +connected`))
			Expect(u.AwaitConnected(ctx, "edge-1")).To(Succeed())
		})
		Eventually(ctx, atSite).Should(And(
			ContainSubstring("exit status 1"), MatchRegexp(`FAIL +Hub +.*nothing comes .*\n +Do: `),
			MatchRegexp(`ok +App default/till +Ready; revision 1`)))
		Expect(u.Metrics(ctx, "edge-1")).To(ContainSubstring("\npennant_agent_connected 0\n"))
	})
})
