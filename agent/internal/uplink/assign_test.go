package uplink_test

import (
	"bytes"
	"encoding/json"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

var _ = Describe("An assignment", func() {
	var s *site
	archive := []byte("an archive")
	BeforeEach(func() { s = startSite() })

	It("becomes a Chart, whose archive, values and Secrets are stored by digest", func() {
		large := bytes.Repeat([]byte("x"), 1<<20+1)
		content := archived(large)
		content.Chart.Values = json.RawMessage(`{"tag":20190612073634}`)
		content.Secrets = []messaging.Secret{{Name: "login", Data: map[string][]byte{"password": []byte("hunter2")}}}
		web := assignment("web", content)
		s.hub.Offer(large)
		s.hub.Offer(web.Content)
		web.Content = nil
		s.install(web)

		spec := s.mustChart("web").Spec
		Expect(spec.TargetNamespace).To(Equal("web"))
		Expect(s.blob(spec.Archive)).To(HaveLen(len(large)))
		Expect(s.blob(spec.Values)).To(Equal(`{"tag":20190612073634}`))
		Expect(s.blob(spec.Secrets)).To(MatchJSON(`[{"name":"login","data":{"password":"aHVudGVyMg=="}}]`))
	})

	It("becomes a NATS cluster, or a Chart with inline manifests stored", func() {
		s.install(assignment("bus", natsOfSize(3)), assignment("site", manifests("kind: ConfigMap")))

		var bus agentv1.NATS
		Expect(cluster.Get(ctx, s.key("bus"), &bus)).To(Succeed())
		Expect(bus.Spec.Size).To(HaveValue(BeEquivalentTo(3)))
		Expect(s.blob(s.mustChart("site").Spec.Manifests)).To(Equal("kind: ConfigMap"))
	})

	It("writes nothing when it is repeated, and fetches nothing that is stored", func() {
		s.hub.Offer(archive)
		content := archived(archive)
		s.install(assignment("web", content))
		writes := s.writes.List()
		s.awaitRepeats()
		Expect(s.writes.List()).To(Equal(writes))

		content.Chart.Values = json.RawMessage(`{"replicas":2}`)
		s.install(assignment("web", content))
		Expect(s.hub.Heard().Served).To(HaveKeyWithValue(blob.Digest(archive), 1))
	})

	It("of content that is already stored changes only the stamp, and cancels a removal", func() {
		web := assignment("web", manifests("a"))
		s.install(web)
		before := s.mustChart("web")
		s.remove(messaging.Removal{App: web.App, ID: "r1"})
		Eventually(s.installations).Should(ConsistOf(HaveField("Removing", true)))

		web.Content, web.Serial = nil, 2
		s.install(web)
		before.Spec.Serial = 2
		Expect(s.mustChart("web")).To(And(HaveField("UID", before.UID), HaveField("Spec", before.Spec)))
	})

	It("stores rollback and allowEmpty, with new content and when nothing else changes", func() {
		web := assignment("web", manifests("a"))
		web.Rollback = true
		s.install(web)
		Expect(s.mustChart("web").Spec).To(And(HaveField("Rollback", true), HaveField("AllowEmpty", false)))
		Expect(s.installations()).To(ConsistOf(HaveField("Rollback", true)))

		web.Rollback, web.AllowEmpty = false, true
		s.assign(web)
		Eventually(s.chart).WithArguments("web").Should(And(HaveField("Spec.Rollback", false), HaveField("Spec.AllowEmpty", true)))

		s.install(assignment("web", manifests("b")))
		Expect(s.mustChart("web").Spec.AllowEmpty).To(BeFalse())
	})

	It("is not held back by Apps whose content does not arrive", func() {
		var all []messaging.Assignment
		for i := range 20 {
			all = append(all, assignment(fmt.Sprint("slow-", i), archived(archive)))
		}
		s.assign(append(all, assignment("quick", manifests("a")))...)
		Eventually(s.installations).Should(ConsistOf(HaveField("App", app("quick"))))

		s.hub.Offer(archive)
		Eventually(s.installations).Should(HaveLen(21))
	})

	It("supersedes one that is still being fetched, as does its withdrawal", func() {
		s.assign(assignment("web", archived(archive)), assignment("withdrawn", archived(archive)))
		s.awaitRepeats()
		newer := assignment("web", manifests("newer"))
		s.install(newer)

		s.hub.Offer(archive)
		s.awaitRepeats()
		Expect(s.installations()).To(ConsistOf(HaveField("Stamp", newer.Stamp)))
		Expect(s.hub.Heard().Served).To(BeEmpty())
	})

	It("waits while a dependency's new content is being fetched", func() {
		s.install(assignment("db", manifests("old")))
		s.assign(assignment("web", manifests("a", "db")), assignment("db", archived(archive)))
		Eventually(s.blob).WithArguments(blob.Digest([]byte("a"))).Should(Equal("a"))
		s.awaitRepeats()
		Expect(cluster.Get(ctx, s.key("web"), &agentv1.Chart{})).To(MatchError(apierrors.IsNotFound, "IsNotFound"))

		s.hub.Offer(archive)
		Eventually(s.chart).WithArguments("web").ShouldNot(BeNil())
		Expect(s.mustChart("db").Spec.Archive).To(Equal(blob.Digest(archive)))
	})

	It("is stored even if it is part of a cycle", func() {
		s.install(assignment("a", manifests("a", "b")), assignment("b", manifests("b", "c")),
			assignment("c", manifests("c", "a")), assignment("self", manifests("d", "self")))
		Expect(s.report().Refusals).To(BeEmpty())
	})

	It("is stored again after its object is deleted by hand", func() {
		s.install(assignment("web", manifests("a")))
		before := s.mustChart("web")
		Expect(cluster.Delete(ctx, before)).To(Succeed())
		Eventually(s.chart).WithArguments("web").Should(And(HaveField("UID", Not(Equal(before.UID))), HaveField("Spec", before.Spec)))
	})

	It("restores content that a controller finds missing, and triggers a reconcile", func() {
		s.hub.Offer(archive)
		s.install(assignment("web", archived(archive)))
		Expect(cluster.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(s.namespace))).To(Succeed())
		s.judge("web",
			metav1.Condition{Type: agentv1.ConditionInstalled, Status: metav1.ConditionFalse, Reason: agentv1.ReasonContentMissing})

		Eventually(s.chart).WithArguments("web").Should(HaveField("Annotations", HaveKey("pennant.dev/mended-at")))
		Expect(s.blob(blob.Digest(archive))).To(BeEquivalentTo(archive))
	})

	DescribeTable("is refused, with nothing changed,",
		func(bad func() messaging.Assignment, reason, message string) {
			good := assignment("web", manifests("a"))
			s.install(good)
			writes := s.writes.List()

			s.assign(bad())
			refused := ConsistOf(And(HaveField("App", good.App), HaveField("Digest", bad().Digest),
				HaveField("Reason", reason), HaveField("Message", ContainSubstring(message))))
			Eventually(s.report).Should(HaveField("Refusals", refused))
			s.awaitRepeats()
			Expect(s.report().Refusals).To(refused)
			Expect(s.writes.List()).To(Equal(writes))

			s.assign()
			Eventually(s.report).Should(HaveField("Refusals", BeEmpty()))
		},
		Entry("if it has a field from a later release", func() messaging.Assignment {
			return rawAssignment("web", []byte(`{"targetNamespace":"web","fromTheFuture":{}}`))
		}, agentv1.ReasonUnsupported, `unknown field "fromTheFuture"`),
		Entry("if the API server rejects the change", func() messaging.Assignment {
			content := manifests("b")
			content.Chart.Adopt = "Always"
			return assignment("web", content)
		}, agentv1.ReasonRefused, "spec.adopt"),
		Entry("if the API server rejects what would replace the object", func() messaging.Assignment {
			content := manifests("b")
			content.TargetNamespace = "Not_A_Namespace"
			return assignment("web", content)
		}, agentv1.ReasonRefused, "spec.targetNamespace"),
		Entry("if the API server rejects an object of another kind", func() messaging.Assignment {
			return assignment("web", natsOfSize(2))
		}, agentv1.ReasonRefused, "odd number"),
	)

	DescribeTable("has the old workload removed first, keeping its data,",
		func(change func(*messaging.Content)) {
			content := manifests("a")
			old := assignment("web", content)
			s.install(old)

			change(&content)
			next := assignment("web", content)
			s.assign(next)
			Eventually(s.chart).WithArguments("web").Should(HaveField("Spec.Remove", Equal(&agentv1.Removal{})))
			s.awaitRepeats()
			Eventually(s.installations).Should(ConsistOf(And(HaveField("Stamp", old.Stamp), HaveField("Removing", true))))

			Expect(cluster.Delete(ctx, s.mustChart("web"))).To(Succeed())
			s.install(next)
		},
		Entry("when the target namespace differs", func(content *messaging.Content) { content.TargetNamespace = "other" }),
		Entry("when the release name differs", func(content *messaging.Content) { content.Chart.ReleaseName = "other" }),
		Entry("when the kind differs", func(content *messaging.Content) { *content = natsOfSize(1) }),
	)
})
