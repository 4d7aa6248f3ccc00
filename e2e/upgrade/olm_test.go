package upgrade

import (
	"context"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/user"
)

const cacheSpec = `
  clusters: {names: [` + upgradedEdge + `]}
  operator:
    subscription: {package: cache, csv: cache.v1.0.0, source: catalog, sourceNamespace: olm}`

// installThroughOLM adds the App "cache", whose operator comes from OLM, and plays OLM's part.
// OLM's CRDs are not in the repository, so without PENNANT_TESTDATA the fleet has only the operator that comes from a chart.
func installThroughOLM(ctx context.Context) (installed bool) {
	GinkgoHelper()
	if os.Getenv("PENNANT_TESTDATA") == "" {
		return false
	}
	edge := u.Cluster(upgradedEdge)
	files, err := filepath.Glob(filepath.Join(os.Getenv("PENNANT_TESTDATA"), "crds", "operators.coreos.com_*.yaml"))
	Expect(files, err).NotTo(BeEmpty())
	Expect(envtest.InstallCRDs(edge.Config, envtest.CRDInstallOptions{Paths: files, MaxTime: time.Minute})).Error().NotTo(HaveOccurred())
	u.Apply(ctx, "cache", cacheSpec)
	Eventually(ctx, u.Entries).WithArguments(upgradedEdge).Should(user.HaveReason("cache", agentv1.ReasonAwaitingOperator))

	csv := olmObject(`
kind: ClusterServiceVersion
metadata: {namespace: cache-operator, name: cache.v1.0.0}
spec: {displayName: Cache, version: 1.0.0, install: {strategy: deployment}}`)
	Expect(edge.Create(ctx, csv)).To(Succeed())
	Expect(edge.Status().Patch(ctx, csv, mergePatch(`{"status": {"phase": "Succeeded"}}`))).To(Succeed())
	Expect(edge.Status().Patch(ctx, olmObject("{kind: Subscription, metadata: {namespace: cache-operator, name: cache}}"),
		mergePatch(`{"status": {"lastUpdated": "2026-01-01T00:00:00Z", "currentCSV": "cache.v1.0.0", "installedCSV": "cache.v1.0.0"}}`),
	)).To(Succeed())
	Eventually(ctx, u.Entries).WithArguments(upgradedEdge).Should(user.HaveState("cache", fleetv1.StateReady))

	// The catalog has a later version, whose plan no agent may approve or delete.
	Expect(edge.Create(ctx, olmObject(`
kind: InstallPlan
metadata: {namespace: cache-operator, name: install-2}
spec: {approval: Manual, approved: false, clusterServiceVersionNames: [cache.v2.0.0]}`))).To(Succeed())
	Expect(edge.Status().Patch(ctx, olmObject("{kind: Subscription, metadata: {namespace: cache-operator, name: cache}}"),
		mergePatch(`{"status": {"state": "UpgradePending", "currentCSV": "cache.v2.0.0", "installPlanRef": {"name": "install-2"}}}`),
	)).To(Succeed())
	return true
}

func olmObject(text string) *unstructured.Unstructured {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(text), &object.Object)).To(Succeed())
	object.SetAPIVersion("operators.coreos.com/v1alpha1")
	return object
}
