package cli_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

var _ = Describe("A stage or an override that matches no cluster", func() {
	const spec = everywhere + `
  overrides: [{clusters: {names: [edge-1]}, nats: {size: 1}}, {clusters: {names: [egde-2]}, nats: {size: 1}}]
  rollout:
    stages:
      - {name: typo, clusters: {matchLabels: {stie: edge-1}}}
      - {name: first, clusters: {names: [edge-1]}}
      - {name: again, clusters: {matchLabels: {site: edge-1}}}
      - {name: rest}`
	warnings := And(
		ContainSubstring("warning: stage typo of bus matches none of the App's clusters, so rollouts stop there"),
		ContainSubstring("warning: stage again of bus matches only clusters that earlier stages have"),
		ContainSubstring("warning: spec.overrides[1] of bus matches none"),
		Not(MatchRegexp(`stage (first|rest)|overrides\[0\]`)))
	BeforeEach(func(ctx context.Context) {
		judgeCluster(ctx, "edge-1", true)
		judgeCluster(ctx, "edge-2", true)
	})

	It("gets a warning from apply", func() {
		r := apply(appYAML("bus", spec))
		r.succeeds()
		Expect(r.log()).To(warnings)
	})

	It("gets a warning from diff", func() {
		Eventually(start(appYAML("bus", spec), "diff", "-f", "-").log).Should(warnings)
	})
})

var _ = Describe("A change with no stages that turns out unhealthy", func() {
	It("ends apply --wait and rollout status --watch at once", func(ctx context.Context) {
		judgeCluster(ctx, "edge-1", true, entry("bus", fleetv1.StateFailed, agentv1.ReasonStuck, "pod bus-0 cannot pull its image"))
		r := apply(appYAML("bus", everywhere), "--wait", "--timeout=20s")
		judgeApp(ctx, "bus", fleetv1.Summary{Selected: 1, Failed: 1},
			condition(fleetv1.ConditionReady, metav1.ConditionFalse, agentv1.ReasonStuck,
				"Failed on edge-1: pod bus-0 cannot pull its image"))
		failure := And(ContainSubstring("bus has failed"), ContainSubstring("cannot pull its image"),
			ContainSubstring("pennant explain bus"))
		Expect(r.fails()).To(failure)

		app := getApp(ctx, "bus")
		app.Status.Rollout = &fleetv1.RolloutStatus{Target: 1, Serial: 1, Generation: app.Generation, Phase: fleetv1.PhaseProgressing}
		Expect(server.Client.Status().Update(ctx, app)).To(Succeed())
		Expect(pennant("rollout", "status", "bus", "--watch", "--timeout=20s").fails()).To(failure)
	})
})
