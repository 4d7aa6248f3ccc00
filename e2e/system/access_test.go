package system

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/user"
)

// No container runs here, so sessions are for the specs on kind.
var _ = Describe("The access example", Ordered, ContinueOnFailure, func() {
	const site = "edge-1"
	var alice, bob user.Person

	create := func(ctx context.Context, cluster, text string) *unstructured.Unstructured {
		GinkgoHelper()
		object := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(text), object)).To(Succeed())
		Expect(u.Cluster(cluster).Create(ctx, object)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(u.Cluster(cluster).Delete(ctx, object)) })
		return object
	}
	template := func(ctx context.Context, kind, namespace, name string) {
		GinkgoHelper()
		create(ctx, fleet.Hub,
			fmt.Sprintf(`{apiVersion: fleet.pennant.dev/v1alpha1, kind: AccessTemplate, metadata: {name: %[3]s, namespace: default},
  spec: {clusters: {names: [%[4]s]}, allowedGroups: [oncall], kubectlAccess: true,
    target: {kind: %[1]s, namespace: %[2]s, name: %[3]s}}}`, kind, namespace, name, site))
	}
	templateStatus := func(ctx context.Context, name string) (fleetv1.AccessTemplateStatus, error) {
		var stored fleetv1.AccessTemplate
		err := u.Cluster(fleet.Hub).Get(ctx, client.ObjectKey{Namespace: "default", Name: name}, &stored)
		return stored.Status, err
	}
	mayExec := func(ctx context.Context, who, pod string) (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: who, ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: "web", Verb: "create", Resource: "pods", Subresource: "exec", Name: pod,
			},
		}}
		err := u.Cluster(site).Create(ctx, review)
		return review.Status.Allowed, err
	}
	podsOf := func(ctx context.Context, labels client.MatchingLabels) (names []string, err error) {
		var pods corev1.PodList
		err = u.Cluster(site).List(ctx, &pods, client.InNamespace("web"), labels)
		for _, pod := range pods.Items {
			if pod.DeletionTimestamp == nil {
				names = append(names, pod.Name)
			}
		}
		return names, err
	}
	refusal := func(ctx context.Context, p user.Person, template string, flags ...string) error {
		_, err := p.Pennant(ctx, append([]string{"access", "request", template, "--cluster", site, "--reason", "INC-42"}, flags...)...)
		return err
	}

	BeforeAll(func(ctx context.Context) {
		applyWeb(ctx, "web", "--selector", "region=eu", "--set", "replicas=2", "--wait")
		DeferCleanup(u.Remove, "web")
		u.Run(ctx, "apply", "-f", filepath.Join(root, "docs", "examples", "access.yaml"))
		DeferCleanup(u.RemoveAccess)
		alice = u.NewPerson(ctx, "alice", "oncall", "pennant-access-requester")
		bob = u.NewPerson(ctx, "bob", "developers", "pennant-access-requester", "pennant-access-approver")
	})

	It("is not Ready where its target is missing, and grants on the other cluster all the same", func(ctx context.Context) {
		Eventually(ctx, templateStatus).WithArguments("web-shell").
			Should(And(user.HaveCondition(fleetv1.ConditionReady, metav1.ConditionFalse),
				HaveField("Summary", HaveValue(Equal(fleetv1.TargetSummary{Selected: 2, Ready: 1, Missing: 1})))))
		Expect(refusal(ctx, alice, "web-shell", "--cluster", "edge-2")).
			To(MatchError(ContainSubstring("Denied (TargetNotFound): Cluster edge-2 has no Deployment web/web")))
		Expect(alice.Pennant(ctx, "access", "request", "web-shell", "--cluster", site, "--reason", "INC-42")).
			To(MatchRegexp(`^pennant exec web-shell-\w+ -n default -- sh\n$`))
	})

	It("binds one person to one pod", func(ctx context.Context) {
		pods, err := podsOf(ctx, client.MatchingLabels{"app.kubernetes.io/instance": "web"})
		Expect(pods, err).To(HaveLen(2))
		carol := u.NewPerson(ctx, "carol", "oncall", "pennant-access-requester")
		request := carol.Ask(ctx, "web-shell", site, "--pod", pods[1])

		alias := fmt.Sprintf("pennant:%s:carol", request.UID)
		Eventually(ctx, mayExec).WithArguments(alias, pods[1]).Should(BeTrue())
		Expect(mayExec(ctx, alias, pods[0])).To(BeFalse())
		Expect(mayExec(ctx, "carol", pods[1])).To(BeFalse(), "the template has no kubectlAccess")
		Expect(mayExec(ctx, "bob", pods[1])).To(BeFalse())
		Expect(alice.Pennant(ctx, "exec", request.Name, "--", "sh")).Error().
			To(MatchError(ContainSubstring("belongs to carol, and you are alice")))
		Expect(alice.Pennant(ctx, "access", "revoke", request.Name)).Error().
			To(MatchError(ContainSubstring(`takes the RBAC verb "revoke"`)))
		Expect(alice.Pennant(ctx, "access", "list")).To(MatchRegexp(`%s +carol +%s +%s +Active`, request.Name, site, pods[1]))

		Expect(carol.Pennant(ctx, "access", "revoke", request.Name)).Error().To(Succeed())
		u.AwaitAccess(ctx, request, fleetv1.AccessRevoked)
		Eventually(ctx, mayExec).WithArguments(alias, pods[1]).Should(BeFalse())
	})

	It("refuses another group, a pod outside the target, and approving oneself", func(ctx context.Context) {
		Expect(refusal(ctx, bob, "web-shell")).To(MatchError(ContainSubstring("Denied (NotAllowed)")))
		create(ctx, site,
			`{apiVersion: v1, kind: Pod, metadata: {name: lookalike, namespace: web, labels: {app.kubernetes.io/instance: web}},
  spec: {containers: [{name: main, image: vault}]}}`)
		Expect(refusal(ctx, alice, "web-shell", "--pod", "lookalike")).To(MatchError(ContainSubstring("Denied (PodNotInTarget)")))

		own := bob.Ask(ctx, "web-clone", site, "--wait=false")
		Expect(bob.Pennant(ctx, "access", "approve", own.Name)).Error().
			To(MatchError(ContainSubstring("nobody may approve their own request")))
		u.AwaitAccess(ctx, own, fleetv1.AccessPending)
	})

	DescribeTable("has its like for a", func(ctx context.Context, apiVersion, kind string) {
		name := strings.ToLower(kind)
		template(ctx, kind, "web", name)
		Eventually(ctx, templateStatus).WithArguments(name).
			Should(HaveField("Unready", ConsistOf(HaveField("Reason", agentv1.ReasonTargetNotFound))))

		if kind == "Rollout" {
			crd := filepath.Join(os.Getenv("PENNANT_TESTDATA"), "crds", "argoproj.io_rollouts.yaml")
			if _, err := os.Stat(crd); err != nil {
				Skip("PENNANT_TESTDATA has no CRD of Argo Rollouts")
			}
			Expect(envtest.InstallCRDs(u.Cluster(site).Config, envtest.CRDInstallOptions{Paths: []string{crd}, MaxTime: time.Minute})).
				Error().To(Succeed())
		}
		const workload = `{apiVersion: %s, kind: %s, metadata: {name: %[3]s, namespace: web}, spec: {selector: {matchLabels: {app: %[3]s}},
  template: {metadata: {labels: {app: %[3]s}}, spec: {containers: [{name: main, image: shop}]}}}}`
		target := create(ctx, site, fmt.Sprintf(workload, apiVersion, kind, name))
		if kind == "Rollout" {
			// This is the part of Argo's controller.
			set := &appsv1.ReplicaSet{}
			Expect(yaml.Unmarshal(fmt.Appendf(nil, workload, "apps/v1", "ReplicaSet", name), set)).To(Succeed())
			set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(target, target.GroupVersionKind())}
			Expect(u.Cluster(site).Create(ctx, set)).To(Succeed())
			DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(u.Cluster(site).Delete(ctx, set)) })
		}
		Eventually(ctx, podsOf).WithArguments(client.MatchingLabels{"app": name}).ShouldNot(BeEmpty())
		Eventually(ctx, templateStatus).WithArguments(name).Should(user.HaveCondition(fleetv1.ConditionReady, metav1.ConditionTrue))

		request := alice.Ask(ctx, name, site)
		Expect(request.Status.Pod).To(HavePrefix(name + "-"))
		Eventually(ctx, mayExec).WithArguments("alice", request.Status.Pod).Should(BeTrue())

		By("ending with its pod, whatever comes in its place")
		Expect(u.Cluster(site).Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "web", Name: request.Status.Pod}})).
			To(Succeed())
		Expect(u.AwaitAccess(ctx, request, fleetv1.AccessRevoked).Status.Conditions).
			To(ConsistOf(HaveField("Reason", agentv1.ReasonPodNotFound)))
		Expect(u.Given(ctx, request)).To(BeEmpty())
	},
		Entry("DaemonSet", "apps/v1", "DaemonSet"),
		Entry("StatefulSet", "apps/v1", "StatefulSet"),
		Entry("Rollout, whose CRD comes later", "argoproj.io/v1alpha1", "Rollout"),
	)

	It("is what explain suggests for a workload that is failing", func(ctx context.Context) {
		u.Apply(ctx, "till", "\n  clusters: {names: ["+site+"]}"+user.Server("till", "till:broken"))
		DeferCleanup(u.Remove, "till")
		Eventually(ctx, u.Pennant).WithArguments("explain", "till").
			Should(And(ContainSubstring("cannot pull image"), Not(ContainSubstring("pennant access"))))

		template(ctx, "Deployment", "till", "till")
		Eventually(ctx, u.Pennant).WithArguments("explain", "till").Should(
			MatchRegexp(`pennant access request till -n default --cluster %s --pod till-[-\w]+ --reason WHY`, site))
	})

	It("ends on time with the link cut and the agent restarted, and completes its record on the return", func(ctx context.Context) {
		revoked, clone := alice.Ask(ctx, "web-shell", site), alice.Ask(ctx, "web-clone", site, "--duration", "15s", "--wait=false")
		Expect(bob.Pennant(ctx, "access", "approve", clone.Name)).Error().To(Succeed())
		clone = u.AwaitAccess(ctx, clone, fleetv1.AccessActive)

		Expect(u.Cut(ctx, site)).To(Succeed())
		DeferCleanup(u.Heal, site)
		Expect(u.Kill(ctx, site)).To(Succeed())
		Expect(u.Given(ctx, clone)).To(ConsistOf("Role", "RoleBinding", "Pod"))
		Expect(u.Start(ctx, site)).To(Succeed())
		Expect(alice.Command(ctx, "access", "revoke", revoked.Name, "--timeout", "1s").CombinedOutput()).
			To(ContainSubstring("Revocation is pending"))

		Eventually(ctx, u.Given).WithPolling(50 * time.Millisecond).WithArguments(clone).Should(BeEmpty())
		Expect(time.Now()).To(BeTemporally("~", clone.Status.ExpiresAt.Add(2*time.Second), 3*time.Second))
		Expect(u.AwaitAccess(ctx, clone, fleetv1.AccessExpired).Status.EndedAt).To(BeNil())
		Expect(u.AccessStatus(ctx, revoked)).To(HaveField("Conditions", ConsistOf(HaveField("Reason", fleetv1.ReasonRevocationPending))))
		Expect(u.Given(ctx, revoked)).To(ConsistOf("Role", "RoleBinding"))

		By("healing the link")
		Expect(u.Heal(ctx, site)).To(Succeed())
		u.AwaitAccess(ctx, revoked, fleetv1.AccessRevoked)
		Expect(u.Given(ctx, revoked)).To(BeEmpty())
		Eventually(ctx, u.AccessStatus).WithArguments(clone).Should(HaveField("EndedAt",
			HaveValue(HaveField("Time", BeTemporally("~", clone.Status.ExpiresAt.Time, 5*time.Second)))))
		Expect(u.AwaitConnected(ctx, site)).To(Succeed())
	})
})
