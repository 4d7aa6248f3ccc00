package rollout

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/user"
)

var _ = Describe("A cordon", func() {
	It("stops drift repair, shows its reason, and expires with the hub away", func(ctx context.Context) {
		u.Apply(ctx, "menu", onProd+user.Setting("menu", "as assigned"), "--wait")
		DeferCleanup(u.Remove, "menu")
		site := u.Cluster(second.Name)

		u.Run(ctx, "cordon", second.Name, "--for", "15s", "--reason", "debugging")
		DeferCleanup(u.Run, "uncordon", second.Name)
		Eventually(ctx, u.Entries).WithArguments(second.Name).Should(HaveKeyWithValue("menu", And(
			HaveField("HeldBy", fleetv1.HoldCordon), HaveField("Message", ContainSubstring("debugging")))))
		var chart agentv1.Chart
		Eventually(ctx, func() (agentv1.Gate, error) {
			err := site.Get(ctx, client.ObjectKey{Namespace: fleet.Namespace, Name: "default.menu"}, &chart)
			return chart.Spec.Gate, err
		}).Should(HaveField("Cordon", Not(BeNil())))

		Expect(u.Kill(ctx, fleet.Hub)).To(Succeed())
		DeferCleanup(u.Start, fleet.Hub)
		Expect(site.Delete(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "menu", Name: "menu"}})).To(Succeed())
		Eventually(ctx, u.Page).WithArguments(second.Name, "menu").Should(Equal("as assigned"))
		Expect(time.Now()).To(BeTemporally(">=", chart.Spec.Gate.Cordon.Until.Time))
	})
})

var _ = Describe("Decommissioning a cluster", func() {
	It("removes its Apps, dependants first, spares what is to be kept, and then revokes it", func(ctx context.Context) {
		const selected = `
  clusters: {names: [edge-2, office]}`
		u.Apply(ctx, "base", selected+user.Setting("base", "up"), "--wait")
		u.Apply(ctx, "top", selected+user.Setting("top", "up")+`
  dependsOn: [{name: base}]`, "--wait")
		u.Apply(ctx, "archive", selected+user.Setting("archive", "kept")+`
  removal: {policy: Keep}`, "--wait")
		changes, elsewhere := changesFromNow(office.Name), changesFromNow(second.Name)

		u.Run(ctx, "decommission", office.Name, "--yes")
		var deleted []string
		for _, write := range changes() {
			if write.Verb == "delete" && write.Resource == "configmaps" {
				deleted = append(deleted, write.Name)
			}
		}
		Expect(slices.Compact(deleted)).To(Equal([]string{"top", "base"}))
		Expect(u.Page(ctx, office.Name, "archive")).To(Equal("kept"))
		awaitGone(ctx, &fleetv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: office.Name}})
		Expect(elsewhere()).To(BeEmpty())

		By("joining it again, where what was kept is adopted")
		Expect(u.Join(ctx, office)).To(Succeed())
		u.Apply(ctx, "archive", selected+user.Setting("archive", "kept")+`
  removal: {policy: Uninstall}`)
		Eventually(ctx, u.AppStatus).WithArguments("archive").Should(allReady(2))
		Expect(u.Releases(ctx, office.Name, "archive")).To(user.BeAtRevision("1"))
		u.Run(ctx, "delete", "top", "base", "archive", "--yes", "--wait")
	})
})
