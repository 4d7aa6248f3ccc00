package system

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	inventoryv1 "sigs.k8s.io/cluster-inventory-api/apis/v1alpha2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/process"
)

// profileCRD is the project's own, from the Go module that has its types.
func profileCRD(ctx context.Context) *apiextensionsv1.CustomResourceDefinition {
	GinkgoHelper()
	module, err := process.Output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-inventory-api"))
	Expect(err).NotTo(HaveOccurred())
	text, err := os.ReadFile(filepath.Join(strings.TrimSpace(module), "config",
		"crd", "bases", "multicluster.x-k8s.io_clusterprofiles.yaml"))
	Expect(err).NotTo(HaveOccurred())
	crd := &apiextensionsv1.CustomResourceDefinition{}
	Expect(yaml.Unmarshal(text, crd)).To(Succeed())
	return crd
}

var _ = Describe("A hub that exports ClusterProfiles", Ordered, func() {
	const namespace = "kube-public"
	var hub client.Client
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }
	profiles := func(ctx context.Context) (map[string]inventoryv1.ClusterProfile, error) {
		var list inventoryv1.ClusterProfileList
		err := hub.List(ctx, &list, client.InNamespace(namespace))
		byName := map[string]inventoryv1.ClusterProfile{}
		for _, profile := range list.Items {
			byName[profile.Name] = profile
		}
		return byName, err
	}
	healthy := func(status metav1.ConditionStatus) OmegaMatcher {
		return HaveField("Status.Conditions", ConsistOf(And(HaveField("Type", "ControlPlaneHealthy"), HaveField("Status", status))))
	}

	BeforeAll(func(ctx context.Context) {
		hub = u.Cluster(fleet.Hub)
		Expect(inventoryv1.AddToScheme(hub.Scheme())).To(Succeed())
		Expect(u.InstallHub(ctx, "clusterProfiles.namespace="+namespace)).To(Succeed())
		DeferCleanup(func(ctx context.Context) { Expect(u.InstallHub(ctx, "clusterProfiles.namespace=")).To(Succeed()) })
	})

	It("waits for the CRD, and then describes each cluster", func(ctx context.Context) {
		Eventually(ctx, u.Logs).WithArguments(fleet.Hub).Should(ContainSubstring("Cannot read ClusterProfiles"))
		Expect(hub.Create(ctx, profileCRD(ctx))).To(Succeed())

		Eventually(ctx, profiles).Should(And(HaveKey("edge-2"), HaveKeyWithValue("edge-1", And(
			HaveField("Spec.ClusterManager.Name", "pennant"),
			HaveField("Labels", And(HaveKeyWithValue("region", "eu"), HaveKeyWithValue("x-k8s.io/cluster-manager", "pennant"))),
			HaveField("Status.Version.Kubernetes", HavePrefix("v1.")),
			HaveField("Status.Properties", ContainElement(HaveField("Name", "pennant.dev/kube-system-uid"))),
			healthy(metav1.ConditionTrue),
		))))
	})

	It("follows a Cluster to its end, and leaves another manager's profile alone", func(ctx context.Context) {
		theirs := &inventoryv1.ClusterProfile{ObjectMeta: named("theirs")}
		theirs.Spec.ClusterManager.Name = "another"
		Expect(hub.Create(ctx, theirs)).To(Succeed())
		clusters := []*fleetv1.Cluster{{ObjectMeta: metav1.ObjectMeta{Name: "theirs"}}, {ObjectMeta: metav1.ObjectMeta{Name: "planned"}}}
		for _, cluster := range clusters {
			Expect(hub.Create(ctx, cluster)).To(Succeed())
		}
		Eventually(ctx, profiles).Should(HaveKeyWithValue("planned", healthy(metav1.ConditionUnknown)))

		label := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"tier": "gold"}}}`))
		Expect(hub.Patch(ctx, clusters[1], label)).To(Succeed())
		Eventually(ctx, profiles).Should(HaveKeyWithValue("planned", HaveField("Labels", HaveKeyWithValue("tier", "gold"))))

		u.Run(ctx, "delete", "cluster", "theirs", "planned", "--yes")
		Eventually(ctx, profiles).ShouldNot(HaveKey("planned"))
		Expect(profiles(ctx)).To(HaveKeyWithValue("theirs", HaveField("ResourceVersion", theirs.ResourceVersion)))
	})

	It("puts back one that is deleted, and then writes no more", func(ctx context.Context) {
		written := u.WritesFromNow(fleet.Hub)
		Expect(hub.Delete(ctx, &inventoryv1.ClusterProfile{ObjectMeta: named("edge-1")})).To(Succeed())
		Eventually(ctx, profiles).Should(HaveKeyWithValue("edge-1", healthy(metav1.ConditionTrue)))

		count := func() (profileWrites int) {
			for _, write := range written() {
				if strings.HasPrefix(write.Resource, "clusterprofiles") && write.Name == "edge-1" {
					profileWrites++
				}
			}
			return profileWrites
		}
		Eventually(count).Should(BeNumerically(">=", 3), "the deletion, the creation and its status")
		Consistently(count, heartbeat).Should(Equal(count()))
	})
})
