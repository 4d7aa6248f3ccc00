package cli_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/messaging"
)

const address = "wss://hub.example.com"

func helm(args ...string) string {
	GinkgoHelper()
	cmd := exec.Command(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "helm"),
		append(args, "--kubeconfig", server.Kubeconfig, "-n", namespace)...)
	cmd.Env = append(os.Environ(), "HOME="+filepath.Dir(server.Kubeconfig))
	output, err := cmd.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(output))
	return string(output)
}

// uninstallAfterwards frees the charts' cluster-wide names for the next spec.
func uninstallAfterwards() {
	DeferCleanup(func() { helm("uninstall", charts.Hub, charts.Agent, "--ignore-not-found") })
}

func install(flags ...string) *run {
	return pennant(append([]string{"install", "--address", address, "--registry", "registry.example.com/p/"}, flags...)...)
}

func join(name string, flags ...string) *run {
	return pennant(append([]string{"join", name, "--cluster-kubeconfig", server.Kubeconfig}, flags...)...)
}

func deployment(ctx context.Context, name string) *appsv1.Deployment {
	GinkgoHelper()
	var found appsv1.Deployment
	Expect(server.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &found)).To(Succeed())
	return &found
}

func tokens(ctx context.Context) ([]fleetv1.JoinToken, error) {
	var list fleetv1.JoinTokenList
	err := server.Client.List(ctx, &list)
	return list.Items, err
}

// completeToken does the hub's part for the next new JoinToken.
func completeToken(ctx context.Context) *fleetv1.JoinToken {
	GinkgoHelper()
	var token fleetv1.JoinToken
	Eventually(tokens).WithArguments(context.WithoutCancel(ctx)).Should(ContainElement(HaveField("Status.Addresses", BeEmpty()), &token))
	token.Status = fleetv1.JoinTokenStatus{Addresses: []string{address}, CAPin: "sha256:pin"}
	Expect(server.Client.Status().Update(ctx, &token)).To(Succeed())
	return &token
}

// enrol binds a name to a cluster, by default the one under test.
func enrol(ctx context.Context, name string, uid types.UID) {
	GinkgoHelper()
	if uid == "" {
		var system corev1.Namespace
		Expect(server.Client.Get(ctx, client.ObjectKey{Name: "kube-system"}, &system)).To(Succeed())
		uid = system.UID
	}
	cluster := &fleetv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
	cluster.Spec.Identity = fleetv1.Identity{Key: "UKEY", ClusterUID: uid}
	Expect(server.Client.Create(ctx, cluster)).To(Succeed())
	judgeCluster(ctx, name, true)
}

func heldToken(ctx context.Context) messaging.Token {
	GinkgoHelper()
	var secret corev1.Secret
	Expect(server.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "pennant-agent-token"}, &secret)).To(Succeed())
	token, err := messaging.ParseToken(string(secret.Data["token"]))
	Expect(err).NotTo(HaveOccurred())
	return token
}

func hubMay(ctx context.Context, verb, resource, where string) bool {
	GinkgoHelper()
	resource, name, _ := strings.Cut(resource, " ")
	resource, group, _ := strings.Cut(resource, ".")
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + namespace + ":" + charts.Hub,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: group, Resource: resource, Name: name, Namespace: where},
	}}
	Expect(server.Client.Create(ctx, review)).To(Succeed())
	return review.Status.Allowed
}

var _ = Describe("The charts, under plain helm", func() {
	It("share a namespace, pass the restricted profile, give the hub few rights, and leave Apps behind", func(ctx context.Context) {
		uninstallAfterwards()
		restrict := client.RawPatch(types.MergePatchType,
			[]byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`))
		Expect(server.Client.Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, restrict)).To(Succeed())
		Expect(helm("install", charts.Hub, "../../../charts/"+charts.Hub, "--set",
			"image.repository=localhost/hub,addresses={"+address+"}")).
			To(ContainSubstring("pennant join edge-1"))
		Expect(helm("install", charts.Agent, "../../../charts/"+charts.Agent, "--set",
			"image.repository=localhost/agent,tokenSecret=mine")).
			To(ContainSubstring("pennant status"))

		for _, name := range []string{charts.Hub, charts.Agent} {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
				Spec: deployment(ctx, name).Spec.Template.Spec}
			lax := pod.DeepCopy()
			lax.Spec.Containers[0].SecurityContext = nil
			Eventually(func() error { return server.Client.Create(ctx, lax.DeepCopy(), client.DryRunAll) }).
				Should(MatchError(ContainSubstring("violates PodSecurity")))
			Expect(server.Client.Create(ctx, pod, client.DryRunAll)).To(Succeed())
		}

		const crds = "customresourcedefinitions.apiextensions.k8s.io "
		Eventually(func() []bool {
			return []bool{
				hubMay(ctx, "list", "secrets", "default"), hubMay(ctx, "update", "leases.coordination.k8s.io", namespace),
				hubMay(ctx, "create", crds+"apps.fleet.pennant.dev", ""),
			}
		}).Should(HaveEach(BeTrue()))
		Expect([]bool{
			hubMay(ctx, "get", "secrets", "kube-system"), hubMay(ctx, "create", "pods", namespace),
			hubMay(ctx, "delete", "apps.fleet.pennant.dev", "default"), hubMay(ctx, "delete", "clusters.fleet.pennant.dev", ""),
			hubMay(ctx, "patch", crds+"others.example.com", ""), hubMay(ctx, "delete", crds+"apps.fleet.pennant.dev", ""),
		}).To(HaveEach(BeFalse()))

		apply(appYAML("bus", everywhere)).succeeds()
		helm("uninstall", charts.Hub, charts.Agent)
		Expect(apps(ctx)).To(HaveLen(1))
	})
})

var _ = Describe("install", func() {
	It("installs the hub, keeps earlier values when run again, and ends with the next command", func(ctx context.Context) {
		uninstallAfterwards()
		r := install("--wait=false", "--set", "service.type=NodePort,service.nodePort=30443")
		Expect(r.succeeds()).To(BeEmpty())
		Expect(r.log()).To(MatchRegexp(`must lead to port 30443 of a node\.\n\nNext.*\n  pennant join .*\n$`))

		judgeCluster(ctx, "edge-1", true)
		again := start("heartbeat: 1m", "install", "--values", "-", "--wait=false", "-n", "")
		again.succeeds()
		Expect(again.log()).To(MatchRegexp(`Next.*\n  pennant status.*\n$`))
		container := deployment(ctx, charts.Hub).Spec.Template.Spec.Containers[0]
		Expect(container.Image).To(Equal("registry.example.com/p/pennant-hub:" + messaging.Version))
		Expect(container.Args).To(ContainElements("--address="+address, "--heartbeat=1m"))
		Expect(pennant("version").succeeds()).To(ContainSubstring("Hub:    " + messaging.Version))
		install("-n", "elsewhere").failsWith("already has pennant-hub in namespace " + namespace)
	})

	It("succeeds after a first try that failed", func() {
		uninstallAfterwards()
		install("--set", "adminNamespaces={absent}").failsWith(`"absent" not found`)
		install("--set", "adminNamespaces={default}", "--wait=false").succeeds()
	})

	It("waits for the pod, and says when its image is missing", func(ctx context.Context) {
		uninstallAfterwards()
		r := install()
		Eventually(r.stderr).Should(gbytes.Say("its pod is starting"))

		hub := deployment(ctx, charts.Hub)
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "hub-1", Labels: hub.Spec.Template.Labels},
			Spec: hub.Spec.Template.Spec}
		Expect(server.Client.Create(ctx, pod)).To(Succeed())
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: "hub", Image: "the-image",
			State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}},
		}}
		Expect(server.Client.Status().Update(ctx, pod)).To(Succeed())
		Eventually(r.stderr).Should(gbytes.Say("pod hub-1 cannot get image the-image; .*make images"))

		hub.Status = appsv1.DeploymentStatus{ObservedGeneration: hub.Generation, Replicas: 1,
			UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
		Expect(server.Client.Status().Update(ctx, hub)).To(Succeed())
		r.succeeds()
	})

	DescribeTable("refuses", func(flags, message string) {
		pennant(append([]string{"install"}, strings.Fields(flags)...)...).failsWith(message)
	},
		Entry("no address", "--registry localhost", "--address must say where"),
		Entry("an address that is not wss", "--address https://hub.example.com", "write it as wss://"),
		Entry("no registry, saying how to build the images", "--address "+address, "make images REGISTRY="),
		Entry("a value that the chart does not have", "--registry localhost --address "+address+" --set replica=1",
			"'replica' not allowed"),
	)
})

var _ = Describe("token create", func() {
	It("prints only the token, and gives the hub only its hash", func(ctx context.Context) {
		r := pennant("token", "create", "edge-2", "--label", "env=prod", "--ttl", "90m")
		record := completeToken(ctx)

		token, err := messaging.ParseToken(r.succeeds())
		Expect(err).NotTo(HaveOccurred())
		Expect(token.Endpoint).To(Equal(messaging.Endpoint{Addresses: []string{address}, CAPin: "sha256:pin"}))
		Expect(token.ID).To(Equal(record.Name))
		Expect(record.Spec.SecretHash).To(BeEquivalentTo(messaging.HashSecret(token.Secret)))
		Expect(record.Spec.Labels).To(Equal(map[string]string{"env": "prod"}))
		Expect(record.Expiry().Sub(record.CreationTimestamp.Time).Minutes()).To(BeEquivalentTo(90))
		Expect(r.log()).To(And(ContainSubstring("helm install pennant-agent"), Not(ContainSubstring(token.Encode()))))
	})

	It("leaves no token behind when no hub answers", func(ctx context.Context) {
		pennant("token", "create", "edge-2", "--timeout", "200ms").failsWith("timed out")
		Expect(tokens(ctx)).To(BeEmpty())
	})

	DescribeTable("refuses", func(args, message string) {
		pennant(append([]string{"token", "create"}, strings.Fields(args)...)...).failsWith(message)
	},
		Entry("a name that is no DNS label", "Edge_1", "cannot name a cluster"),
		Entry("a label with no value", "edge-1 --label prod", "key=value"),
		Entry("a lifetime in the past", "edge-1 --ttl=-1h", "--ttl must be between"),
	)
})

var _ = Describe("join", func() {
	It("installs the agent from the hub's registry, waits for it, and keeps its token when run again", func(ctx context.Context) {
		uninstallAfterwards()
		install("--wait=false").succeeds()
		r := join("edge-1", "--set", "replicas=0")
		record := completeToken(ctx)
		Eventually(r.stderr).Should(gbytes.Say("waiting for the agent to reach the hub at " + address))
		record.Status.Uses = 1
		Expect(server.Client.Status().Update(ctx, record)).To(Succeed())
		enrol(ctx, "edge-1", "")
		r.succeeds()
		Expect(r.log()).To(MatchRegexp(`edge-1 is connected\.\n\nNext.*\n  pennant apply .*\n$`))
		Expect(deployment(ctx, charts.Agent).Spec.Template.Spec.Containers[0].Image).To(HavePrefix("registry.example.com/p/pennant-agent:"))

		join("edge-1", "--label", "tier=gold").succeeds()
		Expect(heldToken(ctx).ID).To(Equal(record.Name))
		Expect(tokens(ctx)).To(HaveLen(1))
		Expect(pennant("get", "clusters", "-l", "tier=gold").succeeds()).To(ContainSubstring("edge-1"))
	})

	It("replaces the token of an earlier try, and fails as soon as the hub refuses the new one", func(ctx context.Context) {
		uninstallAfterwards()
		first := join("edge-1", "--registry", "localhost", "--wait=false")
		completeToken(ctx)
		first.succeeds()

		second := join("edge-1", "--timeout=0")
		record := completeToken(ctx)
		record.Status.Refusal = "the name is taken"
		Expect(server.Client.Status().Update(ctx, record)).To(Succeed())
		second.failsWith("the hub refused edge-1: the name is taken")
		Expect(tokens(ctx)).To(ConsistOf(HaveField("Name", heldToken(ctx).ID)))
	})

	It("refuses a name that another cluster has, and a second name for one cluster, before it writes anything", func(ctx context.Context) {
		enrol(ctx, "edge-1", "another")
		join("edge-1", "--registry", "localhost").failsWith("the name edge-1 belongs to another cluster")
		enrol(ctx, "edge-2", "")
		join("edge-3", "--registry", "localhost").failsWith("has already joined as edge-2")
		Expect(tokens(ctx)).To(BeEmpty())
	})
})
