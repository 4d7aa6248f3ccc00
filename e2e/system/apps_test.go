package system

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/user"
)

const onEdge1 = `
  clusters: {names: [edge-1]}`

var _ = Describe("An App", func() {
	It("whose pod cannot start is not Healthy, and explain names the pod and the cause", func(ctx context.Context) {
		u.Apply(ctx, "broken", onEdge1+user.Server("broken", "web:broken"))
		DeferCleanup(u.Remove, "broken")
		Eventually(ctx, u.AppStatus).WithArguments("broken").Should(And(
			user.HaveCondition(agentv1.ConditionHealthy, metav1.ConditionFalse),
			user.HaveSummary(fleetv1.Summary{Selected: 1, Failed: 1})))

		var pods corev1.PodList
		Expect(u.Cluster("edge-1").List(ctx, &pods, client.InNamespace("broken"))).To(Succeed())
		Expect(pods.Items).To(HaveLen(1))
		Eventually(ctx, u.Pennant).WithArguments("explain", "broken", "--cluster", "edge-1").Should(And(
			ContainSubstring(pods.Items[0].Name), ContainSubstring("ImagePullBackOff")))

		By("correcting the image")
		u.Apply(ctx, "broken", onEdge1+user.Server("broken", "web:mended"), "--wait")
		Expect(u.AppStatus(ctx, "broken")).To(user.HaveCondition(agentv1.ConditionHealthy, metav1.ConditionTrue))
	})

	It("shows its chart's versions and its release's revision on the hub", func(ctx context.Context) {
		applyWeb(ctx, "versioned", "--cluster", "edge-1", "--wait")
		DeferCleanup(u.Remove, "versioned")
		applyWeb(ctx, "versioned", "--set", "greeting=Again", "--wait")

		Eventually(ctx, u.Entries).WithArguments("edge-1").Should(HaveKeyWithValue("versioned",
			HaveField("Versions", agentv1.Versions{Chart: "1.0.0", App: "1.36", Release: 2})))
	})

	It("is judged by its own health check, and leaves an edit that it was told to ignore", func(ctx context.Context) {
		u.Apply(ctx, "sign", onEdge1+user.Setting("sign", "open")+`
  health: {gracePeriod: 1s}
  healthChecks: [{kind: ConfigMap, healthy: "self.data['index.html'] == 'open'", progressing: "false"}]
  drift: {ignore: [{paths: [/data/index.html]}]}`, "--wait")
		DeferCleanup(u.Remove, "sign")

		sign := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "sign", Name: "sign"}}
		Expect(u.Cluster("edge-1").Patch(ctx, sign, client.RawPatch(types.MergePatchType, []byte(`{"data": {"index.html": "shut"}}`)))).
			To(Succeed())
		Eventually(ctx, u.Entries).WithArguments("edge-1").Should(user.HaveReason("sign", agentv1.ReasonUnhealthy))
		Expect(u.Page(ctx, "edge-1", "sign")).To(Equal("shut"))

		By("no longer ignoring it")
		u.Apply(ctx, "sign", onEdge1+user.Setting("sign", "open"), "--wait")
		Eventually(ctx, u.Page).WithArguments("edge-1", "sign").Should(Equal("open"))
		Expect(u.Releases(ctx, "edge-1", "sign")).To(user.BeAtRevision("1"))
	})

	It("that names another App's release gets Conflict, and deleting it harms nothing", func(ctx context.Context) {
		applyWeb(ctx, "first", "--cluster", "edge-1", "--set", "greeting=First", "--wait")
		DeferCleanup(u.Remove, "first")
		applyWeb(ctx, "second", "--cluster", "edge-1", "--set", "greeting=Second", "--target-namespace", "first", "--release-name", "first")
		Eventually(ctx, u.Entries).WithArguments("edge-1").Should(user.HaveReason("second", agentv1.ReasonConflict))

		u.Remove(ctx, "second")
		Expect(u.Releases(ctx, "edge-1", "first")).To(user.BeAtRevision("1"))
		Expect(u.Page(ctx, "edge-1", "first")).To(Equal("First"))
		Expect(u.Entries(ctx, "edge-1")).To(user.HaveState("first", fleetv1.StateReady))
	})

	It("waits for what it depends on, and is removed before it", func(ctx context.Context) {
		u.Apply(ctx, "front", onEdge1+user.Server("front", "web:1")+`
  dependsOn: [{name: back}]`)
		Eventually(ctx, u.Entries).WithArguments("edge-1").Should(user.HaveReason("front", agentv1.ReasonDependencyNotSelected))

		u.Apply(ctx, "back", onEdge1+user.Server("back", "web:broken"))
		Eventually(ctx, u.Entries).WithArguments("edge-1").Should(And(
			user.HaveState("back", fleetv1.StateFailed), user.HaveReason("front", agentv1.ReasonDependencyNotReady)))
		Expect(u.Releases(ctx, "edge-1", "front")).To(BeEmpty())

		u.Apply(ctx, "back", onEdge1+user.Server("back", "web:mended"), "--wait")
		Eventually(ctx, u.Entries).WithArguments("edge-1").Should(user.HaveState("front", fleetv1.StateReady))

		By("deleting both while the link is cut, so that the cluster hears of them together")
		Expect(u.Cut(ctx, "edge-1")).To(Succeed())
		DeferCleanup(u.Heal, "edge-1")
		u.Run(ctx, "delete", "back", "front", "--yes")
		Eventually(ctx, u.Entries).WithArguments("edge-1").Should(And(
			user.HaveState("back", fleetv1.StateRemoving), user.HaveState("front", fleetv1.StateRemoving)))
		Expect(u.Heal(ctx, "edge-1")).To(Succeed())
		Eventually(ctx, u.Entries).WithArguments("edge-1").Should(BeEmpty())

		writes, err := u.Local("edge-1").Writes()
		Expect(err).NotTo(HaveOccurred())
		var deleted []string
		for _, write := range writes {
			if write.Verb == "delete" && write.Resource == "deployments" && (write.Name == "front" || write.Name == "back") {
				deleted = append(deleted, write.Name)
			}
		}
		Expect(slices.Compact(deleted)).To(Equal([]string{"front", "back"}))
	})

	It("gives each cluster its own Secret, follows a rotation, and takes the copies with it", func(ctx context.Context) {
		hub := u.Cluster(fleet.Hub)
		source := func(cluster, password string) *corev1.Secret {
			return &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "till-" + cluster},
				Type:       corev1.SecretTypeBasicAuth, StringData: map[string]string{"password": password},
			}
		}
		copied := func(cluster string) (corev1.Secret, error) {
			var secret corev1.Secret
			err := u.Cluster(cluster).Get(ctx, client.ObjectKey{Namespace: "till", Name: "login"}, &secret)
			return secret, err
		}
		hold := func(password string) OmegaMatcher {
			return And(HaveField("Type", corev1.SecretTypeBasicAuth), HaveField("Data", HaveKeyWithValue("password", []byte(password))))
		}

		Expect(hub.Create(ctx, source("edge-1", "swordfish-1"))).To(Succeed())
		u.Apply(ctx, "till", user.Setting("till", "open")+`
  clusters: {matchLabels: {env: prod}}
  secrets: [{name: login, from: "till-${{ cluster.name }}"}]`)
		Eventually(ctx, u.Entries).WithArguments("edge-1").Should(user.HaveState("till", fleetv1.StateReady))
		Eventually(ctx, u.Entries).WithArguments("edge-2").Should(user.HaveReason("till", fleetv1.ReasonSecretNotFound))
		Expect(copied("edge-1")).To(hold("swordfish-1"))

		By("adding the missing Secret, and rotating the other")
		Expect(hub.Create(ctx, source("edge-2", "swordfish-2"))).To(Succeed())
		Expect(hub.Update(ctx, source("edge-1", "swordfish-3"))).To(Succeed())
		Eventually(copied).WithArguments("edge-2").Should(hold("swordfish-2"))
		Eventually(copied).WithArguments("edge-1").Should(hold("swordfish-3"))
		Eventually(ctx, u.AppStatus).WithArguments("till").Should(user.HaveSummary(fleetv1.Summary{Selected: 2, Ready: 2}))
		Expect(u.Releases(ctx, "edge-1", "till")).To(user.BeAtRevision("1"))
		for _, kind := range []string{"apps", "clusters", "revisions"} {
			Expect(u.Run(ctx, "get", kind, "-o", "yaml")).NotTo(ContainSubstring("swordfish"))
		}
		for _, name := range programs {
			Expect(u.Logs(ctx, name)).NotTo(ContainSubstring("swordfish"))
		}

		u.Remove(ctx, "till")
		for _, edge := range edges {
			_, err := copied(edge)
			Expect(err).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
		}
	})
})
