package upgrade

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/e2e/checkout"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/user"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("A fleet that the last release made", Ordered, func() {
	var (
		programs                 = append([]string{fleet.Hub}, edges...)
		apps                     = []string{"shop", "kiosk", "banner", "bus", "orders"}
		expected                 snapshot
		token, backup, backupKey string
	)
	// expectNothingChanged first sends an edit through the hub and both agents, so that each has done its work since it started.
	expectNothingChanged := func(ctx context.Context) {
		GinkgoHelper()
		text := CurrentSpecReport().LeafNodeText
		editSetting(ctx, "memo", text)
		for _, edge := range edges {
			Expect(u.Page(ctx, edge, "memo")).To(Equal(text))
		}
		Consistently(ctx, expected.changes, 2*heartbeat, heartbeat/2).Should(BeEmpty())
		for _, edge := range edges {
			awaitSettled(ctx, edge)
		}
	}

	BeforeAll(func(ctx context.Context) {
		Expect(messaging.Version).NotTo(Equal(releasedVersion), "give the working tree the next version, in messaging/version.go")
		root, err := checkout.Root()
		Expect(err).NotTo(HaveOccurred())
		released, err := buildRelease(ctx, root)
		Expect(err).NotTo(HaveOccurred())

		dir := GinkgoT().TempDir()
		u.Fleet, err = fleet.Start(ctx, fleet.Options{
			Dir: dir, Bin: released, Heartbeat: heartbeat, Progress: GinkgoWriter,
			Members: []fleet.Member{
				{Name: upgradedEdge, Labels: map[string]string{"env": "prod", "canary": "true"}},
				{Name: releasedEdge, Labels: map[string]string{"env": "prod"}},
			},
		})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(u.Close)
		installApps(ctx)
		installTeam(ctx)
		if installThroughOLM(ctx) {
			apps = append(apps, "cache")
		}
		token = strings.TrimSpace(u.Run(ctx, "token", "create", "late", "--label", "env=test"))

		identity, err := age.GenerateX25519Identity()
		Expect(err).NotTo(HaveOccurred())
		backup, backupKey = filepath.Join(dir, "hub.backup"), filepath.Join(dir, "backup.key")
		Expect(os.WriteFile(backupKey, []byte(identity.String()), 0o600)).To(Succeed())
		u.Run(ctx, "backup", backup, "--recipient", identity.Recipient().String())

		expected = takeSnapshot(ctx)
		expected.accept(ctx, "kiosk")
		Expect(u.Run(ctx, "version")).To(And(MatchRegexp(`Client: +`+releasedVersion), MatchRegexp(`Hub: +`+releasedVersion)))
	})
	JustAfterEach(func(ctx context.Context) {
		if u.Fleet != nil {
			u.ShowIfFailed(ctx, programs...)
		}
	})
	AfterEach(func(ctx context.Context) {
		if CurrentSpecReport().Failed() {
			return
		}
		for _, name := range programs {
			Expect(u.Crashes(ctx, name)).To(BeZero(), "crashes of %s", name)
		}
	})

	It("is not changed by an upgrade of its hub", func(ctx context.Context) {
		bin, err := checkout.Bin()
		Expect(err).NotTo(HaveOccurred())
		u.UseBin(bin)
		Expect(u.ConfigureHub(ctx)).To(Succeed())
		Expect(u.Metrics(ctx, fleet.Hub)).To(ContainSubstring(`pennant_hub_info{version=%q}`, messaging.Version))

		expectNothingChanged(ctx)
		Expect(u.Run(ctx, "status")).
			To(ContainSubstring("agents run %s on 2 clusters; the hub runs %s", releasedVersion, messaging.Version))
	})

	It("carries on with the rollout that was under way", func(ctx context.Context) {
		Expect(u.AppStatus(ctx, "kiosk")).To(beInPhase(fleetv1.PhaseAwaitingApproval))
		Expect(kioskImage(ctx, releasedEdge)).To(Equal("kiosk:1"))

		u.Run(ctx, "rollout", "approve", "kiosk")
		Eventually(ctx, u.AppStatus).WithArguments("kiosk").Should(beInPhase(fleetv1.PhaseComplete))
		for _, edge := range edges {
			Expect(kioskImage(ctx, edge)).To(Equal("kiosk:2"))
			Expect(u.Releases(ctx, edge, "kiosk")).To(user.BeAtRevision("2"))
		}
		expected.accept(ctx, "kiosk")
	})

	It("sends edits to released agents, and keeps to the pin", func(ctx context.Context) {
		editShop(ctx, "Welcome")
		editSetting(ctx, "banner", "third")
		for _, edge := range edges {
			Expect(u.Page(ctx, edge, "shop")).To(Equal("Welcome from " + edge))
		}
		Expect(u.Page(ctx, releasedEdge, "banner")).To(Equal("third"))
		Expect(u.Page(ctx, upgradedEdge, "banner")).To(Equal("first"))
		expected.accept(ctx, "shop")
		expected.accept(ctx, "banner")
	})

	It("is not changed when a released agent hands over to a new one", func(ctx context.Context) {
		// The simulated pod waits for its node, so the released agent begins the upgrade and the new agent must finish it.
		u.Run(ctx, "upgrade", "--cluster", upgradedEdge, "--set", "replicas=1", "--set", "nodeSelector.agent=new")
		Eventually(ctx, u.Entries).WithArguments(upgradedEdge).Should(
			HaveKeyWithValue(charts.Agent, HaveField("Message", ContainSubstring("to reach the hub"))))
		Expect(u.ReplaceAgent(ctx, upgradedEdge)).To(Succeed())
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}}
		Expect(u.Cluster(upgradedEdge).Patch(ctx, node, mergePatch(`{"metadata": {"labels": {"agent": "new"}}}`))).To(Succeed())

		Eventually(ctx, u.Entries).WithArguments(upgradedEdge).Should(user.HaveState(charts.Agent, fleetv1.StateReady))
		Expect(u.Releases(ctx, upgradedEdge, fleet.Namespace)).To(ConsistOf(
			user.Release{Name: charts.Agent, Chart: charts.Agent + "-" + messaging.Version, Revision: "2", Status: "deployed"}))
		expectNothingChanged(ctx)
		Eventually(ctx, u.Entries).WithArguments(upgradedEdge).Should(
			HaveKeyWithValue("bus", HaveField("Outputs", HaveKeyWithValue("oldDefaults", "login, networkPolicy, routes, sync"))))
		Expect(u.ClusterStatus(ctx, upgradedEdge)).To(HaveField("AgentVersion", messaging.Version))
		Expect(u.ClusterStatus(ctx, releasedEdge)).To(HaveField("AgentVersion", releasedVersion))
	})

	It("has the new agent repair, edit and roll back what the released agent installed", func(ctx context.Context) {
		page := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "shop"}}
		Expect(u.Cluster(upgradedEdge).Patch(ctx, page, mergePatch(`{"data": {"index.html": "by hand"}}`))).To(Succeed())
		Eventually(ctx, u.Page).WithArguments(upgradedEdge, "shop").Should(Equal("Welcome from " + upgradedEdge))

		editShop(ctx, "Good day")
		Expect(u.Page(ctx, upgradedEdge, "shop")).To(Equal("Good day from " + upgradedEdge))
		Expect(u.Releases(ctx, upgradedEdge, "shop")).To(user.BeAtRevision("3"))

		u.Run(ctx, "rollout", "undo", "shop", "--to-revision", "1")
		u.Run(ctx, "rollout", "undo", "kiosk")
		for _, edge := range edges {
			Eventually(ctx, u.Entries).WithArguments(edge).Should(And(
				HaveKeyWithValue("shop", beReadyAt(1)), HaveKeyWithValue("kiosk", beReadyAt(1))))
			Expect(u.Page(ctx, edge, "shop")).To(Equal("Hello from " + edge))
			Expect(kioskImage(ctx, edge)).To(Equal("kiosk:1"))
		}
		expected.accept(ctx, "shop")
		expected.accept(ctx, "kiosk")
	})

	It("enrols a cluster with a token that the released hub made", func(ctx context.Context) {
		Expect(u.Add(ctx, fleet.Member{Name: "late", OnHub: true, Token: token})).To(Succeed())
		Expect(u.AwaitConnected(ctx, "late")).To(Succeed())
		Expect(u.Kill(ctx, "late")).To(Succeed())
	})

	It("is not changed by restoring the backup that the released CLI took", func(ctx context.Context) {
		Expect(u.RestoreHub(ctx, "new-hub", backup, "--identity", backupKey)).To(Succeed())
		for _, edge := range edges {
			// memo has been edited since the backup, which the restored hub learns from the agent's first report.
			Eventually(ctx, u.Entries).WithArguments(edge).Should(HaveKeyWithValue("memo", HaveField("Reason", fleetv1.ReasonAhead)))
		}
		Expect(u.Run(ctx, "restore", "--confirm", "--yes")).To(ContainSubstring("Nothing would change"))
		expectNothingChanged(ctx)
	})

	It("still lets the team deploy, and has the new agent enforce Pod Security from an App's next change", func(ctx context.Context) {
		applyAsTeam(ctx, "pos-menu", onEdges+user.Setting("pos-menu", "second"))
		for _, edge := range edges {
			Expect(u.Page(ctx, edge, "pos-menu")).To(Equal("second"))
		}
		Expect(podSecurityOf(ctx, upgradedEdge, "pos-menu")).To(Equal("baseline"))
		Expect(podSecurityOf(ctx, upgradedEdge, "pos-scanner")).To(BeEmpty())
	})

	It("has both agents remove what the released agent installed", func(ctx context.Context) {
		u.Run(ctx, append([]string{"delete", "--yes", "--wait"}, apps...)...)
		for _, edge := range edges {
			for _, namespace := range []string{"shop", "kiosk", "banner", "orders-operator"} {
				Expect(u.Releases(ctx, edge, namespace)).To(BeEmpty(), "releases in %s on %s", namespace, edge)
			}
			Eventually(ctx, workloads).WithArguments(edge).Should(BeEmpty())
			crd := &apiextensionsv1.CustomResourceDefinition{}
			Expect(u.Cluster(edge).Get(ctx, client.ObjectKey{Name: "tills.example.com"}, crd)).To(Succeed())
		}
	})
})

// awaitSettled waits until every App that the hub manages on a cluster is installed and healthy there.
func awaitSettled(ctx context.Context, cluster string) {
	GinkgoHelper()
	Eventually(ctx, u.Entries).WithArguments(cluster).Should(HaveEach(And(
		HaveField("Installed", metav1.ConditionTrue),
		HaveField("Healthy", metav1.ConditionTrue),
		HaveField("Progressing", metav1.ConditionFalse))))
}

// workloads names the Deployments and StatefulSets of a cluster, other than the agent's.
func workloads(ctx context.Context, cluster string) (names []string, err error) {
	for _, kind := range []string{"DeploymentList", "StatefulSetList"} {
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: kind}}
		if err := u.Cluster(cluster).List(ctx, list); err != nil {
			return nil, err
		}
		for _, object := range list.Items {
			if object.Namespace != fleet.Namespace {
				names = append(names, object.Name)
			}
		}
	}
	return names, nil
}

func beReadyAt(revision int64) OmegaMatcher {
	return And(HaveField("Revision", revision), HaveField("State", fleetv1.StateReady))
}

func mergePatch(patch string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(patch))
}
