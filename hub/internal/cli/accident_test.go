package cli_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// clusterYAML has its spec from line 5 on.
func clusterYAML(labels, spec string) string {
	return "apiVersion: fleet.pennant.dev/v1alpha1\nkind: Cluster\nmetadata: {name: edge-1, labels: " + labels + "}\nspec:\n" + spec + "\n"
}

var _ = Describe("apply NAME, on an existing App,", func() {
	var web func(flags ...string) *run
	BeforeEach(func(ctx context.Context) {
		chart := chartFolder()
		web = func(flags ...string) *run {
			return pennant(append([]string{"apply", "web", "--chart", chart}, flags...)...)
		}
		judgeCluster(ctx, "edge-1", true)
		judgeCluster(ctx, "edge-2", true)
		web("--all", "--set", "port=8080").succeeds()
	})

	It("keeps its values and their integers unless it is given others, or --reset-values", func(ctx context.Context) {
		Expect(web().succeeds()).To(Equal("app/web unchanged\n"))
		Expect(valuesOf(getApp(ctx, "web"))).To(Equal(`{"port":8080}`))
		Expect(getApp(ctx, "web").Spec.Chart.IntegerValues).To(ConsistOf("port"))

		web("--set", "replicas=2").succeeds()
		Expect(valuesOf(getApp(ctx, "web"))).To(Equal(`{"replicas":2}`))

		web("--reset-values").succeeds()
		Expect(getApp(ctx, "web").Spec.Chart).To(And(HaveField("Values", BeNil()), HaveField("IntegerValues", BeEmpty())))
	})

	It("asks before it takes the App off a cluster, and not before it adds one", func(ctx context.Context) {
		web("--cluster", "edge-1").failsWith("would uninstall web from edge-2; add --yes")
		web("--selector", "site=edge-2").failsWith("would uninstall web from edge-1; add --yes")
		Expect(getApp(ctx, "web").Spec.Clusters.All).To(BeTrue())

		web("--cluster", "edge-1", "--yes").succeeds()
		web("--cluster", "edge-1,edge-2").succeeds()
	})

	It("refuses an unknown cluster, even with --yes, and suggests the nearest", func(ctx context.Context) {
		web("--cluster", "egde-2", "--yes").failsWith(`there is no cluster "egde-2"; did you mean "edge-2"?`)
		web("--cluster", "warehouse").failsWith("'pennant get clusters' lists")
		Expect(getApp(ctx, "web").Spec.Clusters.All).To(BeTrue())
	})
})

var _ = Describe("Taking many Apps off a cluster", func() {
	confirmation := func(ctx context.Context) string {
		cluster := getCluster(ctx, "edge-1")
		if !cluster.ConfirmationApplies() {
			return ""
		}
		return cluster.Annotations[fleetv1.AnnotationConfirmRemoval]
	}

	It("is confirmed by apply --yes, for that edit of the Cluster alone", func(ctx context.Context) {
		apply(clusterYAML("{env: prod}", "  values: {a: <b>}"), "--yes").succeeds()
		Expect(confirmation(ctx)).To(BeEmpty())
		apply(clusterYAML("{env: test}", "  values: {a: <b>}"), "--yes").succeeds()
		Expect(confirmation(ctx)).To(Satisfy(fleetv1.IsEditOnly))
		apply(clusterYAML("{env: tset}", "  values: {a: <b>}")).succeeds()
		Expect(confirmation(ctx)).To(BeEmpty())
	})

	It("is confirmed afterwards by rollout confirm --cluster", func(ctx context.Context) {
		judgeCluster(ctx, "edge-1", true)
		pennant("rollout", "confirm", "--cluster", "edge-1", "--yes").failsWith("no removal waits")

		departure := &fleetv1.Departure{Cause: fleetv1.CauseClusterEdit, Counted: true, Unconfirmed: true}
		judgeCluster(ctx, "edge-1", true, installed("web", fleetv1.StateHeld, &fleetv1.Claim{AppUID: "1", Departure: departure}))
		pennant("rollout", "confirm", "--cluster", "edge-1").failsWith("/web from edge-1")
		Expect(pennant("rollout", "confirm", "--cluster", "edge-1", "--yes").succeeds()).To(Equal("cluster/edge-1 may lose 1 App\n"))
		Expect(confirmation(ctx)).To(And(Not(BeEmpty()), Not(Satisfy(fleetv1.IsEditOnly))))
	})
})
