package cli_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

func ready(status metav1.ConditionStatus, reason string) metav1.Condition {
	return condition(fleetv1.ConditionReady, status, reason, "")
}

var _ = Describe("apply --wait", func() {
	It("shows progress, and ends by naming the silent clusters", func(ctx context.Context) {
		judgeCluster(ctx, "edge-1", true, entry("bus", fleetv1.StateProgressing, agentv1.ReasonStarting, "1 of 3 pods"))
		judgeCluster(ctx, "edge-2", false)
		r := apply(appYAML("bus", everywhere), "--wait")

		judgeApp(ctx, "bus", fleetv1.Summary{Selected: 2, Progressing: 1, Unknown: 1},
			ready(metav1.ConditionFalse, fleetv1.ReasonProgressing))
		Eventually(r.stderr).Should(gbytes.Say("bus: 0/2 ready, 1 progressing, 1 unknown; edge-1: 1 of 3 pods"))
		judgeApp(ctx, "bus", fleetv1.Summary{Selected: 2, Ready: 1, Unknown: 1},
			ready(metav1.ConditionTrue, fleetv1.ReasonSomeClustersSilent))

		Expect(r.succeeds()).To(Equal("app/bus created\n"))
		Expect(r.log()).To(MatchRegexp(`bus is Ready on 1 cluster\. Out of reach.*: edge-2\.`))
	})

	It("is not satisfied by the verdict on an earlier generation", func(ctx context.Context) {
		apply(appYAML("bus", everywhere)).succeeds()
		judgeApp(ctx, "bus", fleetv1.Summary{Selected: 1, Ready: 1}, ready(metav1.ConditionTrue, fleetv1.ReasonReady))

		r := apply(appYAML("bus", "  clusters: {all: true}\n  nats: {size: 5}"), "--wait")
		Eventually(r.stderr).Should(gbytes.Say("bus: waiting for the hub"))
		judgeApp(ctx, "bus", fleetv1.Summary{Selected: 1, Ready: 1}, ready(metav1.ConditionTrue, fleetv1.ReasonReady))
		r.succeeds()
	})

	It("fails at once on an App that is stalled, even behind one that is still on its way", func(ctx context.Context) {
		r := apply(appYAML("slow", everywhere)+"---\n"+appYAML("bus", everywhere), "--wait", "--timeout=0")
		judgeApp(ctx, "bus", fleetv1.Summary{}, ready(metav1.ConditionFalse, fleetv1.ReasonNotGranted),
			condition(fleetv1.ConditionStalled, metav1.ConditionTrue, fleetv1.ReasonNotGranted, "not in this namespace"))
		Expect(r.fails()).To(And(ContainSubstring("bus is stalled: NotGranted: not in this namespace"),
			ContainSubstring("pennant explain bus -n "+namespace)))
	})

	It("fails at once on an App that selects nothing", func(ctx context.Context) {
		r := apply(appYAML("bus", everywhere), "--wait", "--timeout=0")
		judgeApp(ctx, "bus", fleetv1.Summary{}, ready(metav1.ConditionTrue, fleetv1.ReasonNoClustersSelected))
		r.failsWith("bus selects no cluster")
	})

	It("says what is failing when time runs out", func(ctx context.Context) {
		apply(appYAML("bus", everywhere)).succeeds()
		judgeCluster(ctx, "edge-1", true, entry("bus", fleetv1.StateFailed, agentv1.ReasonUnhealthy, "pod bus-0: CrashLoopBackOff"))
		judgeApp(ctx, "bus", fleetv1.Summary{Selected: 1, Failed: 1}, ready(metav1.ConditionFalse, agentv1.ReasonUnhealthy))

		// On a slow machine a short wait may end before the first answer.
		Eventually(func() string { return apply(appYAML("bus", everywhere), "--wait", "--timeout=500ms").fails() }).Should(
			MatchRegexp(`timed out after 500ms: .*edge-1: pod bus-0: CrashLoopBackOff\n.*pennant explain bus`))
	})
})

var _ = Describe("delete", func() {
	BeforeEach(func() { apply(appYAML("bus", everywhere)).succeeds() })

	It("needs --yes off a terminal, whatever comes in", func(ctx context.Context) {
		judgeApp(ctx, "bus", fleetv1.Summary{Selected: 3})
		start("y\n", "delete", "bus").failsWith("would uninstall bus from 3 clusters; add --yes")
		Expect(apps(ctx)).To(HaveLen(1))
	})

	It("deletes nothing if one name is wrong", func(ctx context.Context) {
		pennant("delete", "bus", "buss", "--yes").failsWith(`there is no App "buss" in namespace ` + namespace)
		Expect(apps(ctx)).To(HaveLen(1))
	})

	It("deletes what a file names, and clusters by name", func(ctx context.Context) {
		judgeCluster(ctx, "edge-1", false)
		Expect(start(appYAML("bus", everywhere), "delete", "-f", "-", "--yes").succeeds()).To(Equal("app/bus deleted\n"))
		Expect(pennant("delete", "cluster", "edge-1", "--yes").succeeds()).To(Equal("cluster/edge-1 deleted\n"))
		Expect(apps(ctx)).To(BeEmpty())
		Expect(server.Client.Get(ctx, client.ObjectKey{Name: "edge-1"}, &fleetv1.Cluster{})).To(MatchError(ContainSubstring("not found")))
	})

	It("deletes an App before those that it depends on", func() {
		apply(appYAML("db", everywhere+"\n  dependsOn: [{name: bus}]") + "---\n" + appYAML("web",
			everywhere+"\n  dependsOn: [{name: db}]")).succeeds()
		Expect(pennant("delete", "bus", "db", "web", "--yes").succeeds()).To(Equal("app/web deleted\napp/db deleted\napp/bus deleted\n"))
	})

	It("waits for connected clusters, and names the silent ones without waiting for them", func(ctx context.Context) {
		leaving := entry("bus", fleetv1.StateRemoving, agentv1.ReasonUninstalling, "")
		leaving.Claim = &fleetv1.Claim{AppUID: getApp(ctx, "bus").UID, Removal: &fleetv1.PendingRemoval{}}
		judgeCluster(ctx, "edge-1", true, leaving)
		judgeCluster(ctx, "edge-2", false, leaving)

		r := pennant("delete", "bus", "--yes", "--wait")
		Eventually(r.stderr).Should(gbytes.Say("bus: uninstalling from edge-1\n"))
		judgeCluster(ctx, "edge-1", true)
		r.succeeds()
		Expect(r.log()).To(ContainSubstring("To remove it on return: edge-2."))
		Expect(pennant("explain", "bus").succeeds()).To(ContainSubstring("to be removed on its return"))
	})
})
