package system

import (
	"context"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/user"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("An agent installed with helm and a token", Ordered, func() {
	// The management cluster is the one cluster here that has no agent yet.
	const name = "office"
	newToken := func(ctx context.Context, args ...string) string {
		GinkgoHelper()
		return strings.TrimSpace(u.Run(ctx, append([]string{"token", "create"}, args...)...))
	}
	upgradeWith := func(ctx context.Context, token string) {
		GinkgoHelper()
		Expect(u.Cluster(name).Helm(ctx, "upgrade", "pennant-agent", filepath.Join(root, "charts", "pennant-agent"),
			"--namespace", fleet.Namespace, "--reuse-values", "--set", "token="+token)).Error().To(Succeed())
	}
	identityOf := func(ctx context.Context, name string) (fleetv1.Identity, error) {
		var member fleetv1.Cluster
		err := u.Cluster(fleet.Hub).Get(ctx, client.ObjectKey{Name: name}, &member)
		return member.Spec.Identity, err
	}
	JustAfterEach(func(ctx context.Context) { u.ShowIfFailed(ctx, name) })
	AfterAll(func(ctx context.Context) {
		Expect(u.Kill(ctx, name)).To(Succeed())
		u.Run(ctx, "uninstall", "agent", "--cluster-kubeconfig", u.Cluster(name).Kubeconfig, "--yes")
	})

	It("is refused a name that another cluster has, which is undisturbed", func(ctx context.Context) {
		before, err := identityOf(ctx, "edge-1")
		Expect(err).NotTo(HaveOccurred())

		Expect(u.Add(ctx, fleet.Member{Name: name, OnHub: true, Token: newToken(ctx, "edge-1")})).To(Succeed())
		Eventually(ctx, u.Logs).WithArguments(name).Should(ContainSubstring(string(messaging.CodeNameTaken)))
		Expect(identityOf(ctx, "edge-1")).To(Equal(before))
		Expect(u.ClusterStatus(ctx, "edge-1")).To(user.HaveCondition(fleetv1.ConditionConnected, metav1.ConditionTrue))
	})

	It("joins, with no restart, once it has a token of its own, and takes its labels from that", func(ctx context.Context) {
		upgradeWith(ctx, newToken(ctx, name, "--label", "env=office"))
		Expect(u.AwaitConnected(ctx, name)).To(Succeed())

		for _, app := range []string{"memo", "rota"} {
			u.Apply(ctx, app, user.Setting(app, "${{ cluster.name }}")+`
  clusters: {matchLabels: {env: office}}`, "--wait")
			Expect(u.Page(ctx, name, app)).To(Equal(name))
		}
	})

	It("is revoked by deleting its Cluster, keeps its workloads, and cannot use its token again", func(ctx context.Context) {
		u.Run(ctx, "delete", "cluster", name, "--yes")

		Eventually(ctx, u.Logs).WithArguments(name).Should(And(
			ContainSubstring(messaging.ErrUnknownKey.Error()), ContainSubstring(string(messaging.CodeTokenUsed))))
		_, err := identityOf(ctx, name)
		Expect(err).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
		Expect(u.Page(ctx, name, "memo")).To(Equal(name))
	})

	It("comes back with a new token, and its Apps carry on as they were", func(ctx context.Context) {
		upgradeWith(ctx, newToken(ctx, name, "--label", "env=office"))
		Eventually(ctx, u.Entries).WithArguments(name).
			Should(And(user.HaveState("memo", fleetv1.StateReady), user.HaveState("rota", fleetv1.StateReady)))
		Expect(u.Releases(ctx, name, "memo")).To(user.BeAtRevision("1"))
	})

	It("holds up neither an App's deletion nor its Cluster's once it is gone for good", func(ctx context.Context) {
		Expect(u.Kill(ctx, name)).To(Succeed())
		u.Remove(ctx, "memo")
		u.Run(ctx, "delete", "cluster", name, "--yes")
		u.Remove(ctx, "rota")

		Expect(u.Run(ctx, "status")).NotTo(Or(ContainSubstring(name), ContainSubstring("memo"), ContainSubstring("rota")))
	})
})
