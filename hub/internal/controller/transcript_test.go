package controller_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

var update = flag.Bool("update", false, "rewrite the transcripts under testdata")

const (
	canary = "stages: [{name: canary, soak: 5m}, {name: rest, maxConcurrent: 50%}]"
	staged = "rollout: {" + canary + "}"
)

func (w *world) push(kind quality) { w.do("edit: "+string(kind), func() { w.edit(kind) }) }
func (w *world) cut(name string)   { w.do(name+" goes silent", func() { w.site(name).silent = true }) }
func (w *world) heal(name string)  { w.do(name+" returns", func() { w.site(name).silent = false }) }

var _ = DescribeTable("A whole rollout",
	func(name, spec string, play func(*world)) {
		w := newWorld(spec, "a0", "b1", "c1", "d1")
		play(w)
		w.wait(30)

		golden, transcript := filepath.Join("testdata", name+".txt"), spec+"\n\n"+strings.Join(w.log, "\n")+"\n"
		if *update {
			Expect(os.WriteFile(golden, []byte(transcript), 0o600)).To(Succeed())
		}
		Expect(os.ReadFile(golden)).To(BeEquivalentTo(transcript))
	},
	Entry("goes stage by stage, and waits for approval", "approved",
		"rollout: {stages: [{name: canary, soak: 5m}, {name: rest, maxConcurrent: 50%, approval: Manual}]}", func(w *world) {
			w.push(sound)
			w.do("approve rest", func() { w.approve("rest") })
			w.push(sound)
			w.wait(20)
			w.do("approve rest", func() { w.approve("rest") })
		}),
	Entry("undoes pods that never start, unseen by a dark cluster", "never-starts", staged, func(w *world) {
		w.cut("d1")
		w.push(neverStarts)
		w.wait(15)
		w.heal("d1")
		w.do("revert the spec", func() { w.revert(1) })
		w.do("edit back to revision 2", func() { w.revert(2) })
	}),
	Entry("undoes a failure during the soak, across a change of leader", "fails-in-soak", staged, func(w *world) {
		w.push(failsLater)
		w.wait(2)
		w.do("new leader", w.failOver)
	}),
	Entry("halts on a failed install, and tries again only when asked", "halted", "rollout: {onFailure: Halt, "+canary+"}", func(w *world) {
		w.push(rejected)
		w.wait(20)
		w.do("resume", w.resume)
		w.wait(1)
		w.push(sound)
	}),
	Entry("is held by a canary that goes silent, until it returns", "silent-canary", staged, func(w *world) {
		w.push(sound)
		w.cut("a0")
		w.wait(60)
		w.heal("a0")
	}),
	Entry("goes on without that canary when resumed", "resumed", staged, func(w *world) {
		w.push(sound)
		w.wait(2)
		w.cut("a0")
		w.wait(10)
		w.do("resume", w.resume)
	}),
	Entry("passes over clusters that are pinned, cordoned or already failing", "set-aside", staged, func(w *world) {
		w.do("pin b1, cordon c1, break d1", func() {
			w.site("b1").pin, w.site("d1").sick = &fleetv1.Pin{Revision: 1}, true
			w.setCordon("c1", &agentv1.Cordon{})
			w.join("e1")
		})
		w.push(sound)
		w.wait(20)
		w.do("unpin b1, uncordon c1", func() { w.site("b1").pin = nil; w.setCordon("c1", nil) })
	}),
	Entry("waits for a window without failing, and rolls back outside it", "windows",
		"rollout: {windows: [{start: 0 2 * * *, duration: 1h}], "+canary+"}", func(w *world) {
			w.push(neverStarts)
			w.wait(120)
			w.do("a0's window opens", func() { w.site("a0").windowOpen = true })
			w.do("a0's window closes", func() { w.site("a0").windowOpen = false })
		}),
	Entry("takes a halted revision back from clusters that only wait to apply it", "taken-back",
		"rollout: {onFailure: Halt, windows: [{start: 0 2 * * *, duration: 1h}]}", func(w *world) {
			w.push(rejected)
			w.do("b1's window opens", func() { w.site("b1").windowOpen = true })
		}),
	Entry("pauses, and is undone", "undone", staged, func(w *world) {
		w.push(sound)
		w.do("pause", func() { w.annotate(fleetv1.AnnotationPaused, "") })
		w.wait(20)
		w.do("unpause", func() { delete(w.app.Annotations, fleetv1.AnnotationPaused) })
		w.wait(20)
		w.do("undo", func() { w.annotate(fleetv1.AnnotationUndo, fleetv1.UndoRequest(w.app.Status.Rollout.Previous)) })
	}),
	Entry("leaves clusters one by one only until the guard trips", "guarded", "removal: {confirmAbove: 2}", func(w *world) {
		for _, name := range []string{"a0", "b1", "c1"} {
			w.do("deselect "+name, func() { w.deselected[name] = true })
			w.wait(1)
		}
		w.wait(60)
		w.do("confirm", func() { w.annotate(fleetv1.AnnotationConfirmRemoval, fleetv1.ConfirmEdit(w.app.Generation)) })
	}),
)
