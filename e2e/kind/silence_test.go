//go:build kind

package kind

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/user"
)

var _ = Describe("A cluster whose link is cut", Ordered, func() {
	shop := func(version string) string {
		return `
  clusters: {matchLabels: {env: prod}}
  chart:
    repository: ` + repository + `
    name: web
    version: ` + version + `
    values: {greeting: Version ` + version + `}`
	}
	original := user.Release{Name: "shop", Chart: "web-1.0.0", Revision: "1", Status: "deployed"}
	upgraded := user.Release{Name: "shop", Chart: "web-1.1.0", Revision: "2", Status: "deployed"}
	var cutAt time.Time

	BeforeAll(func(ctx context.Context) {
		f.Apply(ctx, "shop", shop("1.0.0"), "--wait")
		DeferCleanup(f.Remove, "shop")
		Expect(f.Cut(ctx, "edge-2")).To(Succeed())
		cutAt = time.Now()
		DeferCleanup(f.Heal, "edge-2")
	})

	It("does not hold back another cluster's upgrade", func(ctx context.Context) {
		f.Apply(ctx, "shop", shop("1.1.0"))

		Eventually(ctx, greeting).WithArguments("edge-1", "shop").Should(Equal("Version 1.1.0"))
		Expect(f.Releases(ctx, "edge-1", "shop")).To(ConsistOf(upgraded))
		Expect(f.Releases(ctx, "edge-2", "shop")).To(ConsistOf(original))
	})

	It("is Unknown within 40 seconds, and so are its apps", func(ctx context.Context) {
		Eventually(ctx, f.ClusterStatus).WithArguments("edge-2").Should(user.HaveCondition(fleetv1.ConditionReady, metav1.ConditionUnknown))
		Eventually(ctx, f.AppStatus).WithArguments("shop").Should(user.HaveSummary(fleetv1.Summary{Selected: 2, Ready: 1, Unknown: 1}))

		status, err := f.ClusterStatus(ctx, "edge-2")
		Expect(status, err).To(HaveField("LastSeen", Not(BeNil())))
		ready := meta.FindStatusCondition(status.Conditions, fleetv1.ConditionReady)
		Expect(ready.LastTransitionTime.Time).To(BeTemporally("<", cutAt.Add(40*time.Second)))
	})

	It("restarts its agent, which repairs a workload with no hub", func(ctx context.Context) {
		Expect(f.Kill(ctx, "edge-2")).To(Succeed())
		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "shop"}}
		Expect(f.Cluster("edge-2").Delete(ctx, deployment)).To(Succeed())
		Eventually(ctx, pods).WithArguments("edge-2", "shop").Should(BeEmpty())

		Expect(f.Start(ctx, "edge-2")).To(Succeed())
		Eventually(ctx, greeting).WithArguments("edge-2", "shop").Should(Equal("Version 1.0.0"))
		Expect(f.Releases(ctx, "edge-2", "shop")).To(ConsistOf(original))
		Expect(f.ClusterStatus(ctx, "edge-2")).NotTo(user.HaveCondition(fleetv1.ConditionConnected, metav1.ConditionTrue))
	})

	It("catches up unaided once the link is healed", func(ctx context.Context) {
		Expect(f.Heal(ctx, "edge-2")).To(Succeed())

		Eventually(ctx, f.AppStatus).WithArguments("shop").Should(user.HaveSummary(fleetv1.Summary{Selected: 2, Ready: 2}))
		Eventually(ctx, greeting).WithArguments("edge-2", "shop").Should(Equal("Version 1.1.0"))
		Expect(f.Releases(ctx, "edge-2", "shop")).To(ConsistOf(upgraded))
	})
})
