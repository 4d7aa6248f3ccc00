package chart_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("Pod Security under a grant", func() {
	withAgent()

	const (
		enforce    = "pod-security.kubernetes.io/enforce"
		privileged = `{apiVersion: v1, kind: Pod, metadata: {name: strong},
  spec: {containers: [{name: main, image: app, securityContext: {privileged: true}}]}}`
		hostPath = `{apiVersion: v1, kind: Pod, metadata: {name: strong},
  spec: {containers: [{name: main, image: app}], volumes: [{name: node, hostPath: {path: /}}]}}`
	)
	page := func(text string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {name: page}, data: {text: ` + text + `}}`
	}
	// The account may do anything, so every refusal here is the agent's or Pod Security's.
	BeforeEach(func() {
		Expect(cluster.Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: agent.namespace}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "teams", Name: agent.namespace}},
		})).To(Succeed())
	})
	granted := func(level agentv1.PodSecurityLevel) option {
		return func(spec *agentv1.ChartSpec) {
			spec.Grant = &agentv1.Grant{
				TargetNamespaces: []string{agent.namespace + "-*"}, PodSecurity: level,
				ServiceAccount: agentv1.ServiceAccountReference{Namespace: "teams", Name: agent.namespace},
			}
		}
	}
	labelsOf := func(name string) map[string]string {
		GinkgoHelper()
		var namespace corev1.Namespace
		Expect(cluster.Get(ctx, client.ObjectKey{Name: name}, &namespace)).To(Succeed())
		return namespace.Labels
	}
	level := func() string { return labelsOf(target)[enforce] }
	makeNamespace := func(name string, labels map[string]string) {
		GinkgoHelper()
		Expect(cluster.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})).To(Succeed())
	}
	relabel := func(name, level string) {
		GinkgoHelper()
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, enforce, level))
		Expect(cluster.Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, patch)).To(Succeed())
	}
	get := func(namespace, name string, object client.Object) error {
		return cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)
	}
	beAbsent := MatchError(apierrors.IsNotFound, "IsNotFound")
	// outcome waits for the first verdict, so that content which is wrongly installed fails a spec at once.
	outcome := func(a *app) metav1.Condition {
		GinkgoHelper()
		Eventually(a.installed).Should(HaveField("Status", BeElementOf(metav1.ConditionTrue, metav1.ConditionFalse)))
		return a.installed()
	}
	beForbidden := func(words ...string) OmegaMatcher {
		return say(metav1.ConditionFalse, agentv1.ReasonForbidden, words...)
	}

	DescribeTable("refuses a pod with", func(pod, words string) {
		Expect(outcome(create("web", granted(""), manifests(pod)))).To(HaveField("Message", ContainSubstring(words)))
		Expect(get(target, "strong", &corev1.Pod{})).To(beAbsent)
	},
		Entry("privileges", privileged, `violates PodSecurity "baseline:latest": privileged`),
		Entry("a hostPath", hostPath, `violates PodSecurity "baseline:latest": hostPath`),
	)

	It("follows the grant's level, up and down, and evicts no pod", func() {
		web := create("web", granted(agentv1.PodSecurityPrivileged), manifests(privileged)).expectInstalled()
		Expect(level()).To(Equal("privileged"))
		web.change(granted(agentv1.PodSecurityRestricted)).expectInstalled()
		Expect(level()).To(Equal("restricted"))
		web.change(granted("")).expectInstalled()
		Expect(level()).To(Equal("baseline"))
		Expect(get(target, "strong", &corev1.Pod{})).To(Succeed())
	})

	It("labels no namespace for an App without a grant, nor one that such an App uses", func() {
		create("admin", manifests(page("one"))).expectInstalled()
		Expect(outcome(create("web", granted(""), manifests(privileged)))).To(beForbidden("App default/admin"))
		Expect(labelsOf(target)).NotTo(HaveKey(enforce))
	})

	DescribeTable("refuses someone else's namespace, until it is labelled, if it has", func(labels map[string]string) {
		makeNamespace(target, labels)
		web := create("web", granted(""), manifests(page("one")))
		Expect(outcome(web)).To(beForbidden(target, enforce+"=baseline", "podSecurity"))
		Expect(get(target, "page", &corev1.ConfigMap{})).To(beAbsent)

		relabel(target, "restricted")
		web.change().expectInstalled()
		Expect(level()).To(Equal("restricted"))
	},
		Entry("no level", nil),
		Entry("a lower level", map[string]string{enforce: "privileged"}),
	)

	DescribeTable("refuses an object in a second granted namespace that enforces less, as", func(annotations string) {
		other := agent.namespace + "-other"
		makeNamespace(other, nil)
		web := create("web", granted(""), chartOf(files{"templates/it.yaml": `{apiVersion: v1, kind: ConfigMap,
  metadata: {name: page, namespace: ` + other + `, annotations: ` + annotations + `}}`}))
		Expect(outcome(web)).To(beForbidden(other, enforce+"=baseline"))
		Expect(get(other, "page", &corev1.ConfigMap{})).To(beAbsent)

		relabel(other, "baseline")
		web.change().expectInstalled()
	},
		Entry("part of the release", "{}"),
		Entry("a hook", "{helm.sh/hook: pre-install}"),
	)

	DescribeTable("keeps the team from", func(suffix, metadata string) {
		web := create("web", granted(""), manifests(page("one"))).expectInstalled()
		web.change(manifests(page("one"), `{apiVersion: v1, kind: Namespace, metadata: {name: `+target+suffix+`, `+metadata+`}}`))
		Expect(outcome(web)).To(beForbidden("Pod Security"))
		Expect(labelsOf(target)).To(And(HaveKeyWithValue(enforce, "baseline"), Not(HaveKey(enforce+"-version"))))
		Expect(get("", target+"-new", &corev1.Namespace{})).To(beAbsent)
	},
		Entry("lowering its namespace's level", "", "labels: {"+enforce+": privileged}"),
		Entry("choosing an older version of the level", "", "labels: {"+enforce+"-version: v1.0}"),
		Entry("altering the agent's record of the level", "", "annotations: {agent.pennant.dev/pod-security: restricted}"),
		Entry("creating a namespace without the level", "-new", "labels: {team: pos}"),
	)

	It("lets the team give its namespace other labels, and a stricter level", func() {
		create("web", granted(""), manifests(
			`{apiVersion: v1, kind: Namespace, metadata: {name: `+target+`, labels: {team: pos, `+enforce+`: restricted}}}`,
		)).expectInstalled().change().expectInstalled()
		Expect(labelsOf(target)).To(And(HaveKeyWithValue("team", "pos"), HaveKeyWithValue(enforce, "restricted")))
	})

	Context("of an App that was installed before its namespace had a level", func() {
		// Without a grant the agent creates a namespace just as 0.1.0 did with one.
		installUnlabelled := func(documents ...string) *app {
			GinkgoHelper()
			return create("web", manifests(documents...)).expectInstalled().change(granted("")).expectInstalled()
		}

		It("leaves the namespace alone and repairs drift, and labels it at the App's next change", func() {
			web := installUnlabelled(page("one"))
			Expect(cluster.Delete(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: target, Name: "page"}})).To(Succeed())
			Eventually(get).WithArguments(target, "page", &corev1.ConfigMap{}).Should(Succeed())
			Expect(labelsOf(target)).NotTo(HaveKey(enforce))

			web.change(manifests(page("two"))).expectInstalled()
			Expect(level()).To(Equal("baseline"))
		})

		It("holds the change if a running pod could not be replaced, until the grant names a level", func() {
			web := installUnlabelled(privileged, page("one"))
			Expect(outcome(web.change(manifests(privileged, page("two"))))).To(beForbidden("strong", "podSecurity"))
			Expect(labelsOf(target)).NotTo(HaveKey(enforce))

			web.change(granted(agentv1.PodSecurityBaseline)).expectInstalled()
			Expect(level()).To(Equal("baseline"))
			Expect(get(target, "strong", &corev1.Pod{})).To(Succeed())
		})

		It("can still remove it from a namespace that someone else made", func() {
			makeNamespace(target, nil)
			web := installUnlabelled(page("one"))
			Expect(outcome(web.change(manifests(page("two"))))).To(beForbidden(enforce + "=baseline"))
			web.change(removal(false)).expectGone()
			Expect(get(target, "page", &corev1.ConfigMap{})).To(beAbsent)
		})
	})
})
