package access_test

import (
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("A clone", func() {
	BeforeEach(func() {
		database()
		for name, mode := range map[string]string{"single": "ReadWriteOnce", "shared": "ReadWriteMany"} {
			create(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ` + name + `}, spec: {accessModes: [` + mode +
				`], resources: {requests: {storage: 1Gi}}}}`)
		}
		create(`{apiVersion: v1, kind: Service, metadata: {name: back}, spec: {selector: {tier: back}, clusterIP: None}}`)
		startAgent(0)
	})

	It("takes the template's changes, and none of the workload's probes, traffic or disks", func() {
		grant := sendClone(`
runOriginal: true
command: [sleep, "600"]
env: [{name: LEVEL, value: debug}, {name: EXTRA, value: "1"}]
resources: {limits: {memory: 1Gi}}
nodeSelector: {pool: spare}
patches:
  - {op: replace, path: /spec/containers/0/image, value: db-debug}
  - {op: add, path: /metadata/labels/purpose, value: debugging}
  - {op: add, path: /spec/containers/0/startupProbe, value: {tcpSocket: {port: 1}}}
  - {op: add, path: /spec/volumes/-, value: {name: sneaked, persistentVolumeClaim: {claimName: single}}}`)
		Eventually(reported).
			Should(haveReason(agentv1.ReasonGranting, HaveField("Message", ContainSubstring("its containers are starting"))))
		pods, err := clones()
		Expect(pods, err).To(HaveLen(1))
		pod := &pods[0]

		main := pod.Spec.Containers[0]
		Expect(main).
			To(And(HaveField("Image", "db-debug"), HaveField("Command", Equal([]string{"sleep", "600"})), HaveField("Args", BeEmpty())))
		Expect(main.Env).
			To(Equal([]corev1.EnvVar{{Name: "LEVEL", Value: "debug"}, {Name: "PORT", Value: "5432"}, {Name: "EXTRA", Value: "1"}}))
		Expect(main.Resources.Limits.Memory().Equal(resource.MustParse("1Gi"))).To(BeTrue())
		Expect(pod.Spec.NodeSelector).To(Equal(map[string]string{"disk": "ssd", "pool": "spare"}))
		Expect(pod.Spec.Containers).To(HaveEach(And(
			HaveField("LivenessProbe", BeNil()), HaveField("ReadinessProbe", BeNil()),
			HaveField("StartupProbe", BeNil()), HaveField("Ports", BeEmpty()))))
		Expect(pod.Spec.Affinity.PodAntiAffinity).To(BeNil())
		Expect(pod.Labels).To(Equal(map[string]string{"agent.pennant.dev/access-grant": string(grant.Request), "purpose": "debugging"}))
		Expect(pod.Spec.ActiveDeadlineSeconds).To(HaveValue(BeNumerically("~", 3600, 60)))
		blank := HaveField("EmptyDir", Not(BeNil()))
		Expect(pod.Spec.Volumes).To(ConsistOf(
			And(HaveField("Name", "data"), blank), And(HaveField("Name", "single"), blank), And(HaveField("Name", "sneaked"), blank),
			And(HaveField("Name", "shared"), HaveField("PersistentVolumeClaim", Not(BeNil()))),
			And(HaveField("Name", "settings"), HaveField("ConfigMap", Not(BeNil())))))

		By("being bound once it runs")
		Expect(rights()).To(Equal(1))
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{
			{Name: "main", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
		}
		Expect(cluster.Status().Update(ctx, pod)).To(Succeed())
		Eventually(reported).Should(haveReason(agentv1.ReasonGranted, HaveField("Pod", pod.Name)))

		By("going when it is revoked, and alone")
		send(messaging.DesiredGrant{Request: grant.Request, Withdrawn: true})
		Eventually(reported).Should(haveReason(agentv1.ReasonAccessRevoked))
		Expect(clones()).To(BeEmpty())
		Expect(rights()).To(BeZero())
		Expect(cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "db-0"}, pod)).To(Succeed())
	})

	It("is refused, leaving nothing behind, if its changes are wrong or would bring it traffic", func() {
		for changes, message := range map[string]string{
			`patches: [{op: add, path: /metadata/labels/app, value: db}]`:      "would match the selector of db",
			`patches: [{op: add, path: /metadata/labels/tier, value: back}]`:   "the traffic of Service back",
			`patches: [{op: remove, path: /spec/nonesuch}]`:                    "spec.clone.patches",
			`patches: [{op: add, path: /spec/nonesuch, value: 1}]`:             `unknown field "nonesuch"`,
			`patches: [{op: add, path: /spec/restartPolicy, value: Whenever}]`: "The cluster refused the clone",
			`container: nonesuch`:         "spec.clone.container",
			`writableVolumes: [nonesuch]`: "spec.clone.writableVolumes",
		} {
			sendClone("command: [sh]\n" + changes)
			Eventually(reported).Should(haveReason(agentv1.ReasonGrantFailed, HaveField("Message", ContainSubstring(message))))
			Expect(clones()).To(BeEmpty())
			Expect(rights()).To(BeZero())
		}
	})

	It("of a Rollout comes from the Deployment that it refers to", func() {
		crd := filepath.Join(os.Getenv("PENNANT_TESTDATA"), "crds", "argoproj.io_rollouts.yaml")
		if _, err := os.Stat(crd); err != nil {
			Skip("PENNANT_TESTDATA has no CRD of Argo Rollouts")
		}
		Expect(envtest.InstallCRDs(cluster.Config, envtest.CRDInstallOptions{Paths: []string{crd}, MaxTime: time.Minute})).Error().
			To(Succeed())
		create(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: base}, spec: {selector: {matchLabels: {app: shop}},
  template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: main, image: shop}]}}}}`)
		create(`{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: shop},
  spec: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: base}}}`)

		grant := desiredGrant(time.Hour)
		grant.Terms.Mode, grant.Terms.Target.Kind, grant.Terms.Target.Name = agentv1.AccessClone, "Rollout", "shop"
		grant.Terms.Clone = &agentv1.Clone{Command: []string{"sh"}}
		send(grant)
		Eventually(clones).Should(ConsistOf(And(HaveField("Name", HavePrefix("shop-access-")),
			HaveField("Spec.Containers", ConsistOf(HaveField("Image", "shop"))))))
	})
})
