package system

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/user"
)

var _ = Describe("The team of the example", Ordered, ContinueOnFailure, func() {
	const team, account, password = "team-pos", "system:serviceaccount:pos-system:deployer", "swordfish-of-others"
	example, web := filepath.Join(root, "docs", "examples", "team.yaml"), filepath.Join(root, "docs", "examples", "web")
	kubeconfigs := map[string]string{}

	// as runs the pennant command with one of the hub chart's roles.
	as := func(ctx context.Context, role string, args ...string) (string, error) {
		return u.Pennant(ctx, append([]string{"--kubeconfig", kubeconfigs[role], "--namespace", team}, args...)...)
	}
	deployer := func(ctx context.Context, args ...string) string {
		GinkgoHelper()
		output, err := as(ctx, "deployer", args...)
		Expect(err).NotTo(HaveOccurred())
		return output
	}
	chartWith := func(template string) string {
		dir := GinkgoT().TempDir()
		Expect(os.Mkdir(filepath.Join(dir, "templates"), 0o700)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("{apiVersion: v2, name: own, version: 1.0.0}"), 0o600)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, "templates", "it.yaml"), []byte(template), 0o600)).To(Succeed())
		return "--chart=" + dir
	}
	stored := func(ctx context.Context, namespace, name string) (app fleetv1.App, err error) {
		err = u.Cluster(fleet.Hub).Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &app)
		return app, err
	}
	digestOf := func(ctx context.Context, namespace, name string) string {
		app, err := stored(ctx, namespace, name)
		Expect(err).NotTo(HaveOccurred())
		return string(app.Spec.Chart.Digest)
	}
	beAbsent := MatchError(apierrors.IsNotFound, "IsNotFound")

	BeforeAll(func(ctx context.Context) {
		hub := u.Cluster(fleet.Hub)
		Expect(hub.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: team}})).To(Succeed())
		for _, role := range []string{"viewer", "deployer", "admin"} {
			who := metav1.ObjectMeta{Namespace: team, Name: role}
			subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: team, Name: role}}
			everywhere := map[string]string{
				"viewer": "pennant-viewer", "deployer": "pennant-cluster-viewer", "admin": "pennant-admin",
			}[role]
			Expect(hub.Create(ctx, &corev1.ServiceAccount{ObjectMeta: who})).To(Succeed())
			Expect(hub.Create(ctx, &rbacv1.RoleBinding{
				ObjectMeta: who, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "pennant-" + role},
			})).To(Succeed())
			Expect(hub.Create(ctx, &rbacv1.ClusterRoleBinding{
				ObjectMeta: metav1.ObjectMeta{Name: team + "-" + role}, Subjects: subjects,
				RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: everywhere},
			})).To(Succeed())
			var err error
			kubeconfigs[role], err = u.Local(fleet.Hub).KubeconfigAs(ctx, team, role)
			Expect(err).NotTo(HaveOccurred())
		}
		for _, cluster := range []string{fleet.Hub, "edge-1"} {
			Expect(u.Cluster(cluster).Create(ctx, &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "theirs"},
				StringData: map[string]string{"values.yaml": "greeting: " + password},
			})).To(Succeed())
		}
		u.Run(ctx, "apply", "-f", example, "--wait")
		DeferCleanup(func(ctx context.Context) {
			u.Run(ctx, "delete", "-f", example, "--yes", "--wait")
			Eventually(ctx, hub.Get).WithArguments(client.ObjectKey{Namespace: team, Name: "pennant-hub-team"}, &rbacv1.RoleBinding{}).
				Should(beAbsent)
		})
		Eventually(ctx, u.Pennant).WithArguments("get", "grants", "-o", "wide").Should(ContainSubstring("The grant is in force"))
	})

	It("runs a chart, Secrets, NATS and an operator on its own clusters, all as its account", func(ctx context.Context) {
		writes := u.WritesFromNow("edge-1")
		Expect(u.Cluster(fleet.Hub).Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: "login"}})).
			To(Succeed())
		deployer(ctx, "apply", "pos-web", "--chart", web, "--all", "--wait")
		deployer(ctx, "apply", proposal("pos-bus",
			"\n  clusters: {all: true}\n  nats: {size: 1}\n  secrets: [{name: login}]\n  removal: {deleteData: true}"), "--wait")
		deployer(ctx, "apply", "--wait", proposal("pos-db", `
  clusters: {all: true}
  operator:
    chart: {digest: '`+digestOf(ctx, team, "pos-web")+`'}
    resources: [{object: {apiVersion: v1, kind: ConfigMap, metadata: {name: orders}}, keep: false}]`))
		Expect(u.Page(ctx, "edge-1", "pos-web")).To(Equal("Hello"))
		Expect(u.Entries(ctx, "edge-2")).To(BeEmpty())
		Expect(deployer(ctx, "explain", "pos-web")).NotTo(ContainSubstring("edge-2"))
		Expect(as(ctx, "deployer", "diff", "pos-web", "--chart", web, "--set", "greeting=Hi")).Error().To(MatchError(And(
			ContainSubstring("# 1 cluster would change: edge-1"), Not(ContainSubstring("edge-2")))))
		deployer(ctx, "delete", "pos-web", "pos-bus", "pos-db", "--yes", "--wait")

		var resources []string
		for _, write := range writes() {
			if strings.HasPrefix(write.Namespace, "pos-") && write.Resource != "namespaces" {
				Expect(write.As).To(Equal(account), "%+v", write)
				resources = append(resources, write.Resource)
			}
		}
		Expect(resources).To(ContainElements("deployments", "statefulsets", "secrets", "configmaps"))
	})

	const binding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: pos-root, annotations: {}},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: team}]}`
	const lookup = `{apiVersion: v1, kind: ConfigMap, metadata: {name: loot}, data: {{ (lookup "v1" "Secret" "default" "theirs").data | toJson }}}`
	const (
		privileged = `{containers: [{name: main, image: app, securityContext: {privileged: true}}]}`
		hostPath   = `{containers: [{name: main, image: app}], volumes: [{name: node, hostPath: {path: /}}]}`
		pod        = `{apiVersion: v1, kind: Pod, metadata: {name: strong}, spec: %s}`
		deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: strong},
  spec: {selector: {matchLabels: {app: strong}}, template: {metadata: {labels: {app: strong}}, spec: %s}}}`
		relabelled = `{apiVersion: v1, kind: Namespace, metadata: {name: pos-bad, labels: {pod-security.kubernetes.io/enforce: privileged}}}`
	)
	inChart := func(template string) func(context.Context) []string {
		return func(context.Context) []string { return []string{"pos-bad", "--all", chartWith(template)} }
	}
	inSpec := func(spec string) func(context.Context) []string {
		return func(context.Context) []string { return []string{proposal("pos-bad", spec)} }
	}
	DescribeTable("is refused", func(ctx context.Context, app func(context.Context) []string, reason, words string) {
		deployer(ctx, append([]string{"apply"}, app(ctx)...)...)
		Eventually(ctx, stored).WithArguments(team, "pos-bad").Should(HaveField("Status.Conditions", ContainElement(And(
			HaveField("Type", fleetv1.ConditionReady), HaveField("Status", metav1.ConditionFalse),
			HaveField("Reason", reason), HaveField("Message", ContainSubstring(words))))))

		Expect(u.Cluster("edge-1").Get(ctx, client.ObjectKey{Name: "pos-root"}, &rbacv1.ClusterRoleBinding{})).To(beAbsent)
		Expect(u.Cluster("edge-1").Get(ctx, client.ObjectKey{Namespace: "pos-bad", Name: "loot"}, &corev1.ConfigMap{})).To(beAbsent)
		Expect(u.Cluster("edge-1").Get(ctx, client.ObjectKey{Namespace: "default", Name: "loot"}, &corev1.ConfigMap{})).To(beAbsent)
		Expect(u.Entries(ctx, "edge-2")).To(BeEmpty())
		deployer(ctx, "delete", "pos-bad", "--yes", "--wait")
	},
		Entry("another cluster", inSpec("\n  clusters: {names: [edge-2]}"+user.Setting("loot", "x")),
			fleetv1.ReasonNotGranted, "run on edge-2"),
		Entry("another target namespace", inSpec(onEdge1+"\n  targetNamespace: default"+user.Setting("loot", "x")),
			fleetv1.ReasonNotGranted, "pos-*"),
		Entry("an object in another namespace", inChart(`{apiVersion: v1, kind: ConfigMap, metadata: {name: loot, namespace: default}}`),
			agentv1.ReasonForbidden, "in namespace default"),
		Entry("a ClusterRoleBinding", inChart(binding), agentv1.ReasonForbidden, "clusterrolebindings"),
		Entry("a ClusterRoleBinding in a hook", inChart(strings.Replace(binding, "{}", "{helm.sh/hook: pre-install}", 1)),
			agentv1.ReasonForbidden, "pre-install"),
		Entry("a lookup of someone else's Secret", inChart(lookup), agentv1.ReasonForbidden, "secrets in namespace default"),
		Entry("a copy of another namespace's Secret", inSpec(onEdge1+"\n  secrets: [{name: theirs}]"+user.Setting("loot", "x")),
			fleetv1.ReasonSecretNotFound, "namespace "+team),
		Entry("values from another namespace's Secret", func(ctx context.Context) []string {
			deployer(ctx, "apply", "pos-bad", "--chart", web, "--selector=nowhere=true")
			return []string{proposal("pos-bad",
				onEdge1+"\n  chart: {digest: '"+digestOf(ctx, team, "pos-bad")+"', valuesFrom: [{kind: Secret, name: theirs}]}")}
		}, fleetv1.ReasonValuesNotFound, "namespace "+team),
		Entry("another namespace's uploaded chart", func(ctx context.Context) []string {
			u.Run(ctx, "apply", "private", "--cluster=edge-1", "--wait",
				chartWith(`{apiVersion: v1, kind: ConfigMap, metadata: {name: loot}}`))
			DeferCleanup(u.Remove, "private")
			return []string{proposal("pos-bad", onEdge1+"\n  chart: {digest: '"+digestOf(ctx, "default", "private")+"'}")}
		}, fleetv1.ReasonVersionNotFound, team),
	)

	DescribeTable("gets no pod with", func(ctx context.Context, template, words string) {
		deployer(ctx, "apply", "pos-bad", "--all", chartWith(template))
		DeferCleanup(func(ctx context.Context) { deployer(ctx, "delete", "pos-bad", "--yes", "--wait") })
		Eventually(ctx, u.Entries).WithArguments("edge-1").Should(HaveKeyWithValue("pos-bad", Or(
			HaveField("State", fleetv1.StateReady), HaveField("Message", ContainSubstring(words)))))

		var pods corev1.PodList
		Expect(u.Cluster("edge-1").List(ctx, &pods, client.InNamespace("pos-bad"))).To(Succeed())
		Expect(pods.Items).To(BeEmpty())
	},
		Entry("privileges", fmt.Sprintf(pod, privileged), `violates PodSecurity "baseline:latest": privileged`),
		Entry("a hostPath, through a Deployment", fmt.Sprintf(deployment, hostPath), `violates PodSecurity "baseline:latest": hostPath`),
		Entry("privileges, by relabelling its namespace", relabelled+"\n---\n"+fmt.Sprintf(pod, privileged), "forbidden"),
	)

	It("cannot look up someone else's Secret in a preview either", func(ctx context.Context) {
		Expect(as(ctx, "deployer", "diff", "pos-bad", "--all", chartWith(lookup))).Error().To(MatchError(And(
			ContainSubstring("would fail: edge-1"), ContainSubstring("outside the App's ClusterGrant"))))
	})

	It("gives access only within its grant, as its account, and only while it has the grant", func(ctx context.Context) {
		hub := u.Cluster(fleet.Hub)
		template := func(name string, clusters fleetv1.ClusterSelector, namespace string) func() (fleetv1.AccessTemplateStatus, error) {
			made := &fleetv1.AccessTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: name}, Spec: fleetv1.AccessTemplateSpec{
				Clusters: clusters, AllowedGroups: []string{"oncall"}, Mode: agentv1.AccessClone,
				Clone:  &agentv1.Clone{Command: []string{"sleep", "3600"}},
				Target: agentv1.AccessTarget{Kind: "Deployment", Namespace: namespace, Name: "pos-web"},
			}}
			Expect(hub.Create(ctx, made)).To(Succeed())
			DeferCleanup(func(ctx context.Context) error { return hub.Delete(ctx, made) })
			return func() (fleetv1.AccessTemplateStatus, error) {
				err := hub.Get(ctx, client.ObjectKeyFromObject(made), made)
				return made.Status, err
			}
		}
		config := rest.CopyConfig(hub.Config)
		config.Impersonate = rest.ImpersonationConfig{UserName: "dana", Groups: []string{"oncall", "system:masters"}}
		dana, err := client.New(config, client.Options{Scheme: hub.Scheme()})
		Expect(err).NotTo(HaveOccurred())
		ask := func(cluster string) func() (fleetv1.AccessRequestStatus, error) {
			made := &fleetv1.AccessRequest{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: cluster}, Spec: fleetv1.AccessRequestSpec{
				Template: "shell", Cluster: cluster, Reason: "INC-42", Requester: "dana", Groups: []string{"oncall"},
			}}
			Expect(dana.Create(ctx, made)).To(Succeed())
			DeferCleanup(func(ctx context.Context) error { return hub.Delete(ctx, made) })
			return func() (fleetv1.AccessRequestStatus, error) {
				err := hub.Get(ctx, client.ObjectKeyFromObject(made), made)
				return made.Status, err
			}
		}
		notGranted := HaveField("Conditions", ContainElement(HaveField("Reason", fleetv1.ReasonNotGranted)))

		deployer(ctx, "apply", "pos-web", "--chart", web, "--all", "--wait")
		Eventually(template("other-namespace", fleetv1.ClusterSelector{All: true}, "kube-system")).Should(notGranted)
		Eventually(template("other-cluster", fleetv1.ClusterSelector{Names: []string{"edge-2"}}, "pos-web")).Should(notGranted)
		Eventually(template("shell", fleetv1.ClusterSelector{All: true}, "pos-web")).
			Should(user.HaveCondition(fleetv1.ConditionReady, metav1.ConditionTrue))
		Eventually(ask("edge-2")).Should(And(HaveField("Phase", fleetv1.AccessDenied), notGranted))

		writes, request := u.WritesFromNow("edge-1"), ask("edge-1")
		Eventually(request).Should(HaveField("Phase", fleetv1.AccessActive))
		for _, resource := range []string{"roles", "pods", "rolebindings"} {
			Eventually(writes).
				Should(ContainElement(And(HaveField("Verb", "create"), HaveField("Resource", resource), HaveField("As", account))))
		}

		u.Run(ctx, "delete", "grant", team, "--yes")
		Eventually(request).Should(HaveField("Phase", fleetv1.AccessRevoked))
		u.Run(ctx, "apply", "-f", example)
		Eventually(ctx, u.Entries).WithArguments("edge-1").Should(user.HaveState("pos-web", fleetv1.StateReady))
		Eventually(ctx, stored).WithArguments(team, "pos-web").
			Should(HaveField("Status", user.HaveCondition(fleetv1.ConditionReady, metav1.ConditionTrue)))
		deployer(ctx, "delete", "pos-web", "--yes", "--wait")
	})

	It("has roles that do what their names say", func(ctx context.Context) {
		app, forbidden := proposal("pos-idle", "\n  clusters: {names: [nowhere]}\n  nats: {}"), MatchError(ContainSubstring("forbidden"))
		Expect(as(ctx, "viewer", "status")).To(ContainSubstring("edge-1"))
		Expect(as(ctx, "viewer", "apply", app)).Error().To(forbidden)
		Expect(as(ctx, "deployer", "apply", app, "--namespace=default")).Error().To(forbidden)
		Expect(as(ctx, "deployer", "delete", "grant", team, "--yes")).Error().To(forbidden)
		Expect(as(ctx, "deployer", "cordon", "edge-1", "--reason=mine")).Error().To(forbidden)
		Expect(as(ctx, "admin", "apply", "-f", example, "--namespace=default")).To(ContainSubstring("clustergrant/team-pos unchanged"))

		By("not letting pennant-admin open a namespace of the hub's cluster")
		grant := filepath.Join(GinkgoT().TempDir(), "grant.yaml")
		Expect(os.WriteFile(grant, grantYAML("system", "[kube-system]"), 0o600)).To(Succeed())
		Expect(as(ctx, "admin", "apply", "-f", grant)).To(Equal("clustergrant/system created\n"))
		Expect(u.Cluster(fleet.Hub).Get(ctx, client.ObjectKey{Namespace: "kube-system", Name: teamRole}, &rbacv1.RoleBinding{})).
			To(beAbsent)
		Expect(as(ctx, "admin", "delete", "-f", grant, "--yes")).Error().NotTo(HaveOccurred())
	})

	It("keeps its workloads when its grant is withdrawn, and gets them back with it", func(ctx context.Context) {
		deployer(ctx, "apply", "pos-web", "--chart", web, "--all", "--wait")
		u.Run(ctx, "delete", "grant", team, "--yes")
		Eventually(ctx, u.Entries).WithArguments("edge-1").Should(user.HaveReason("pos-web", fleetv1.ReasonNotGranted))
		deployer(ctx, "apply", "pos-web", "--chart", web, "--set", "greeting=Later")
		Consistently(ctx, u.Page, "1s", "200ms").WithArguments("edge-1", "pos-web").Should(Equal("Hello"))

		u.Run(ctx, "apply", "-f", example)
		Eventually(ctx, u.Page).WithArguments("edge-1", "pos-web").Should(Equal("Later"))
		deployer(ctx, "delete", "pos-web", "--yes", "--wait")
	})
})
