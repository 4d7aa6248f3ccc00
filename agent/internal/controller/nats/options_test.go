package nats

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

const smallRuleCRD = `
metadata: {name: destinationrules.networking.istio.io}
spec:
  group: networking.istio.io
  names: {kind: DestinationRule, plural: destinationrules}
  scope: Namespaced
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

var _ = Describe("A NATS cluster in its surroundings", func() {
	var s *site
	BeforeEach(func() { s = newSite() })

	It("puts the App's settings on its pods and objects, and takes them off again", func() {
		s.putSecret("links", map[string]string{"edge-1": "hunter2"})
		b := s.install("bus", parse(`{
			labels: {team: pos}, annotations: {note: hello}, imagePullSecrets: [{name: registry}],
			resources: {requests: {cpu: 100m}, limits: {memory: 1000M}},
			scheduling: {nodeSelector: {disk: ssd}, priorityClassName: high, tolerations: [{operator: Exists}],
				nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]}},
			leafNodes: {listener: {auth: {secretName: links}, serviceType: NodePort, allowPlaintext: true, nodePort: 30422}}}`))
		Expect(b.statefulSet().Spec.Template).To(And(
			HaveField("Labels", HaveKeyWithValue("team", "pos")), HaveField("Annotations", HaveKeyWithValue("note", "hello")),
			HaveField("Spec.NodeSelector", HaveKey("disk")), HaveField("Spec.PriorityClassName", "high"),
			HaveField("Spec.Tolerations", HaveLen(1)), HaveField("Spec.ImagePullSecrets", HaveLen(1)),
			HaveField("Spec.Affinity.NodeAffinity", Not(BeNil()))))
		container := b.statefulSet().Spec.Template.Spec.Containers[0]
		Expect(fmt.Sprint(container.Resources.Requests.Cpu(), container.Resources.Requests.Memory(), container.Resources.Limits.Memory())).
			To(Equal("100m 1G 1G"))
		Expect(container.Env).To(ContainElement(corev1.EnvVar{Name: "GOMEMLIMIT", Value: "900000000"}))
		Expect(read[corev1.Service](s.ctx, b.leaf)).To(And(
			HaveField("Annotations", HaveKey("note")), HaveField("Spec.Ports", ConsistOf(HaveField("NodePort", int32(30422))))))
		Expect(read[corev1.ConfigMap](s.ctx, b.config).Data[configFile]).NotTo(ContainSubstring("hunter2"))

		update(s.ctx, keyOf(b.service), func(service *corev1.Service) { service.Labels["others"] = "stays" })
		b.change(func(spec *agentv1.NATSSpec) { spec.NATSConfig = agentv1.NATSConfig{} })
		Eventually(b.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonInstalled))
		Expect(b.versions()).NotTo(HaveKey(b.leaf))
		Expect(read[corev1.Service](s.ctx, b.service)).To(And(
			HaveField("Labels", And(HaveKey("others"), Not(HaveKey("team")))), HaveField("Annotations", HaveLen(1))))
		Expect(b.statefulSet().Spec.Template.Annotations).NotTo(HaveKey("note"))
	})

	It("changes nothing if the API server would refuse any one object", func() {
		b := s.install("bus", agentv1.NATSConfig{})
		before := b.versions()
		b.change(func(spec *agentv1.NATSSpec) {
			spec.NATSConfig = parse(`{domain: other, resources: {requests: {cpu: "2"}, limits: {cpu: "1"}}}`)
		})
		Eventually(b.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonRefused, "resources.requests"))
		Expect(b.versions()).To(Equal(before))
	})

	It("waits for a Secret that it needs, and restarts its servers when that changes", func() {
		b := s.create("bus", "bus", parse(`{auth: {secretName: users}}`))
		Eventually(b.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonRefused, "Secret users is missing"))
		s.putSecret("users", map[string]string{"till": "first"})
		b.nudge()
		Eventually(b.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonInstalled))
		before := b.statefulSet().Spec.Template
		s.putSecret("users", map[string]string{"till": "second"})
		b.nudge()
		Eventually(b.statefulSet).ShouldNot(HaveField("Spec.Template", before))
	})

	It("is neither upgraded, restored nor restarted under a cordon", func() {
		b := s.install("bus", parse(`{size: 1}`))
		update(s.ctx, b.key, func(nats *agentv1.NATS) { nats.Spec.Cordon = &agentv1.Cordon{Reason: "debugging"} })
		Eventually(b.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonCordoned))
		Expect(cluster.Delete(s.ctx, read[corev1.Service](s.ctx, b.service))).To(Succeed())
		outdated := b.addPod(0, running, func(pod *corev1.Pod) { pod.Labels[appsv1.StatefulSetRevisionLabel] = "old" })
		b.report(1)
		Eventually(b.status).Should(haveCondition(agentv1.ConditionProgressing, agentv1.ReasonUpdating, "is restarting bus-0"))
		before := b.versions()
		b.change(func(spec *agentv1.NATSSpec) { spec.Image = "nats:other" })
		Eventually(b.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonCordoned))
		Expect(b.versions()).To(And(Equal(before), Not(HaveKey(b.service))))
		Expect(s.exists(outdated)).To(BeTrue())

		update(s.ctx, b.key, func(nats *agentv1.NATS) { nats.Spec.Cordon = nil })
		Eventually(b.versions).Should(HaveKey(b.service))
	})

	It("is upgraded only within a window", func() {
		b := s.install("bus", agentv1.NATSConfig{})
		before := b.versions()
		b.change(func(spec *agentv1.NATSSpec) {
			spec.Image = "nats:other"
			spec.Gate.Windows = []agentv1.Window{
				{Start: fmt.Sprintf("0 %d * * *", s.clock.Now().UTC().Add(3*time.Hour).Hour()), Duration: "2h"},
			}
		})
		Eventually(b.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonWaitingForWindow))
		Expect(b.versions()).To(Equal(before))
		s.clock.Step(3 * time.Hour)
		b.nudge()
		Eventually(b.status).Should(HaveField("Versions.App", "other"))
	})

	DescribeTable("stays ready, and warns only of servers known to be in too few zones",
		func(state agentv1.NATSState, zones ...string) {
			b := s.install("bus", agentv1.NATSConfig{})
			for n, zone := range zones {
				node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(s.target, n)}}
				if zone != "" {
					node.Labels = map[string]string{corev1.LabelTopologyZone: zone}
				}
				Expect(cluster.Create(s.ctx, node)).To(Succeed())
				b.addPod(n, running, func(pod *corev1.Pod) { pod.Spec.NodeName = node.Name })
			}
			b.report(3)
			Eventually(b.status).Should(And(beIn(state), HaveField("Outputs", HaveKey("url"))))
		},
		Entry("in two zones", agentv1.NATSWarning, "a", "a", "b"),
		Entry("in three zones", agentv1.NATSReady, "a", "b", "c"),
		Entry("on nodes with no zone", agentv1.NATSReady, "", "", ""),
	)

	It("gets a DestinationRule when Istio arrives, and has it restored", func() {
		b := s.install("bus", agentv1.NATSConfig{})
		b.report(3)
		Eventually(b.status).Should(beIn(agentv1.NATSReady))

		text, err := []byte(smallRuleCRD), error(nil)
		if dir := os.Getenv("PENNANT_TESTDATA"); dir != "" {
			text, err = os.ReadFile(filepath.Join(dir, "crds", "networking.istio.io_destinationrules.yaml"))
			Expect(err).NotTo(HaveOccurred())
		} else {
			AddReportEntry("PENNANT_TESTDATA is not set, so a small definition stands in for Istio's")
		}
		crd := &apiextensionsv1.CustomResourceDefinition{}
		Expect(yaml.Unmarshal(text, crd)).To(Succeed())
		_, err = envtest.InstallCRDs(cluster.Config,
			envtest.CRDInstallOptions{CRDs: []*apiextensionsv1.CustomResourceDefinition{crd}, MaxTime: time.Minute})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() {
			Expect(cluster.Delete(s.ctx, crd)).To(Succeed())
			Eventually(s.exists).WithArguments(crd).Should(BeFalse())
			b.nudge()
			Eventually(b.status).Should(beIn(agentv1.NATSReady))
		})
		b.nudge()

		rule := &unstructured.Unstructured{}
		rule.SetAPIVersion("networking.istio.io/v1")
		rule.SetKind("DestinationRule")
		spec := func() (any, error) {
			err := cluster.Get(s.ctx, client.ObjectKey{Namespace: s.target, Name: "bus"}, rule)
			return rule.Object["spec"], err
		}
		plain := Equal(map[string]any{"host": "bus", "trafficPolicy": map[string]any{"tls": map[string]any{"mode": "DISABLE"}}})
		Eventually(spec).Should(plain)
		Expect(cluster.Delete(s.ctx, rule)).To(Succeed())
		Eventually(spec).Should(plain)
		rule.Object["spec"] = map[string]any{"host": "other"}
		Expect(cluster.Update(s.ctx, rule)).To(Succeed())
		Eventually(spec).Should(plain)
	})
})
