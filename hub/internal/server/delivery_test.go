package server_test

import (
	"encoding/base64"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

var _ = Describe("Delivery", func() {
	It("renders for each selected cluster, and again when its values change", func() {
		one, two := join("render-1", map[string]string{"suite": "render"}), join("render-2", map[string]string{"suite": "render"})
		patch(clusterNamed("render-1"), `{"spec": {"values": {"store": 4711}}}`)
		apply("render", settings("{matchLabels: {suite: render}}", "store-${{ cluster.values.store }}"))

		Eventually(one.runs("render")).Should(ContainSubstring("store-4711"))
		Eventually(entry("render-2", "render")).Should(inState(fleetv1.StateFailed,
			HaveField("Reason", "RenderFailed"), HaveField("Message", ContainSubstring(`.data.value: expression "cluster.values.store"`))))
		Eventually(current(appNamed("render"))).Should(haveCondition("Ready", "False", "RenderFailed"))
		Expect(two.changed()).To(BeZero())

		patch(clusterNamed("render-2"), `{"spec": {"values": {"store": 12}}}`)
		Eventually(two.runs("render")).Should(ContainSubstring("store-12"))
		Eventually(current(appNamed("render"))).Should(And(beReady(), HaveField("Status.Summary", &fleetv1.Summary{Selected: 2, Ready: 2})))
		Expect(one.changed()).To(Equal(1))
	})

	It("goes on without a silent cluster, which catches up on return", func() {
		near, far := join("near", nil), join("far", nil)
		apply("silence", settings("{names: [near, far]}", "one"))
		Eventually(entry("far", "silence")).Should(inState(fleetv1.StateReady))

		far.goDark()
		Expect(current(clusterNamed("far"))()).
			To(And(haveCondition("Ready", "Unknown", "Silent"), HaveField("Status.LastSeen", Not(BeNil()))))
		Expect(entry("far", "silence")()).To(inState(fleetv1.StateReady))
		apply("silence", settings("{names: [near, far]}", "two"))
		Eventually(near.runs("silence")).Should(ContainSubstring("two"))
		Eventually(current(appNamed("silence"))).Should(And(haveCondition("Ready", "True", "SomeClustersSilent"),
			HaveField("Status.Summary", &fleetv1.Summary{Selected: 2, Ready: 1, Unknown: 1}),
			HaveField("Status.Rollout.Running", []int64{1, 2})))

		far.heal()
		Eventually(far.runs("silence")).Should(ContainSubstring("two"))
		Eventually(current(appNamed("silence"))).Should(beReady())
		Eventually(current(clusterNamed("far"))).Should(And(beReady(), HaveField("Status.LastSeen", BeNil())))
	})

	It("counts a cluster whose API server is down as silent", func() {
		headless := join("headless", nil)
		apply("headless", settings("{names: [headless]}", "one"))
		Eventually(current(appNamed("headless"))).Should(beReady())

		headless.change(func() { headless.apiError = "connection refused" })
		Eventually(current(clusterNamed("headless"))).Should(And(
			haveCondition("Connected", "True", "Connected"), haveCondition("APIAvailable", "False", "APIUnavailable")))
		Eventually(current(appNamed("headless"))).Should(haveCondition("Ready", "Unknown", "AllClustersSilent"))
	})

	It("holds back only the cluster whose Secret is missing, and follows a rotation with no new revision", func() {
		has, lacks := join("has", nil), join("lacks", nil)
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "pull-has"},
			Type:       corev1.SecretTypeBasicAuth, StringData: map[string]string{"password": "first"},
		}
		Expect(api.Client.Create(ctx, secret)).To(Succeed())
		apply("secrets", `{clusters: {names: [has, lacks]}, nats: {}, secrets: [{name: pull, from: "pull-${{ cluster.name }}"}]}`)
		holding := func(password string) OmegaMatcher {
			return ContainSubstring(`{"name":"pull","type":"kubernetes.io/basic-auth","data":{"password":%q}}`,
				base64.StdEncoding.EncodeToString([]byte(password)))
		}

		Eventually(has.runs("secrets")).Should(holding("first"))
		Eventually(entry("lacks", "secrets")).Should(inState(fleetv1.StateFailed, HaveField("Reason", "SecretNotFound")))
		patch(secret, `{"stringData": {"password": "second"}}`)
		Eventually(has.runs("secrets")).Should(holding("second"))
		Expect(current(appNamed("secrets"))()).
			To(HaveField("Status.Rollout", And(HaveField("Target", int64(1)), HaveField("Serial", int64(1)))))
		Expect(lacks.changed()).To(BeZero())
	})

	It("places by facts, and removes nothing when the expression fails", func() {
		small := join("small", nil)
		apply("facts", settings(`{names: [small], expression: "cluster.facts.nodes == 1"}`, "one"))
		Eventually(current(appNamed("facts"))).Should(beReady())

		apply("facts", settings(`{names: [small], expression: "cluster.labels.missing == 'x'"}`, "one"))
		Eventually(current(appNamed("facts"))).Should(haveCondition("Ready", "False", "SelectorFailed"))
		apply("facts", settings(`{names: [small], expression: "cluster.nmae == 'x'"}`, "one"))
		Eventually(current(appNamed("facts"))).Should(haveCondition("Stalled", "True", "InvalidSpec"))
		Expect(small.changed()).To(Equal(1))
	})

	It("lets an agent pull content that is too large to ride along", func(ctx SpecContext) {
		bulk := join("bulk", nil)
		bulk.change(func() { bulk.stalled = true })
		apply("bulk", settings("{names: [bulk]}", strings.Repeat("x", 400_000)))
		Eventually(bulk.offered).Should(HaveLen(1))

		offer := bulk.offered()[0]
		Expect(offer.Content).To(BeEmpty())
		Expect(bulk.session.Fetch(ctx, offer.App, offer.Digest)).To(WithTransform(blob.Digest, Equal(offer.Digest)))
	})

	It("tells an agent to drop an assignment that no longer stands", func() {
		slow := running("withdrawn")
		slow.change(func() { slow.stalled = true })
		apply("withdrawn", settings("{names: [withdrawn]}", "two"))
		Eventually(slow.offered).Should(ConsistOf(HaveField("Revision", int64(2))))

		annotate(appNamed("withdrawn"), fleetv1.AnnotationPaused, "")
		Eventually(slow.offered).Should(BeEmpty())
	})

	It("gives a cluster no more than the limit of Apps, until there is room", func() {
		crowded := join("crowded", nil)
		crowded.change(func() {
			for i := range messaging.MaxApps {
				filler := messaging.Assignment{App: reference(fmt.Sprint("filler-", i))}
				filler.Digest, filler.RevisionDigest = blob.Digest(nil), blob.Digest(nil)
				crowded.held[filler.App] = filler
			}
		})
		Eventually(entry("crowded", "filler-0")).Should(inState(fleetv1.StateUnclaimed))
		apply("one-more", settings("{names: [crowded]}", "one"))
		Eventually(current(appNamed("one-more"))).Should(haveCondition("Ready", "False", "LimitExceeded"))

		crowded.change(func() { clear(crowded.held) })
		Eventually(current(appNamed("one-more"))).Should(beReady())
	})

	It("honours no App outside the admin namespaces", func() {
		guarded := join("guarded", nil)
		apply("team/root", settings("{names: [guarded]}", "one"))

		Eventually(current(appNamed("team/root"))).
			Should(And(haveCondition("Ready", "False", "NotGranted"), haveCondition("Stalled", "True", "NotGranted")))
		remove(appNamed("team/root"))
		gone(appNamed("team/root"))
		Expect(guarded.changed()).To(BeZero())
	})
})
