package rollout

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/cluster"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/user"
)

// staged is the part of a spec that sends a change to the canary before the rest.
func staged(soak, timeout string) string {
	return fmt.Sprintf(`
  rollout:
    timeout: %s
    stages:
      - {name: canary, clusters: {matchLabels: {canary: "true"}}, soak: %s}
      - {name: rest}`, timeout, soak)
}

var _ = Describe("A revision whose pods never start", Ordered, func() {
	const everywhere = `
  clusters: {all: true}`
	var elsewhere func() []cluster.Write

	image := func(ctx context.Context, cluster string) (string, error) {
		var deployment appsv1.Deployment
		if err := u.Cluster(cluster).Get(ctx, client.ObjectKey{Namespace: "till", Name: "till"}, &deployment); err != nil {
			return "", err
		}
		return deployment.Spec.Template.Spec.Containers[0].Image, nil
	}
	// expectRolledBack takes the Helm revision that the canary reaches by going there and back.
	expectRolledBack := func(ctx context.Context, revision string) {
		GinkgoHelper()
		Eventually(ctx, u.AppStatus).WithArguments("till").
			Should(And(inPhase(fleetv1.PhaseRolledBack), HaveField("Conditions", ContainElement(And(
				HaveField("Type", fleetv1.ConditionStalled), HaveField("Status", metav1.ConditionTrue),
				HaveField("Reason", fleetv1.ReasonRolledBack), HaveField("Message", ContainSubstring(canary.Name)))))))
		Eventually(ctx, u.Releases).WithArguments(canary.Name, "till").Should(user.BeAtRevision(revision))
		Expect(image(ctx, canary.Name)).To(Equal("till:1"))
		Expect(elsewhere()).To(BeEmpty())
	}

	BeforeAll(func(ctx context.Context) {
		u.Apply(ctx, "till", everywhere+user.Server("till", "till:1")+staged("0s", "10m"), "--wait")
		DeferCleanup(u.Remove, "till")
		Eventually(ctx, u.AppStatus).WithArguments("till").Should(And(inPhase(fleetv1.PhaseComplete), allReady(3)))
		elsewhere = changesFromNow(second.Name, office.Name)
		Expect(u.Cut(ctx, office.Name)).To(Succeed())
		DeferCleanup(u.Heal, office.Name)
	})

	It("reaches only the canary, and is rolled back with no help", func(ctx context.Context) {
		u.Apply(ctx, "till", everywhere+user.Server("till", "till:broken")+staged("0s", "10m"))
		expectRolledBack(ctx, "3")
	})

	It("is rolled back just the same if the hub is killed in the middle of the stage", func(ctx context.Context) {
		patient := strings.Replace(user.Server("till", "till-2:broken"), "gracePeriod: 1s", "gracePeriod: 10m", 1)
		u.Apply(ctx, "till", everywhere+patient+staged("0s", "10m"))
		Eventually(ctx, image).WithArguments(canary.Name).Should(Equal("till-2:broken"))
		Expect(u.Kill(ctx, fleet.Hub)).To(Succeed())
		Expect(u.AppStatus(ctx, "till")).To(inPhase(fleetv1.PhaseProgressing))

		// A timeout that was short from the start could run out before the hub is killed.
		app := &fleetv1.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "till"}}
		shorten := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"rollout":{"timeout":"5s"}}}`))
		Expect(u.Cluster(fleet.Hub).Patch(ctx, app, shorten)).To(Succeed())
		Expect(u.Start(ctx, fleet.Hub)).To(Succeed())
		expectRolledBack(ctx, "5")
	})

	It("is never seen by a cluster that was dark throughout", func(ctx context.Context) {
		Eventually(ctx, u.ClusterStatus).WithArguments(office.Name).Should(HaveField("LastSeen", Not(BeNil())))
		Expect(u.Heal(ctx, office.Name)).To(Succeed())
		Expect(u.AwaitConnected(ctx, office.Name)).To(Succeed())

		Consistently(ctx, elsewhere).Should(BeEmpty())
		Expect(image(ctx, office.Name)).To(Equal("till:1"))
	})
})

var _ = Describe("A canary that goes silent right after taking a change", func() {
	It("holds the rollout until it returns", func(ctx context.Context) {
		u.Apply(ctx, "sign", onProd+user.Setting("sign", "old")+staged("0s", "10m"), "--wait")
		DeferCleanup(u.Remove, "sign")
		Eventually(ctx, u.AppStatus).WithArguments("sign").Should(inPhase(fleetv1.PhaseComplete))

		u.Apply(ctx, "sign", onProd+user.Setting("sign", "new")+staged("1h", "10m"))
		Eventually(ctx, u.Page).WithArguments(canary.Name, "sign").Should(Equal("new"))
		Expect(u.Cut(ctx, canary.Name)).To(Succeed())
		DeferCleanup(u.Heal, canary.Name)
		blocked := And(inPhase(fleetv1.PhaseBlocked), HaveField("Rollout.Blockers", ConsistOf(canary.Name)))
		Eventually(ctx, u.AppStatus).WithArguments("sign").Should(blocked)
		Expect(u.Run(ctx, "rollout", "status", "sign")).To(ContainSubstring(canary.Name))

		By("taking the soak away, so that only the silence holds it")
		u.Apply(ctx, "sign", onProd+user.Setting("sign", "new")+staged("0s", "10m"))
		Consistently(ctx, u.Page).WithArguments(second.Name, "sign").Should(Equal("old"))
		Eventually(ctx, u.AppStatus).WithArguments("sign").Should(blocked)

		Expect(u.Heal(ctx, canary.Name)).To(Succeed())
		Eventually(ctx, u.AppStatus).WithArguments("sign").Should(And(inPhase(fleetv1.PhaseComplete), allReady(2)))
		Expect(u.Page(ctx, second.Name, "sign")).To(Equal("new"))
	})
})
