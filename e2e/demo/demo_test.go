package demo_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/e2e/checkout"
	"pennant.dev/pennant/e2e/cluster"
	"pennant.dev/pennant/e2e/process"
)

func TestDemo(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Demo")
}

var _ = Describe("pennant-demo", Ordered, func() {
	var root string

	demo := func(ctx context.Context, args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, filepath.Join(root, "bin", "pennant-demo"), args...)
		cmd.Env = append(os.Environ(), "PROVIDER=local")
		return process.Output(cmd)
	}
	connect := func(name string) *cluster.Cluster {
		GinkgoHelper()
		connected, err := cluster.Connect(name, filepath.Join(root, ".demo", name+".kubeconfig"))
		Expect(err).NotTo(HaveOccurred())
		return connected
	}

	BeforeAll(func(ctx context.Context) {
		root = spareCheckout()
		DeferCleanup(demo, "down")
		Expect(demo(ctx, "up")).Error().To(Succeed())
	})

	// What is still pending shows whether Pennant or a simulated cluster has stalled.
	JustAfterEach(func(ctx context.Context) {
		if !CurrentSpecReport().Failed() {
			return
		}
		for _, name := range []string{"edge-1", "edge-2", "edge-3"} {
			edge, pods, claims := connect(name), &corev1.PodList{}, &corev1.PersistentVolumeClaimList{}
			Expect(errors.Join(edge.List(ctx, pods), edge.List(ctx, claims))).To(Succeed())
			for _, pod := range pods.Items {
				GinkgoWriter.Printf("%s: pod %s is %s on node %q\n", name, pod.Name, pod.Status.Phase, pod.Spec.NodeName)
			}
			for _, claim := range claims.Items {
				GinkgoWriter.Printf("%s: claim %s is %s\n", name, claim.Name, claim.Status.Phase)
			}
		}
	})

	DescribeTable("refuses, and says what to do",
		func(ctx context.Context, args []string, advice string) {
			Expect(demo(ctx, args...)).Error().To(MatchError(ContainSubstring(advice)))
		},
		Entry("a second fleet", []string{"up"}, "run 'make demo-down' first"),
		Entry("a name that is not in the fleet", []string{"kill", "edge-4"}, "use one of edge-1, edge-2, edge-3, hub"),
		Entry("cutting the hub", []string{"cut", "hub"}, "name a member"),
		Entry("simulating no clusters", []string{"simulate", "--clusters", "0"}, "--clusters must be at least 1"),
		Entry("more clusters than it has sockets for", []string{"simulate", "--clusters", "2000000000"}, "simulate fewer"),
	)

	It("behaves as the tutorial says", func(ctx context.Context) { followTutorial(ctx, root) })

	It("shows a cluster that is cut off as Unknown, and ends with that cluster caught up", func(ctx context.Context) {
		Expect(demo(ctx, "tour")).To(And(MatchRegexp(`edge-3 +Unknown`), ContainSubstring("Pods are simulated")))

		var site corev1.ConfigMap
		Expect(connect("edge-3").Get(ctx, client.ObjectKey{Namespace: "web", Name: "web"}, &site)).To(Succeed())
		Expect(site.Data).To(HaveKeyWithValue("index.html", "Hello from edge-3"))
	})

	It("leaves nothing behind when it is taken down", func(ctx context.Context) {
		hub := connect("hub")
		Expect(demo(ctx, "down")).Error().To(Succeed())

		Expect(filepath.Join(root, ".demo")).NotTo(BeADirectory())
		Expect(hub.List(ctx, &corev1.NamespaceList{})).NotTo(Succeed())
		Expect(demo(ctx, "heal", "edge-1")).Error().To(MatchError(ContainSubstring("the demo is not running")))
	})
})

// spareCheckout mirrors what the demo needs of the repository, so that a demo running there is left alone.
func spareCheckout() string {
	GinkgoHelper()
	original, err := checkout.Root()
	Expect(err).NotTo(HaveOccurred())
	spare := GinkgoT().TempDir()
	Expect(os.Mkdir(filepath.Join(spare, "bin"), 0o700)).To(Succeed())
	for _, path := range []string{".tools", "docs", "bin/pennant", "bin/pennant-hub", "bin/pennant-agent"} {
		Expect(os.Symlink(filepath.Join(original, path), filepath.Join(spare, path))).To(Succeed())
	}
	// The demo finds its checkout from where it really is, so a link would not do.
	program, err := checkout.Binary("pennant-demo")
	Expect(err).NotTo(HaveOccurred())
	Expect(process.Output(exec.Command("cp", program, filepath.Join(spare, "bin")))).Error().To(Succeed())
	return spare
}
