//go:build kind

package kind

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/user"
)

var _ = Describe("A chart", func() {
	It("from an HTTP repository runs on every cluster with that cluster's values, and is removed again", func(ctx context.Context) {
		f.Apply(ctx, "web", `
  clusters: {all: true}
  chart:
    repository: `+repository+`
    name: web
    version: 1.0.0
    values: {greeting: "Hello from ${{ cluster.name }}"}
  overrides:
    - clusters: {matchLabels: {region: eu}}
      chart: {values: {replicas: 2}}`, "--wait")

		Expect(f.AppStatus(ctx, "web")).To(user.HaveSummary(fleetv1.Summary{Selected: 3, Ready: 3}))
		for cluster, replicas := range map[string]int{"edge-1": 2, "edge-2": 1, "management": 1} {
			Eventually(ctx, greeting).WithArguments(cluster, "web").Should(Equal("Hello from " + cluster))
			Expect(pods(ctx, cluster, "web")).To(HaveLen(replicas))
			Expect(f.Releases(ctx, cluster, "web")).
				To(ConsistOf(user.Release{Name: "web", Chart: "web-1.0.0", Revision: "1", Status: "deployed"}))
		}

		f.Remove(ctx, "web")
		for _, member := range members {
			Expect(f.Releases(ctx, member.Name, "web")).To(BeEmpty())
			Eventually(ctx, pods).WithArguments(member.Name, "web").Should(BeEmpty())
		}
	})

	It("whose pod cannot start is not Healthy, and explain names the pod and the cause", func(ctx context.Context) {
		// The patch keeps the kubelet from looking for the image anywhere but on its node.
		f.Apply(ctx, "broken", `
  clusters: {names: [edge-1]}
  chart:
    repository: `+repository+`
    name: web
    version: 1.0.0
    values: {image: "localhost/absent:1"}
    patches:
      - target: {kind: Deployment}
        patch: '[{"op": "add", "path": "/spec/template/spec/containers/0/imagePullPolicy", "value": "Never"}]'`)
		DeferCleanup(f.Remove, "broken")

		var stuck corev1.PodList
		Eventually(func() ([]corev1.Pod, error) {
			err := f.Cluster("edge-1").List(ctx, &stuck, client.InNamespace("broken"))
			return stuck.Items, err
		}).Should(HaveLen(1))

		Eventually(ctx, f.AppStatus).WithArguments("broken").Should(And(
			user.HaveCondition(agentv1.ConditionHealthy, metav1.ConditionFalse),
			user.HaveCondition(fleetv1.ConditionReady, metav1.ConditionFalse),
			user.HaveSummary(fleetv1.Summary{Selected: 1, Failed: 1})))
		Eventually(ctx, f.Pennant).WithArguments("explain", "broken", "--cluster", "edge-1").Should(And(
			ContainSubstring(stuck.Items[0].Name), ContainSubstring(`cannot pull image "localhost/absent:1"`)))
	})

	It("that the helm command installed is adopted with its pods untouched", func(ctx context.Context) {
		Expect(f.Cluster("edge-2").Helm(ctx, "install", "legacy", webChart, "--namespace", "legacy", "--create-namespace",
			"--set", "greeting=Installed by hand", "--set", "replicas=2", "--wait")).Error().To(Succeed())
		before, err := pods(ctx, "edge-2", "legacy")
		Expect(before, err).To(HaveLen(2))

		adopting := func(greeting string) string {
			return `
  clusters: {names: [edge-2]}
  chart:
    repository: ` + repository + `
    name: web
    version: 1.0.0
    adopt: Release
    values: {greeting: ` + greeting + `, replicas: 2}`
		}
		f.Apply(ctx, "legacy", adopting("Installed by hand"), "--wait")
		DeferCleanup(f.Remove, "legacy")
		Consistently(ctx, pods, "3s", "500ms").WithArguments("edge-2", "legacy").Should(Equal(before))

		By("upgrading it through Pennant")
		f.Apply(ctx, "legacy", adopting("Run by Pennant"), "--wait")
		Eventually(ctx, greeting).WithArguments("edge-2", "legacy").Should(Equal("Run by Pennant"))
	})
})
