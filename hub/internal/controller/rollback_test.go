package controller_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

func (w *world) undo(to int64) {
	w.do("undo", func() { w.annotate(fleetv1.AnnotationUndo, fleetv1.UndoRequest(to)) })
}

func (w *world) confirm() {
	w.do("confirm", func() { w.annotate(fleetv1.AnnotationConfirmRemoval, fleetv1.ConfirmEdit(w.app.Generation)) })
}

func (w *world) state(name string) fleetv1.AppState { return w.storedEntry(name).State }

var _ = Describe("A rollback", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld("{}", "a0", "b1")
		w.push(sound)
		w.wait(2)
	})
	holds := func(revision int64, rollback bool) OmegaMatcher {
		return And(HaveField("Revision", revision), HaveField("Rollback", rollback))
	}

	It("is marked as one, also through a cordon, until the next change", func() {
		w.undo(1)
		Expect(w.site("a0").held).To(holds(1, true))
		w.do("cordon", func() { w.setCordon("a0", &agentv1.Cordon{}) })
		Expect(w.site("a0").held).To(And(holds(1, true), HaveField("Gate.Cordon", Not(BeNil()))))
		w.do("resume", w.resume)
		Expect(w.site("b1").held).To(holds(2, false))
	})

	It("is what a pin to an older revision is, and neither unpinning nor restoring an earlier spec", func() {
		w.do("pin", func() { w.site("a0").pin = &fleetv1.Pin{Revision: 1} })
		Expect(w.site("a0").held).To(holds(1, true))
		w.do("unpin", func() { w.site("a0").pin = nil })
		Expect(w.site("a0").held).To(holds(2, false))
		w.do("revert", func() { w.revert(1) })
		Expect(w.site("a0").held).To(holds(1, false))
	})

	It("names the clusters that are not back, and is repeated on them by another undo", func() {
		w.site("a0").hookFailsAt = w.app.Status.Rollout.Serial + 1
		w.cut("b1")
		w.undo(1)
		w.wait(2)
		Expect(w.app.Status.Rollout.Message).To(ContainSubstring("undone. 2 clusters are not back on revision 1 (a0, b1);"))
		w.heal("b1")
		w.wait(2)
		Expect(w.app.Status.Rollout).To(And(
			HaveField("NotRolledBack", int32(1)), HaveField("Message", ContainSubstring("1 cluster is not back on revision 1 (a0);"))))

		w.undo(1)
		w.wait(2)
		Expect(w.site("a0").held).To(holds(1, true))
		Expect(w.app.Status.Rollout).To(And(
			HaveField("NotRolledBack", BeZero()), HaveField("Message", ContainSubstring("Clusters are back on revision 1;"))))
	})
})

var _ = Describe("Resuming", func() {
	DescribeTable("gives a new serial to a cluster whose hook has failed",
		func(spec string, pin *fleetv1.Pin) {
			w := newWorld(spec, "a0", "b0", "c1")
			w.site("a0").hookFailsAt = w.app.Status.Rollout.Serial + 1
			w.edit(sound)
			w.site("a0").pin = pin
			w.wait(3)
			Expect(w.storedEntry("a0").Reason).To(Equal(agentv1.ReasonHookFailed))

			w.do("resume", w.resume)
			w.wait(20)
			Expect(w.site("a0").running).To(Equal(w.revisions[2]))
			Expect(w.state("c1")).To(Equal(fleetv1.StateReady))
		},
		Entry("in an App with no rollout", "{}", nil),
		Entry("that is pinned", staged, &fleetv1.Pin{Revision: 2}),
		Entry("in a stage that tolerates the failure", "rollout: {maxFailures: 1, "+canary+"}", nil),
		Entry("after a rollout that tolerated it", "rollout: {maxFailures: 1}", nil),
		Entry("in a rollout that halted", "rollout: {onFailure: Halt, "+canary+"}", nil),
	)

	It("keeps the serial if no hook has failed", func() {
		w := newWorld(staged, "a0")
		w.do("resume", w.resume)
		Expect(w.site("a0").held.Serial).To(BeEquivalentTo(1))
	})
})

var _ = Describe("A revision that renders no object", func() {
	It("holds the rollout at the canary until it is confirmed, for that revision alone", func() {
		w := newWorld(staged, "a0", "b1")
		w.push(empty)
		w.wait(60)
		Expect(w.app.Status.Rollout).To(And(HaveField("Phase", fleetv1.PhaseProgressing), HaveField("Stage", "canary")))
		Expect(w.app.Status.Removal.UnconfirmedEmpty).To(BeEquivalentTo(1))

		w.confirm()
		w.wait(20)
		Expect(w.app.Status.Rollout.Stable).To(BeEquivalentTo(2))
		Expect(w.site("b1").running).To(HaveSuffix(string(empty)))
		Expect(w.app.Status.Removal.AwaitsConfirmation()).To(BeFalse())

		w.push(sound)
		w.wait(20)
		w.push(empty)
		Expect(w.storedEntry("a0").Reason).To(Equal(agentv1.ReasonReleaseEmpty))
	})

	It("stops waiting once a corrected revision is on its way", func() {
		w := newWorld(staged, "a0", "b1")
		w.push(empty)
		w.onSend = func(*site, *messaging.Assignment) { Expect(w.app.Status.Removal.UnconfirmedEmpty).To(BeZero()) }
		w.push(sound)
		w.wait(20)
		Expect(w.app.Status.Rollout.Stable).To(BeEquivalentTo(3))
	})

	It("can be confirmed for a cluster that is pinned to it", func() {
		w := newWorld("{}", "a0")
		w.push(empty)
		w.push(sound)
		w.do("pin", func() { w.site("a0").pin = &fleetv1.Pin{Revision: 2} })
		Expect(w.app.Status.Removal.UnconfirmedEmpty).To(BeEquivalentTo(1))
		w.confirm()
		Expect(w.site("a0").running).To(HaveSuffix(string(empty)))
	})
})
