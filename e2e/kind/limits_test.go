//go:build kind

package kind

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/user"
)

var _ = Describe("Under the memory limit of the agent's chart, an endless template and a huge one", Ordered, func() {
	const (
		edge   = "edge-1"
		onEdge = "\n  clusters: {names: [" + edge + "]}"
		// timeout is the endless App's. It is several times what the huge template takes to fail.
		timeout = 30 * time.Second
	)
	var agentPods map[string]podLife

	apply := func(ctx context.Context, app string, chart fleetv1.Digest, timeout time.Duration, flags ...string) {
		GinkgoHelper()
		f.Apply(ctx, app, fmt.Sprintf("%s\n  chart: {digest: %s, timeout: %s}", onEdge, chart, timeout), flags...)
	}
	expectRepair := func(ctx context.Context) {
		GinkgoHelper()
		page := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "bystander", Name: "bystander"}}
		byHand := client.RawPatch(types.MergePatchType, []byte(`{"data": {"index.html": "by hand"}}`))
		Expect(f.Cluster(edge).Patch(ctx, page, byHand)).To(Succeed())
		Eventually(ctx, f.Page).WithArguments(edge, "bystander").Should(Equal("as applied"))
	}
	haveExceeded := func(app, words string) OmegaMatcher {
		return HaveKeyWithValue(app, And(HaveField("Installed", metav1.ConditionFalse),
			HaveField("Reason", agentv1.ReasonLimitExceeded), HaveField("Message", ContainSubstring(words))))
	}

	BeforeAll(func(ctx context.Context) {
		var agents corev1.PodList
		Expect(f.Cluster(edge).List(ctx, &agents, client.InNamespace(fleet.Namespace))).To(Succeed())
		Expect(agents.Items).To(HaveLen(1))
		Expect(agents.Items[0].Spec.Containers[0].Resources.Limits).To(HaveKey(corev1.ResourceMemory))
		var err error
		agentPods, err = pods(ctx, edge, fleet.Namespace)
		Expect(err).NotTo(HaveOccurred())

		f.Apply(ctx, "bystander", onEdge+user.Setting("bystander", "as applied"), "--wait")
		DeferCleanup(func(ctx context.Context) { f.Run(ctx, "delete", "bystander", "endless", "huge", "--yes", "--wait") })
	})
	AfterEach(func(ctx context.Context) {
		Expect(pods(ctx, edge, fleet.Namespace)).To(Equal(agentPods), "the agent should not have restarted")
	})

	It("each fail their own App, while another App's drift is repaired", func(ctx context.Context) {
		endless, huge := f.Upload(ctx, "testdata/endless"), f.Upload(ctx, "testdata/huge")
		apply(ctx, "endless", endless, timeout)
		apply(ctx, "huge", huge, 5*time.Minute)
		expectRepair(ctx)
		Eventually(ctx, f.Entries).WithArguments(edge).Should(haveExceeded("huge", "MiB of memory"))

		By("repairing drift while the endless template, which started first, is still running")
		expectRepair(ctx)
		Expect(f.Entries(ctx, edge)).To(HaveKeyWithValue("endless", HaveField("Installed", Not(Equal(metav1.ConditionFalse)))))

		Eventually(ctx, f.Entries).WithArguments(edge).Should(And(
			haveExceeded("endless", "within "+timeout.String()), user.HaveState("bystander", fleetv1.StateReady)))
	})

	It("install once they are corrected", func(ctx context.Context) {
		for _, app := range []string{"endless", "huge"} {
			apply(ctx, app, f.Upload(ctx, webChart), timeout, "--wait")
			Eventually(ctx, greeting).WithArguments(edge, app).Should(Equal("Hello"))
		}
	})
})
