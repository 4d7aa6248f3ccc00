package cli_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/charts"
)

var _ = Describe("install with replicas=0", func() {
	It("returns only once the hub's pod has stopped", func(ctx context.Context) {
		uninstallAfterwards()
		install("--wait=false").succeeds()
		template := deployment(ctx, charts.Hub).Spec.Template
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "hub-1", Labels: template.Labels}, Spec: template.Spec}
		pod.Spec.NodeName = "node-1" // so that deleting it leaves it terminating
		Expect(server.Client.Create(ctx, pod)).To(Succeed())
		Expect(server.Client.Delete(ctx, pod)).To(Succeed())

		r := start("replicas: 0", "install", "--values", "-")
		Eventually(r.stderr).Should(gbytes.Say("pod hub-1 has not stopped"))
		Expect(r.done).NotTo(BeClosed())

		Expect(server.Client.Delete(ctx, pod, client.GracePeriodSeconds(0))).To(Succeed())
		r.succeeds()
		Expect(r.log()).To(And(ContainSubstring("The hub has stopped"), Not(ContainSubstring("Agents will dial"))))
	})
})
