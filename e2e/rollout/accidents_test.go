package rollout

import (
	"context"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/cluster"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/user"
)

func awaitGone(ctx context.Context, object client.Object) {
	GinkgoHelper()
	Eventually(ctx, func() error {
		return u.Cluster(fleet.Hub).Get(ctx, client.ObjectKeyFromObject(object), object)
	}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
}

func expectOnProd(ctx context.Context, entries OmegaMatcher) {
	GinkgoHelper()
	for _, name := range prod {
		Eventually(ctx, u.Entries).WithArguments(name).Should(entries)
	}
}

var _ = Describe("Nothing is uninstalled or downgraded", Ordered, func() {
	var changes func() []cluster.Write
	applyShop := func(ctx context.Context, text string) {
		GinkgoHelper()
		u.Apply(ctx, "shop", onProd+user.Setting("shop", text), "--wait")
		Eventually(ctx, u.AppStatus).WithArguments("shop").Should(allReady(2))
	}
	expectUntouched := func(ctx context.Context) {
		GinkgoHelper()
		Consistently(ctx, changes).Should(BeEmpty())
		for _, name := range prod {
			Expect(u.Page(ctx, name, "shop")).To(Equal("third"))
		}
	}
	// expectControl shows that the hub has heard from the agents again, which stored status cannot.
	expectControl := func(ctx context.Context) {
		GinkgoHelper()
		Expect(changes()).To(BeEmpty())
		u.Apply(ctx, "probe", onProd+user.Setting("probe", "here"))
		Eventually(ctx, u.AppStatus).WithArguments("probe").Should(allReady(2))
		u.Remove(ctx, "probe")
		Eventually(ctx, u.AppStatus).WithArguments("shop").Should(allReady(2))
		for _, name := range prod {
			Expect(u.Releases(ctx, name, "shop")).To(user.BeAtRevision("3"))
		}
	}
	BeforeAll(func(ctx context.Context) {
		applyShop(ctx, "first")
		DeferCleanup(u.Remove, "shop")
	})
	BeforeEach(func() { changes = changesFromNow(prod...) })

	It("by restoring the hub's etcd to before two upgrades", func(ctx context.Context) {
		restore, err := u.Local(fleet.Hub).Backup(ctx)
		Expect(err).NotTo(HaveOccurred())
		applyShop(ctx, "second")
		applyShop(ctx, "third")

		changes = changesFromNow(prod...)
		Expect(u.Kill(ctx, fleet.Hub)).To(Succeed())
		Expect(restore(ctx)).To(Succeed())
		Expect(u.Start(ctx, fleet.Hub)).To(Succeed())
		expectOnProd(ctx, And(user.HaveState("shop", fleetv1.StateHeld), user.HaveReason("shop", fleetv1.ReasonAhead)))
		expectUntouched(ctx)

		By("applying the latest spec again")
		applyShop(ctx, "third")
		Expect(changes()).To(BeEmpty())
	})

	It("by helm uninstall of the hub and of an agent", func(ctx context.Context) {
		for name, release := range map[string]string{fleet.Hub: "pennant-hub", second.Name: "pennant-agent"} {
			Expect(u.Cluster(name).Helm(ctx, "uninstall", release, "--namespace", fleet.Namespace, "--wait")).Error().To(Succeed())
		}
		expectUntouched(ctx)

		Expect(u.InstallHub(ctx)).To(Succeed())
		Expect(u.Join(ctx, second)).To(Succeed())
		expectControl(ctx)
	})

	It("by pennant uninstall of the hub and of an agent, which leaves no finalizer", func(ctx context.Context) {
		// Here no pod runs, so nothing else would stop the processes.
		Expect(u.Kill(ctx, second.Name)).To(Succeed())
		Expect(u.Kill(ctx, fleet.Hub)).To(Succeed())
		u.Run(ctx, "uninstall", "agent", "--cluster-kubeconfig", u.Cluster(second.Name).Kubeconfig, "--yes")
		u.Run(ctx, "uninstall", "hub", "--yes")
		Expect(u.Releases(ctx, second.Name, fleet.Namespace)).To(BeEmpty())
		Expect(u.Releases(ctx, fleet.Hub, fleet.Namespace)).NotTo(ContainElement(HaveField("Name", "pennant-hub")))
		var shop fleetv1.App
		Expect(u.Cluster(fleet.Hub).Get(ctx, client.ObjectKey{Namespace: "default", Name: "shop"}, &shop)).To(Succeed())
		Expect(shop.Finalizers).To(BeEmpty())

		Expect(u.InstallHub(ctx)).To(Succeed())
		Expect(u.Join(ctx, second)).To(Succeed())
		expectControl(ctx)
	})

	It("by deleting the hub's CRDs", func(ctx context.Context) {
		// The hub could do harm only while it has its Clusters, so those go last.
		for _, kinds := range [][]string{{"apps", "apprevisions"}, {"apppreviews", "jointokens", "clusters"}} {
			crd := func(kind string) client.Object {
				return &apiextensionsv1.CustomResourceDefinition{
					ObjectMeta: metav1.ObjectMeta{Name: kind + "." + fleetv1.GroupVersion.Group},
				}
			}
			for _, kind := range kinds {
				Expect(u.Cluster(fleet.Hub).Delete(ctx, crd(kind))).To(Succeed())
			}
			for _, kind := range kinds {
				awaitGone(ctx, crd(kind))
			}
			expectUntouched(ctx)
		}

		By("starting again with an empty hub")
		Expect(u.InstallHub(ctx)).To(Succeed())
		for _, member := range []fleet.Member{canary, second, office} {
			Expect(u.Join(ctx, member)).To(Succeed())
		}
		expectOnProd(ctx, user.HaveState("shop", fleetv1.StateUnclaimed))
		applyShop(ctx, "third")
		Expect(changes()).To(BeEmpty())
		Expect(u.AwaitConnected(ctx, office.Name)).To(Succeed())
	})
})

var _ = Describe("An App whose namespace is deleted", func() {
	It("lets the namespace go, and keeps running until it is removed on purpose", func(ctx context.Context) {
		team := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team"}}
		Expect(u.Cluster(fleet.Hub).Create(ctx, team)).To(Succeed())
		Expect(u.InstallHub(ctx, "adminNamespaces={default,team}")).To(Succeed())
		DeferCleanup(u.InstallHub, "adminNamespaces={default}")

		file := filepath.Join(GinkgoT().TempDir(), "rota.yaml")
		Expect(os.WriteFile(file, []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: rota}, data: {index.html: nights}}"), 0o600)).
			To(Succeed())
		u.Run(ctx, "apply", "rota", "--namespace", team.Name, "--manifests", file, "--selector", "env=prod", "--wait")
		expectOnProd(ctx, user.HaveState("rota", fleetv1.StateReady))

		changes := changesFromNow(prod...)
		Expect(u.Cluster(fleet.Hub).Delete(ctx, team)).To(Succeed())
		awaitGone(ctx, team)
		expectOnProd(ctx, user.HaveState("rota", fleetv1.StateUnclaimed))

		By("restarting the hub, whose rights in that namespace went with it")
		Expect(u.Kill(ctx, fleet.Hub)).To(Succeed())
		Expect(u.Start(ctx, fleet.Hub)).To(Succeed())
		Consistently(ctx, changes).Should(BeEmpty())

		for _, name := range prod {
			Expect(u.Page(ctx, name, "rota")).To(Equal("nights"))
			u.Run(ctx, "delete", "rota", "--namespace", team.Name, "--unclaimed", "--cluster", name, "--yes")
			Eventually(ctx, u.Releases).WithArguments(name, "rota").Should(BeEmpty())
		}
		expectOnProd(ctx, BeEmpty())
	})
})
