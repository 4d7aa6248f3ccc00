package upgrade

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/user"
)

// The released CLI applies these Apps, so they may use only the fields of the last release.
const (
	onEdges = `
  clusters: {matchLabels: {env: prod}}`

	shopSpec = onEdges + `
  secrets: [{name: till}]
  chart:
    digest: %s
    values: {greeting: "%s from ${{ cluster.name }}"}
    patches:
      - target: {kind: Deployment}
        patch: '[{op: add, path: /spec/minReadySeconds, value: 0}]'
  overrides:
    - clusters: {matchLabels: {canary: "true"}}
      chart: {values: {replicas: 2}}`

	// The simulated servers cannot say that they have no streams, so removal needs deleteData.
	busSpec = onEdges + `
  nats: {size: 3, domain: "${{ cluster.name }}"}
  removal: {deleteData: true}`

	ordersSpec = onEdges + `
  secrets: [{name: till}]
  removal: {deleteData: true}
  operator:
    chart: {digest: %s}
    resources:
      - object: {apiVersion: example.com/v1, kind: Database, metadata: {name: orders}, spec: {size: 3}}
        health: {healthy: self.spec.size > 0}
        keep: false
        outputs: {size: self.spec.size}`

	kioskRollout = `
  rollout:
    stages:
      - {name: canary, clusters: {matchLabels: {canary: "true"}}}
      - {name: rest, approval: Manual}`
)

// shopChart is the digest of the uploaded chart.
var shopChart fleetv1.Digest

// installApps leaves every App settled, banner pinned on one cluster, and kiosk's second revision on the canary alone.
func installApps(ctx context.Context) {
	GinkgoHelper()
	Expect(u.Cluster(fleet.Hub).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "till"}, StringData: map[string]string{"pin": "4711"},
	})).To(Succeed())
	shopChart = u.Upload(ctx, "testdata/shop")
	u.Apply(ctx, "bus", busSpec)
	u.Apply(ctx, "orders", fmt.Sprintf(ordersSpec, u.Upload(ctx, "testdata/db-operator")))
	u.Apply(ctx, "kiosk", onEdges+user.Server("kiosk", "kiosk:1"))
	editShop(ctx, "Hello")
	editSetting(ctx, "memo", "first")
	editSetting(ctx, "banner", "first")

	u.Run(ctx, "pin", "banner", "--cluster", upgradedEdge)
	Eventually(ctx, u.Entries).WithArguments(upgradedEdge).Should(HaveKeyWithValue("banner", HaveField("Pinned", true)))
	editSetting(ctx, "banner", "second")

	Eventually(ctx, u.AppStatus).WithArguments("kiosk").Should(beInPhase(fleetv1.PhaseComplete))
	u.Apply(ctx, "kiosk", onEdges+kioskRollout+user.Server("kiosk", "kiosk:2"))
	Eventually(ctx, u.AppStatus).WithArguments("kiosk").Should(beInPhase(fleetv1.PhaseAwaitingApproval))
	for _, app := range []string{"bus", "orders"} {
		Eventually(ctx, u.AppStatus).WithArguments(app).Should(user.HaveSummary(fleetv1.Summary{Selected: 2, Ready: 2}))
	}
}

func editShop(ctx context.Context, greeting string) {
	GinkgoHelper()
	u.Apply(ctx, "shop", fmt.Sprintf(shopSpec, shopChart, greeting), "--wait")
}

func editSetting(ctx context.Context, app, text string) {
	GinkgoHelper()
	u.Apply(ctx, app, onEdges+user.Setting(app, text), "--wait")
}

func kioskImage(ctx context.Context, cluster string) (string, error) {
	var kiosk appsv1.Deployment
	if err := u.Cluster(cluster).Get(ctx, client.ObjectKey{Namespace: "kiosk", Name: "kiosk"}, &kiosk); err != nil {
		return "", err
	}
	return kiosk.Spec.Template.Spec.Containers[0].Image, nil
}

func beInPhase(phase fleetv1.RolloutPhase) OmegaMatcher {
	return HaveField("Rollout", HaveValue(HaveField("Phase", phase)))
}
