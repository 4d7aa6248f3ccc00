package nats

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("A NATS cluster", func() {
	var s *site
	BeforeEach(func() { s = newSite() })

	password := func(b bus) string { return string(read[corev1.Secret](s.ctx, b.secret).Data[passwordKey]) }
	checksum := func(b bus) string { return b.statefulSet().Spec.Template.Annotations[checksumAnnotation] }

	It("is three servers by default, whose pods pass the restricted profile", func() {
		update(s.ctx, client.ObjectKey{Name: s.target}, func(namespace *corev1.Namespace) {
			namespace.Labels["pod-security.kubernetes.io/enforce"] = "restricted"
		})
		b := s.install("bus", agentv1.NATSConfig{})
		Expect(b.versions()).To(HaveLen(9))
		Expect(b.statefulSet().Spec).To(And(
			HaveField("Replicas", HaveValue(BeEquivalentTo(3))),
			HaveField("PodManagementPolicy", appsv1.ParallelPodManagement),
			HaveField("Template.Spec.Containers", ConsistOf(HaveField("Image", "docker.io/library/nats:2.15.3-alpine"))),
			HaveField("Template.Spec.TopologySpreadConstraints", ConsistOf(
				HaveField("TopologyKey", corev1.LabelTopologyZone), HaveField("TopologyKey", corev1.LabelHostname)))))
		Expect(read[corev1.Service](s.ctx, b.headless).Spec.ClusterIP).To(Equal(corev1.ClusterIPNone))
		Expect(read[policyv1.PodDisruptionBudget](s.ctx, b.budget).Spec.MaxUnavailable.IntValue()).To(Equal(1))
		Expect(password(b)).To(MatchRegexp(generated.String()))
		b.addPod(0, running)
	})

	It("is Processing until all replicas of its generation are ready, even if no server can be asked", func() {
		b := s.install("bus", agentv1.NATSConfig{})
		b.addPod(0, running)
		b.report(2)
		Eventually(b.status).Should(And(beIn(agentv1.NATSProcessing), HaveField("Outputs", BeEmpty()),
			haveCondition(agentv1.ConditionProgressing, agentv1.ReasonSettled)))
		b.report(3)
		Eventually(b.status).Should(And(beIn(agentv1.NATSReady),
			HaveField("Outputs", HaveKeyWithValue("url", "nats://bus."+s.target+".svc:4222")),
			HaveField("Versions.App", "2.15.3-alpine"),
			haveCondition(agentv1.ConditionJetStream, agentv1.ReasonServersUnreachable)))

		By("changing only the configuration")
		before := checksum(b)
		b.change(func(spec *agentv1.NATSSpec) { spec.MemoryStorage = &agentv1.NATSMemoryStorage{Size: "1Gi"} })
		var first agentv1.NATSStatus
		Eventually(func() (err error) { first, err = b.status(); return err }).Should(Succeed())
		Expect(first).To(beIn(agentv1.NATSProcessing))
		Expect(checksum(b)).NotTo(Equal(before))
		b.report(3)
		Eventually(b.status).Should(beIn(agentv1.NATSReady))

		By("losing a server")
		b.report(2)
		Eventually(b.status).Should(beIn(agentv1.NATSWarning))
		s.clock.Step(time.Minute)
		b.report(1)
		Eventually(b.status).Should(beIn(agentv1.NATSError))
	})

	It("restores what is edited or deleted, the password included", func() {
		b := s.install("bus", agentv1.NATSConfig{})
		secret, template, config := password(b), b.statefulSet().Spec.Template, read[corev1.ConfigMap](s.ctx, b.config).Data

		update(s.ctx, keyOf(b.service), func(service *corev1.Service) { service.Spec.Ports[0].Port, service.Labels = 9, nil })
		update(s.ctx, keyOf(b.config), func(c *corev1.ConfigMap) { c.Data, c.Immutable = map[string]string{"other": "x"}, new(true) })
		update(s.ctx, keyOf(b.secret), func(secret *corev1.Secret) { secret.Data[passwordKey] = []byte("OTHERPASSWORDOTHERPASSWORD") })
		update(s.ctx, keyOf(b.servers), func(set *appsv1.StatefulSet) {
			set.Spec.Replicas, set.Spec.Template.Spec.NodeSelector = new(int32(7)), map[string]string{"a": "b"}
			set.Annotations[appliedAnnotation] = "{}"
		})
		restored := func(g Gomega) {
			g.Expect(b.versions()).To(HaveLen(9))
			g.Expect(read[corev1.Service](s.ctx, b.service)).To(And(
				HaveField("Labels", b.labels()), HaveField("Spec.Ports", ConsistOf(HaveField("Port", int32(clientPort))))))
			g.Expect(read[corev1.ConfigMap](s.ctx, b.config).Data).To(Equal(config))
			g.Expect(password(b)).To(Equal(secret))
			g.Expect(b.statefulSet().Spec).To(And(HaveField("Replicas", HaveValue(BeEquivalentTo(3))), HaveField("Template", template)))
		}
		Eventually(restored).Should(Succeed())

		for ref := range b.versions() {
			object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}}
			object.SetGroupVersionKind(ref.GroupVersionKind)
			Expect(cluster.Delete(s.ctx, object)).To(Succeed())
		}
		Eventually(restored).Should(Succeed())
	})

	It("changes nothing when an agent that lost its own records takes over", func() {
		b := s.install("bus", agentv1.NATSConfig{})
		b.report(3)
		Eventually(b.status).Should(beIn(agentv1.NATSReady))
		before := b.versions()

		s.stop()
		s.home = cluster.NewNamespace(s.ctx)
		s.start()
		b = s.install("bus", agentv1.NATSConfig{})
		Eventually(b.status).Should(beIn(agentv1.NATSReady))
		// The NetworkPolicy names the agent's namespace.
		before[b.policy] = b.storedPolicy().ResourceVersion
		Expect(b.versions()).To(Equal(before))
	})

	It("writes nothing at rest, across a restart", func() {
		b := s.install("bus", agentv1.NATSConfig{})
		b.report(3)
		Eventually(b.status).Should(beIn(agentv1.NATSReady))
		version := func() string {
			return read[agentv1.NATS](s.ctx, watch.Ref{Namespace: b.key.Namespace, Name: b.key.Name}).ResourceVersion
		}
		status := version()

		s.stop()
		s.clock.Step(time.Hour)
		Expect(s.writes.Swap(0)).To(BeEquivalentTo(9))
		s.start()
		Consistently(version).Should(Equal(status))

		By("waiting for proof that the new agent has been over the objects")
		b.report(2)
		Eventually(b.status).Should(beIn(agentv1.NATSWarning))
		Expect(s.writes.Load()).To(BeZero())
	})

	It("refuses content that the running servers cannot take, and changes nothing", func() {
		b := s.install("bus", agentv1.NATSConfig{})
		before := b.versions()
		b.change(func(spec *agentv1.NATSSpec) { spec.Size, spec.Image = new(int32(1)), "nats:other" })
		Eventually(b.status).
			Should(And(beIn(agentv1.NATSError), haveCondition(agentv1.ConditionInstalled, agentv1.ReasonRefused, "nats.size")))
		Expect(b.versions()).To(Equal(before))

		b.change(func(spec *agentv1.NATSSpec) { spec.Size = nil })
		Eventually(b.status).
			Should(And(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonInstalled), HaveField("Versions.App", "other")))
	})

	It("grows its volumes where the class allows, and refuses where not", func() {
		class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: s.target}, Provisioner: "example.com/disks"}
		Expect(cluster.Create(s.ctx, class)).To(Succeed())
		b := s.install("bus", agentv1.NATSConfig{FileStorage: &agentv1.NATSFileStorage{StorageClassName: class.Name}})
		claim, before := b.addClaim(0), b.versions()
		b.change(func(spec *agentv1.NATSSpec) { spec.FileStorage.Size = "2Gi" })
		Eventually(b.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonRefused, "nats.fileStorage.size cannot grow"))
		Expect(b.versions()).To(Equal(before))

		class.AllowVolumeExpansion = new(true)
		Expect(cluster.Update(s.ctx, class)).To(Succeed())
		b.change(func(*agentv1.NATSSpec) {})
		Eventually(b.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonInstalled))
		Expect(s.exists(claim)).To(BeTrue())
		Expect(claim.Spec.Resources.Requests.Storage().String()).To(Equal("2Gi"))
	})

	It("names a pod that cannot start, and replaces it once the content is corrected", func() {
		b := s.install("bus", agentv1.NATSConfig{Image: "nats:broken"})
		pod := b.addPod(0, corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Name: "nats", Image: "nats:broken",
			State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}},
		}}})
		b.report(0)
		Eventually(b.status).
			Should(haveCondition(agentv1.ConditionHealthy, agentv1.ReasonStarting, `pod bus-0 cannot pull image "nats:broken"`))
		Expect(s.exists(pod)).To(BeTrue())

		update(s.ctx, client.ObjectKeyFromObject(pod), func(pod *corev1.Pod) { pod.Labels[appsv1.StatefulSetRevisionLabel] = "old" })
		Eventually(s.exists).WithArguments(pod).Should(BeFalse())
	})

	It("leaves alone what is not its own, on install and on removal", func() {
		first := s.install("bus", agentv1.NATSConfig{})
		claim, before := first.addClaim(0), first.versions()
		second := s.create("rival", "bus", agentv1.NATSConfig{})
		Eventually(second.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonConflict, "StatefulSet", s.target+"/bus"))
		second.change(func(spec *agentv1.NATSSpec) { spec.Remove = &agentv1.Removal{DeleteData: true} })
		Eventually(second.gone).Should(BeTrue())
		Expect(first.versions()).To(Equal(before))
		Expect(s.exists(claim)).To(BeTrue())

		Expect(cluster.Create(s.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.target, Name: "taken-config"}})).
			To(Succeed())
		third := s.create("taken", "taken", agentv1.NATSConfig{})
		Eventually(third.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonOwnershipConflict, "taken-config"))
		Expect(third.versions()).To(HaveLen(1))
	})

	It("is not removed while its servers cannot be asked, until deleteData is set", func() {
		b := s.install("bus", parse(`{size: 1}`))
		pod, claim := b.addPod(0, running), b.addClaim(0)
		b.change(func(spec *agentv1.NATSSpec) { spec.Remove = &agentv1.Removal{} })
		Eventually(b.status).
			Should(And(beIn(agentv1.NATSDeleting), HaveField("Outputs", HaveKeyWithValue("blockers", "unreachable server bus-0")),
				haveCondition(agentv1.ConditionInstalled, agentv1.ReasonRemovalBlocked, "unreachable server bus-0")))
		Expect(b.versions()).To(HaveLen(9))
		Expect(s.exists(claim)).To(BeTrue())

		b.change(func(spec *agentv1.NATSSpec) { spec.Remove.DeleteData = true })
		Eventually(b.status).
			Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonUninstalling, fmt.Sprintf("Pod %s/bus-0", s.target)))
		s.stop()
		Expect(cluster.Delete(s.ctx, pod)).To(Succeed())
		s.start()
		Eventually(b.gone).Should(BeTrue())
		Expect(b.versions()).To(BeEmpty())
		Expect([]client.Object{claim, b.agentSecret()}).NotTo(ContainElement(Satisfy(s.exists)))
	})

	It("keeps volumes that no server can vouch for, and hands them to a successor", func() {
		b := s.install("bus", agentv1.NATSConfig{})
		claims, args := []client.Object{b.addClaim(0), b.addClaim(1), b.addClaim(2)}, b.statefulSet().Spec.Template.Spec.Containers[0].Args
		s.stop()
		Expect(cluster.Delete(s.ctx, b.statefulSet())).To(Succeed())
		b.change(func(spec *agentv1.NATSSpec) { spec.Remove = &agentv1.Removal{} })
		s.start()
		Eventually(b.gone).Should(BeTrue())
		Expect(claims).To(HaveEach(Satisfy(s.exists)))

		b = s.create("bus", "bus", parse(`{size: 1}`))
		Eventually(b.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonRefused, "volumes left from before"))
		b.change(func(spec *agentv1.NATSSpec) { spec.Size = nil })
		Eventually(b.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonInstalled))
		Expect(b.statefulSet().Spec.Template.Spec.Containers[0].Args).To(Equal(args), "the servers' names")
	})

	It("deletes its own volumes with deleteData, and not those of a similar name", func() {
		b, similar := s.install("bus", agentv1.NATSConfig{}), s.install("bus-0", agentv1.NATSConfig{})
		own, other := b.addClaim(0), similar.addClaim(0)
		b.change(func(spec *agentv1.NATSSpec) { spec.Remove = &agentv1.Removal{DeleteData: true} })
		Eventually(b.gone).Should(BeTrue())
		Expect(s.exists(own)).To(BeFalse())
		Expect(s.exists(other)).To(BeTrue())
		Expect(similar.versions()).To(HaveLen(9))
	})
})
