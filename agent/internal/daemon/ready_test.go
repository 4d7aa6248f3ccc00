package daemon_test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"pennant.dev/pennant/agent/internal/agenttest/scripted"
)

var _ = Describe("An agent that is to replace another", func() {
	It("is Ready only once it has reached the hub, even if it holds the Lease", func() {
		namespace := cluster.NewNamespace(ctx)
		var deployment appsv1.Deployment
		Expect(yaml.Unmarshal([]byte(`{metadata: {name: pennant-agent, namespace: `+namespace+`},
  spec: {selector: {matchLabels: {app: agent}},
  template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: agent, image: agent}]}}}}`), &deployment)).To(Succeed())
		Expect(cluster.Create(ctx, &deployment)).To(Succeed())
		deployment.Status = appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: 2, UpdatedReplicas: 1}
		Expect(cluster.Status().Update(ctx, &deployment)).To(Succeed())

		p := startProcess(namespace, "new")
		Eventually(p.leading).Should(BeTrue())
		Expect(p.probe("/readyz")).
			To(And(HaveHTTPStatus(http.StatusServiceUnavailable), HaveHTTPBody(ContainSubstring("has not reached the hub"))))

		setToken(namespace, scripted.Start().Token().Encode())
		Eventually(p.probe).WithArguments("/readyz").Should(HaveHTTPStatus(http.StatusOK))
	})
})
