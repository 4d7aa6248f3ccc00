package server_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// plus adds fields to the spec of an App.
func plus(spec, fields string) string { return strings.TrimSuffix(spec, "}") + ", " + fields + "}" }

func annotate(target client.Object, key, value string) {
	GinkgoHelper()
	patch(target, fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, key, value))
}

func inPhase(phase fleetv1.RolloutPhase, target int64) OmegaMatcher {
	return HaveField("Status.Rollout", HaveValue(And(HaveField("Phase", phase), HaveField("Target", target))))
}

var _ = Describe("A staged rollout", Ordered, func() {
	var canary, shop *agent
	web := appNamed("staged")
	edit := func(value, timeout string) {
		apply("staged", plus(settings("{names: [canary, second]}", value),
			"rollout: {timeout: "+timeout+", stages: [{name: canary, clusters: {names: [canary]}}, {name: rest, approval: Manual}]}"))
	}
	approve := func(target int64) {
		GinkgoHelper()
		Eventually(current(web)).Should(inPhase(fleetv1.PhaseAwaitingApproval, target))
		app, err := current(web)()
		Expect(err).NotTo(HaveOccurred())
		annotate(app, fleetv1.AnnotationApproved, app.Approval("rest"))
		Eventually(current(web)).Should(And(inPhase(fleetv1.PhaseComplete, target), beReady()))
	}
	BeforeAll(func() { canary, shop = join("canary", nil), join("second", nil) })

	It("reaches a stage only once that is approved, for each revision anew", func() {
		edit("one", "10m")
		approve(1)
		edit("two", "10m")
		Eventually(current(web)).Should(inPhase(fleetv1.PhaseAwaitingApproval, 2))
		Expect(canary.runs("staged")()).To(ContainSubstring("two"))
		Expect(shop.runs("staged")()).To(ContainSubstring("one"))

		approve(2)
		Expect(shop.runs("staged")()).To(ContainSubstring("two"))
	})

	It("rolls the canary back as soon as it is unhealthy, and says why", func() {
		edit("broken", "10m")
		Eventually(current(web)).Should(And(inPhase(fleetv1.PhaseRolledBack, 2), haveCondition("Stalled", "True", "RolledBack"),
			HaveField("Status.Rollout.Message",
				HavePrefix("Revision 3 failed in stage canary on canary (0 allowed): Pod web-1 keeps crashing"))))
		Eventually(canary.runs("staged")).Should(ContainSubstring("two"))
		Expect(shop.changed()).To(Equal(2))
	})

	It("is undone on request", func() {
		annotate(web, fleetv1.AnnotationUndo, fleetv1.UndoRequest(1))
		Eventually(shop.runs("staged")).Should(ContainSubstring("one"))
		Eventually(canary.runs("staged")).Should(ContainSubstring("one"))
	})

	It("leaves a pinned cluster on its revision, and is ready without it", func() {
		patch(clusterNamed("second"), `{"spec": {"pins": [{"app": "default/staged", "revision": 2, "reason": "INC-42"}]}}`)
		Eventually(entry("second", "staged")).
			Should(inState(fleetv1.StateHeld, HaveField("Revision", int64(2)), HaveField("Message", ContainSubstring("INC-42"))))

		edit("four", "10m")
		Eventually(current(web)).Should(And(inPhase(fleetv1.PhaseAwaitingApproval, 4), beReady()))
		Expect(shop.runs("staged")()).To(ContainSubstring("two"))
	})

	It("sends a cordon, and ends it on time", func() {
		until := time.Now().Add(5 * time.Second).UTC().Format(time.RFC3339)
		patch(clusterNamed("canary"), `{"spec": {"cordons": [{"reason": "debugging"}]}}`)
		Eventually(canary.gate("staged")).Should(HaveField("Cordon", HaveValue(HaveField("Reason", "debugging"))))
		Eventually(entry("canary", "staged")).Should(inState(fleetv1.StateHeld, HaveField("HeldBy", fleetv1.HoldCordon)))

		patch(clusterNamed("canary"), `{"spec": {"cordons": [{"until": "`+until+`"}]}}`)
		Eventually(entry("canary", "staged")).Should(inState(fleetv1.StateReady))
		Eventually(canary.gate("staged")).Should(BeZero())
	})

	It("refuses a window that can never open, and a time zone that does not exist", func() {
		windowed := func(start string) string {
			return plus(settings("{names: [canary]}", "one"), "rollout: {onFailure: Halt, windows: [{start: '"+start+"', duration: 1h}]}")
		}
		apply("windowed", windowed("0 2 30 2 *"))
		Eventually(current(appNamed("windowed"))).Should(And(haveCondition("Stalled", "True", "InvalidSpec"),
			HaveField("Status.Conditions", ContainElement(HaveField("Message", HavePrefix("spec.rollout.windows[0]: start"))))))

		apply("windowed", windowed("0 2 * * *"))
		Eventually(current(appNamed("windowed"))).Should(inPhase(fleetv1.PhaseComplete, 1))
		patch(clusterNamed("canary"), `{"spec": {"timeZone": "Europe/Atlantis"}}`)
		Eventually(entry("canary", "windowed")).
			Should(inState(fleetv1.StateFailed, HaveField("Message", ContainSubstring("spec.timeZone"))))
		patch(clusterNamed("canary"), `{"spec": {"timeZone": "Europe/Lisbon"}}`)
		Eventually(canary.gate("windowed")).Should(HaveField("TimeZone", "Europe/Lisbon"))
	})
})

var _ = Describe("An App on ten clusters", Ordered, func() {
	var agents []*agent
	wide := appNamed("wide")
	changes := func() (total int) {
		for _, a := range agents {
			total += a.changed()
		}
		return total
	}
	unconfirmed := And(haveCondition("Stalled", "True", "RemovalUnconfirmed"), HaveField("Status.Removal.Unconfirmed", int32(10)))
	everywhere := func() {
		GinkgoHelper()
		apply("wide", settings("{matchLabels: {size: wide}}", "one"))
		Eventually(current(wide)).Should(And(beReady(), HaveField("Status.Summary.Ready", int32(10))))
		for _, a := range agents { // their statuses follow the App's
			Eventually(entry(a.name, "wide")).Should(inState(fleetv1.StateReady))
		}
	}
	BeforeAll(func() {
		for i := range 10 {
			agents = append(agents, join(fmt.Sprint("wide-", i), map[string]string{"size": "wide"}))
		}
		everywhere()
	})

	It("survives a typo in its selector", func() {
		apply("wide", settings("{matchLabels: {size: wdie}}", "one"))
		Eventually(current(wide)).Should(unconfirmed)

		everywhere()
		Expect(changes()).To(Equal(10))
	})

	It("leaves them once that is confirmed", func() {
		apply("wide", settings("{names: [nowhere]}", "one"))
		Eventually(current(wide)).Should(unconfirmed)
		app, err := current(wide)()
		Expect(err).NotTo(HaveOccurred())

		annotate(wide, fleetv1.AnnotationConfirmRemoval, fleetv1.ConfirmEdit(app.Generation))
		Eventually(changes).Should(Equal(20))
		everywhere()
	})

	It("is taken off a decommissioned one without being asked", func() {
		patch(clusterNamed("wide-0"), `{"spec": {"decommission": {}}}`)
		Eventually(entry("wide-0", "wide")).Should(BeNil())
		Expect(agents[0].runs("wide")()).To(BeEmpty())

		patch(clusterNamed("wide-0"), `{"spec": {"decommission": null}}`)
		Eventually(agents[0].runs("wide")).ShouldNot(BeEmpty())
		everywhere()
	})

	It("waits when deleted, and with policy Keep goes without uninstalling", func() {
		before := changes()
		remove(wide)
		Eventually(current(wide)).Should(unconfirmed)

		patch(wide, `{"spec": {"removal": {"policy": "Keep"}}}`)
		gone(appNamed("wide"))
		Eventually(entry("wide-9", "wide")).Should(inState(fleetv1.StateUnclaimed))
		Expect(changes()).To(Equal(before))
	})

	It("is removed, once unclaimed, from the one cluster where that is asked for", func() {
		before := changes()
		unclaimed, err := entry("wide-9", "wide")()
		Expect(err).NotTo(HaveOccurred())

		annotate(clusterNamed("wide-9"), fleetv1.AnnotationRemoveUnclaimed,
			fleetv1.UnclaimedRemoval(unclaimed.AppReference, unclaimed.Stamp))
		Eventually(entry("wide-9", "wide")).Should(BeNil())
		Eventually(current(clusterNamed("wide-9"))).Should(HaveField("Annotations", BeEmpty()))
		Expect(changes()).To(Equal(before + 1))
	})
})
