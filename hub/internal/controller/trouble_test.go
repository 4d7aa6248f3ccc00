package controller_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

func (w *world) phase() fleetv1.RolloutPhase { return w.app.Status.Rollout.Phase }

// revisionsHeld returns the revision that each cluster holds, in name order.
func (w *world) revisionsHeld() (revisions []int) {
	for _, s := range w.sites {
		revisions = append(revisions, int(s.held.Revision))
	}
	return revisions
}

var _ = Describe("A rollout in trouble", func() {
	var w *world
	JustAfterEach(func() { GinkgoWriter.Println(strings.Join(w.log, "\n")) })

	It("rolls back a cluster that missed the rollback, though another rollout has begun", func() {
		w = newWorld("rollout: {stages: [{name: canary}, {name: rest, approval: Manual}]}", "a0", "b1", "c1")
		w.push(failsLater)
		w.approve("rest")
		w.cut("c1")
		w.wait(1)
		w.do("undo", func() {
			w.site("b1").silent = true
			w.annotate(fleetv1.AnnotationUndo, fleetv1.UndoRequest(1))
		})
		w.push(sound)
		w.wait(5)
		Expect(w.revisionsHeld()).To(Equal([]int{3, 2, 1}))

		w.heal("b1")
		Expect(w.revisionsHeld()).To(Equal([]int{3, 1, 1}))
	})

	It("rolls back a fix that is as bad as the revision that it superseded", func() {
		w = newWorld("rollout: {maxFailures: 1, "+canary+"}", "a0", "b1")
		w.push(neverStarts)
		w.wait(3)
		w.app.Spec.Rollout.MaxFailures = 0
		w.push(neverStarts)
		w.wait(1)
		Expect(w.phase()).To(Equal(fleetv1.PhaseRolledBack))
		Expect(w.revisionsHeld()).To(Equal([]int{1, 1}))
	})

	It("halts on a fix that is as bad as the revision that it had halted on", func() {
		w = newWorld("rollout: {onFailure: Halt, "+canary+"}", "a0", "b1")
		for range 2 {
			w.push(neverStarts)
			w.wait(1)
			Expect(w.phase()).To(Equal(fleetv1.PhaseHalted))
		}
	})

	It("goes on excusing a cluster that was failing before the revision that it superseded", func() {
		w = newWorld(staged, "a0", "b0", "c1")
		w.do("b0 sickens", func() { w.site("b0").sick = true })
		w.push(sound)
		w.wait(3)
		w.push(sound)
		w.wait(20)
		Expect(w.phase()).To(Equal(fleetv1.PhaseComplete))
	})

	It("does not fail a cluster that is dark at its timeout, and not yet known to be", func() {
		w = newWorld(staged, "a0", "b1")
		w.push(sound)
		w.do("a0 goes dark", func() { w.site("a0").silent, w.site("a0").unnoticed = true, true })
		w.wait(15)
		Expect(w.phase()).To(Equal(fleetv1.PhaseProgressing))

		w.do("the hub notices", func() { w.site("a0").unnoticed = false })
		Expect(w.app.Status.Rollout.Blockers).To(ConsistOf("a0"))
	})

	It("is held by a late canary that goes silent on its turn, until it is resumed", func() {
		w = newWorld("rollout: {stages: [{name: canary, maxConcurrent: 1}, {name: rest, soak: 5m}]}", "a0", "b0", "c0", "d1")
		w.cut("b0")
		w.cut("c0")
		w.push(sound)
		w.wait(3)
		w.heal("b0")
		w.cut("b0")
		w.heal("c0")
		w.wait(30)
		Expect(w.app.Status.Rollout.Blockers).To(ConsistOf("b0"))

		w.do("resume", w.resume)
		w.wait(2)
		Expect(w.phase()).To(Equal(fleetv1.PhaseComplete))
	})

	It("is not held by a canary that goes silent after its stage has passed", func() {
		w = newWorld("rollout: {stages: [{name: canary}, {name: rest, soak: 5m}]}", "a0", "b0", "c1")
		w.do("b0 sickens", func() { w.site("b0").sick = true })
		w.push(sound)
		w.wait(12)
		w.cut("a0")
		w.cut("b0")
		w.wait(5)
		Expect(w.phase()).To(Equal(fleetv1.PhaseComplete))
	})

	It("soaks anew if the only cluster that was soaking is set aside", func() {
		w = newWorld(staged, "a0", "b0", "c1")
		w.cut("b0")
		w.push(failsLater)
		w.wait(1)
		w.do("pin a0", func() { w.site("a0").pin = &fleetv1.Pin{Revision: 1} })
		w.wait(10)
		w.heal("b0")
		w.wait(10)
		Expect(w.phase()).To(Equal(fleetv1.PhaseRolledBack))
		Expect(w.log).NotTo(ContainElement(ContainSubstring("c1 takes")))
	})

	It("passes over a cluster on which the selector fails", func() {
		w = newWorld("rollout: {stages: [{name: canary, maxConcurrent: 1}]}", "a0", "b0", "c1")
		w.site("a0").selectorFails = true
		w.push(sound)
		w.wait(5)
		Expect(w.phase()).To(Equal(fleetv1.PhaseComplete))
		Expect(w.revisionsHeld()).To(Equal([]int{1, 2, 2}))
	})

	It("takes clusters in turn, and fails none, when their Secret comes after the timeout", func() {
		w = newWorld("rollout: {stages: [{name: all, maxConcurrent: 1}]}", "a0", "b0")
		lack := func(lacks bool) { w.site("a0").lacksSecret, w.site("b0").lacksSecret = lacks, lacks }
		lack(true)
		w.push(sound)
		w.wait(20)
		Expect(w.phase()).To(Equal(fleetv1.PhaseBlocked))

		w.do("the Secret is made", func() { lack(false) })
		Expect(w.revisionsHeld()).To(Equal([]int{2, 1}))
		w.wait(2)
		Expect(w.phase()).To(Equal(fleetv1.PhaseComplete))
	})

	DescribeTable("still rolls back after a typo that was made and corrected meanwhile",
		func(mistype func(wrong bool)) {
			w = newWorld("{removal: {confirmAbove: 0}, "+staged+"}", "a0", "b1")
			w.push(neverStarts)
			w.do("typo", func() { mistype(true) })
			w.wait(2)
			w.do("correction", func() { mistype(false) })
			w.wait(11)
			Expect(w.phase()).To(Equal(fleetv1.PhaseRolledBack))
		},
		Entry("that makes the spec invalid", func(wrong bool) { w.setInvalid(wrong) }),
		Entry("that makes the selector fail", func(wrong bool) { w.site("a0").selectorFails, w.site("b1").selectorFails = wrong, wrong }),
		Entry("that selects nothing", func(wrong bool) { w.deselected["a0"], w.deselected["b1"] = wrong, wrong }),
	)
})
