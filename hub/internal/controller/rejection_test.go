package controller_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/controller/revision"
	"pennant.dev/pennant/hub/internal/rollout"
)

// inputs are what a revision is made from. One that contains "bad" makes the revision impossible to install.
type inputs struct{ spec, chart, password, address string }

func (w *world) inputsOf(revision int64) inputs { return w.inputs[revision] }

// revisionOf returns the revision with these inputs, which it makes if need be.
func (w *world) revisionOf(in inputs) int64 {
	for number, known := range w.inputs {
		if known == in {
			return number
		}
	}
	kind, number := sound, int64(len(w.revisions)+1)
	if strings.Contains(fmt.Sprint(in), "bad") {
		kind = rejected
	}
	w.edits++
	w.revisions[number], w.inputs[number] = fmt.Sprintf("%04d %s", w.edits, kind), in
	return number
}

// freeze does as the revision controller when the App's inputs have become these.
func (w *world) freeze(in inputs) {
	if in.spec != w.inputsOf(w.latest.Revision).spec {
		w.app.Generation++
	}
	w.resolve(in)
}

// resolve makes these inputs the latest revision, for the App's present generation.
func (w *world) resolve(in inputs) {
	newest := w.revisionOf(in)
	if status := w.app.Status.Rollout; rollout.NeedsValuesOnStable(status, newest, revision.PartsOf(w.appRevisions())) {
		stable := w.inputsOf(status.Stable)
		w.revisionOf(inputs{stable.spec, stable.chart, in.password, in.address})
	}
	w.latest = &fleetv1.Latest{Generation: w.app.Generation, Revision: newest}
}

var _ = Describe("After a change was rejected", func() {
	var w *world
	first := firstInputs
	play := func(spec string, steps ...inputs) {
		w = newWorld(spec, "a0", "b1")
		for _, in := range steps {
			w.do(fmt.Sprint("inputs: ", in), func() { w.freeze(in) })
			w.wait(10)
		}
	}
	running := func() []inputs {
		return []inputs{w.inputsOf(w.site("a0").held.Revision), w.inputsOf(w.site("b1").held.Revision)}
	}
	JustAfterEach(func() { GinkgoWriter.Println(strings.Join(w.log, "\n")) })

	DescribeTable("clusters get",
		func(failing, then, wanted inputs) {
			play(staged, failing)
			w.log = nil
			w.do("the next change", func() { w.freeze(then) })
			w.wait(10)
			Expect(running()).To(HaveEach(wanted))
			Expect(w.app.Status.Rollout.Withheld != nil).To(Equal(wanted != then))
			Expect(w.app.Status.Rollout.Rejected).To(ConsistOf(int64(2)), "something else was tried, and failed")
		},
		Entry("a new password without the rejected spec", inputs{"bad", "1.0", "password", "address"},
			inputs{"bad", "1.0", "new", "address"}, inputs{"spec", "1.0", "new", "address"}),
		Entry("a new password without the rejected chart", inputs{"spec", "bad", "password", "address"},
			inputs{"spec", "bad", "new", "address"}, inputs{"spec", "1.0", "new", "address"}),
		Entry("the chart that replaces the rejected one", inputs{"spec", "bad", "password", "address"},
			inputs{"spec", "1.2", "password", "address"}, inputs{"spec", "1.2", "password", "address"}),
		Entry("the password that replaces the rejected one", inputs{"spec", "1.0", "bad", "address"},
			inputs{"spec", "1.0", "new", "address"}, inputs{"spec", "1.0", "new", "address"}),
		Entry("an edit of the rejected spec, with the chart that came with it", inputs{"bad", "2.0", "password", "address"},
			inputs{"fixed", "2.0", "password", "address"}, inputs{"fixed", "2.0", "password", "address"}),
		Entry("no newer chart under the rejected spec", inputs{"bad", "1.0", "password", "address"},
			inputs{"bad", "1.1", "password", "address"}, first),
		Entry("no edit that keeps the rejected chart", inputs{"spec", "bad", "password", "address"},
			inputs{"edited", "bad", "password", "address"}, first),
		Entry("no other Secret beside the rejected one", inputs{"spec", "1.0", "bad", "address"},
			inputs{"spec", "1.0", "bad", "new"}, first),
	)

	It("passwords go on arriving, and one that fails is rolled back too", func() {
		play(staged, inputs{"bad", "1.0", "password", "address"}, inputs{"bad", "1.0", "second", "address"},
			inputs{"bad", "1.0", "bad", "address"})
		Expect(running()).To(HaveEach(inputs{"spec", "1.0", "second", "address"}))
		w.do("rotate back", func() { w.freeze(inputs{"bad", "1.0", "password", "address"}) })
		w.wait(10)
		Expect(running()).To(HaveEach(first))
		Expect(w.app.Status.Rollout.Withheld).To(HaveField("Message", HavePrefix("Revision 2 is not rolled out: it was rejected")))
	})

	It("a halted rollout stays as it is when a Secret is rotated", func() {
		failing := inputs{"bad", "1.0", "password", "address"}
		play("rollout: {onFailure: Halt, "+canary+"}", failing, inputs{"bad", "1.0", "new", "address"})
		Expect(running()).To(Equal([]inputs{failing, first}))
		Expect(w.app.Status.Rollout.Withheld).To(HaveField("Message", ContainSubstring("None of its changes reaches the clusters")))
	})

	It("undoing a halted rollout lets the password that was withheld through", func() {
		play("rollout: {onFailure: Halt, "+canary+"}", inputs{"bad", "1.0", "password", "address"}, inputs{"bad", "1.0", "new", "address"})
		w.do("undo", func() { w.annotate(fleetv1.AnnotationUndo, fleetv1.UndoRequest(1)) })
		w.freeze(inputs{"bad", "1.0", "new", "address"})
		w.wait(10)
		Expect(running()).To(HaveEach(inputs{"spec", "1.0", "new", "address"}))
	})

	It("it is not forgotten, however many passwords fail meanwhile", func() {
		play(staged, inputs{"undone", "1.0", "password", "address"})
		w.do("undo", func() { w.annotate(fleetv1.AnnotationUndo, fleetv1.UndoRequest(1)) })
		for i := range 20 {
			w.do("rotate", func() { w.freeze(inputs{"undone", "1.0", fmt.Sprint("bad ", i), "address"}) })
			w.wait(2)
		}
		w.do("rotate", func() { w.freeze(inputs{"undone", "1.0", "new", "address"}) })
		w.wait(10)
		Expect(running()).To(HaveEach(inputs{"spec", "1.0", "new", "address"}))
	})

	It("an edit of the selector alone does not bring it back", func() {
		play(staged, inputs{"bad", "1.0", "password", "address"}, inputs{"bad", "1.1", "password", "address"})
		w.do("edit the selector", func() { w.revert(w.latest.Revision) })
		Expect(running()).To(HaveEach(first))
	})

	It("a request to resume waits for the edit that is being fetched", func() {
		play(staged, inputs{"spec", "1.1", "password", "address"})
		w.do("undo", func() { w.annotate(fleetv1.AnnotationUndo, fleetv1.UndoRequest(1)) })
		w.do("edit, and resume", func() { w.app.Generation++; w.resume() })
		edited := inputs{"edited", "1.1", "password", "address"}
		w.do("the source answers", func() { w.freeze(edited) })
		w.wait(10)
		Expect(running()).To(HaveEach(edited))
	})
})
