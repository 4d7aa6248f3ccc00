package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/broker/endpoint"
	"pennant.dev/pennant/hub/internal/cli/check"
)

// checked runs check, and returns its results for the one program that the cluster has.
func checked(flags ...string) []check.Result {
	GinkgoHelper()
	r := pennant(append([]string{"check", "-o", "json"}, flags...)...)
	Eventually(r.done).Should(BeClosed())
	var found check.Report
	Expect(json.Unmarshal(r.stdout.Contents(), &found)).To(Succeed(), r.log)
	Expect(found).To(HaveLen(1))
	Expect(r.code).To(Equal(min(found.Count(check.Failed), 1)))
	for _, result := range found[0].Results {
		Expect(result).To(Or(HaveField("Verdict", BeElementOf(check.OK, check.Skipped)), HaveField("Fix", Not(BeEmpty()))))
	}
	return found[0].Results
}

func haveResult(name string, verdict check.Verdict, message string) OmegaMatcher {
	return ContainElement(And(HaveField("Name", name), HaveField("Verdict", verdict), HaveField("Message", ContainSubstring(message))))
}

// renewLease does a program's part, some time ago.
func renewLease(ctx context.Context, program string, age time.Duration, annotations map[string]string) {
	GinkgoHelper()
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: program, Annotations: annotations},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("pod-1_:8081"), RenewTime: new(metav1.NewMicroTime(time.Now().Add(-age)))},
	}
	Expect(server.Client.Create(ctx, lease)).To(Succeed())
	DeferCleanup(func(ctx context.Context) error { return server.Client.Delete(ctx, lease) })
}

var _ = Describe("check, of a hub,", func() {
	// What answers at the hub's address is no hub.
	var address string
	BeforeEach(func() {
		stranger := httptest.NewUnstartedServer(http.NotFoundHandler())
		stranger.Config.ErrorLog = log.New(GinkgoWriter, "", 0)
		stranger.StartTLS()
		DeferCleanup(stranger.Close)
		address = "wss://" + stranger.Listener.Addr().String()
		uninstallAfterwards()
		pennant("install", "--registry=localhost", "--wait=false", "--address", address).succeeds()
	})

	It("finds each thing that is wrong, and has a fix for it", func(ctx context.Context) {
		var policies admissionv1.ValidatingAdmissionPolicyList
		Expect(server.Client.List(ctx, &policies)).To(Succeed())
		Eventually(checked).Should(And(
			haveResult("Pods", check.Failed, "its pod is starting"),
			haveResult("Leader", check.Failed, "no hub has ever taken the Lease"),
			haveResult("Service", check.Warning, "its load balancer has no address"),
			haveResult("Address", check.Failed, "has not announced"),
			haveResult("CRDs", check.OK, "are served"),
			haveResult("Rights", check.OK, "the hub has its roles"),
			haveResult("Policies", check.OK, fmt.Sprintf("all %d admission policies", len(policies.Items))),
		))

		renewLease(ctx, charts.Hub, 5*time.Hour, nil)
		for _, object := range []client.Object{
			&rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: charts.Hub}},
			&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: "pennant-hub-preview"}},
			&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: charts.Hub}},
		} {
			Expect(server.Client.Delete(ctx, object)).To(Succeed())
		}
		Expect(server.Client.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: endpoint.ConfigMap},
			Data:       map[string]string{"endpoint.json": `{"addresses": ["` + address + `"]}`},
		})).To(Succeed())
		judgeCluster(ctx, "edge-1", false)
		judgeCluster(ctx, "edge-2", false)
		Eventually(checked).Should(And(
			haveResult("Leader", check.Failed, "no hub has been at work for 5h"),
			haveResult("Rights", check.Failed, "the hub may not list secrets in default"),
			haveResult("Policies", check.Failed, "pennant-hub-preview is not in force"),
			haveResult("Service", check.Failed, "there is no Service"),
			haveResult("Address", check.Failed, "certificate signed by unknown authority"),
			haveResult("Clusters", check.Failed, "none of 2 is connected"),
			haveResult("Clusters", check.Warning, "Silent: edge-1, edge-2"),
		))

		By("doing as it says")
		pennant("install", "--wait=false").succeeds()
		Eventually(checked).Should(And(haveResult("Rights", check.OK, ""), haveResult("Policies", check.OK, "")))
	})

	It("skips what the user may not see, and does not call that a failure", func() {
		Expect(checked(asUser("visitor"))).To(And(
			haveResult("Pods", check.Skipped, "cannot get"), haveResult("CRDs", check.OK, ""),
			Not(ContainElement(HaveField("Verdict", check.Failed)))))
	})
})

var _ = Describe("check, of an agent,", func() {
	BeforeEach(func() {
		uninstallAfterwards()
		helm("install", charts.Agent, "../../../charts/"+charts.Agent, "--set", "image.repository=localhost/agent,tokenSecret=mine")
	})
	saying := func(link agentv1.Link) map[string]string {
		encoded, err := json.Marshal(link)
		Expect(err).NotTo(HaveOccurred())
		return map[string]string{agentv1.AnnotationLink: string(encoded)}
	}

	It("says why it cannot connect, and keeps the cause from writing to the terminal", func(ctx context.Context) {
		renewLease(ctx, charts.Agent, -time.Hour,
			saying(agentv1.Link{State: agentv1.LinkNameNotResolved, Cause: "no such host\x1b[2J", Since: metav1.Now()}))
		r := pennant("check")
		r.failsWith("checks failed")
		Expect(string(r.stdout.Contents())).
			To(MatchRegexp(`FAIL +Hub +the hub's name does not resolve .*no such host\\u001b\[2J\n +Do: +Check the name`))
	})

	It("does not take a dead agent's word that it is connected", func(ctx context.Context) {
		renewLease(ctx, charts.Agent, time.Hour, saying(agentv1.Link{State: agentv1.LinkConnected, Cluster: "edge-1", Since: metav1.Now()}))
		Expect(checked()).To(And(haveResult("Leader", check.Failed, ""), haveResult("Hub", check.Warning, "when the agent last ran")))
	})
})
