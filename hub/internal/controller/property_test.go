package controller_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

type actions = map[string]func(*rapid.T)

func check(property func(*rapid.T)) {
	GinkgoHelper()
	Expect(flag.Set("rapid.seed", "20261")).To(Succeed())
	Expect(flag.Set("rapid.checks", "300")).To(Succeed())
	Expect(flag.Set("rapid.nofailfile", "true")).To(Succeed())
	rapid.Check(GinkgoT(), property)
}

// gomega puts all that has happened before the message of a failure.
func (w *world) gomega(t *rapid.T) Gomega {
	return NewGomega(func(message string, _ ...int) { t.Fatalf("\n%s\n%s", strings.Join(w.log, "\n"), message) })
}

func (w *world) any(t *rapid.T) *site {
	return w.sites[rapid.IntRange(0, len(w.sites)-1).Draw(t, "site")]
}

// commonActions happen to every fleet.
func (w *world) commonActions() actions {
	return actions{
		"wait":       func(t *rapid.T) { w.wait(rapid.IntRange(1, 5).Draw(t, "minutes")) },
		"cut":        func(t *rapid.T) { w.cut(w.any(t).name) },
		"heal":       func(t *rapid.T) { w.heal(w.any(t).name) },
		"new leader": func(*rapid.T) { w.do("new leader", w.failOver) },
		"lag":        func(*rapid.T) { w.do("writes lag, or stop lagging", func() { w.lagging = !w.lagging }) },
	}
}

func (w *world) changeFacts(t *rapid.T) {
	s := w.any(t)
	w.do("the facts of "+s.name+" change", func() { s.factsDiffer = !s.factsDiffer })
}

func (w *world) noteDeselections() {
	for _, s := range w.sites {
		view, _ := w.store.ViewCluster(ctx, s.name)
		s.mayLoseApp = !w.selects(s.name) || s.mayLoseApp && (s.factsDiffer || view.Facts.Nodes != 1)
	}
}

// repair selects and uncordons every cluster, and asks for whatever the hub has to be sent.
func (w *world) repair() {
	w.do("select and uncordon every cluster", func() {
		w.lagging = false
		w.selectOnly(nil)
		for _, s := range w.sites {
			s.silent, s.factsDiffer = false, false
			w.setCordon(s.name, nil)
			if w.deselected[s.name] {
				w.relabel(s.name)
			}
		}
	})
	w.do("resume", w.resume)
}

// converge ends the faults, and does what a person would to get one sound edit through.
func (w *world) converge(g Gomega) {
	w.lagging = false
	for _, s := range w.sites {
		s.silent, s.sick, w.deselected[s.name] = false, false, false
	}
	for range 2 { // the first may only create the App
		w.wait(1)
		w.push(sound)
	}
	w.approve("s1")
	w.wait(25)

	g.Expect(w.app.Status.Rollout.Phase).To(Equal(fleetv1.PhaseComplete))
	for _, s := range w.sites {
		g.Expect(s.running).To(HavePrefix("%04d", w.edits), s.name)
		g.Expect(w.entry(s.name).State).To(Equal(fleetv1.StateReady), s.name)
	}
	before := w.clone()
	w.do("new leader", w.failOver)
	g.Expect(w.stored).To(Equal(before), "a new leader rewrote a status")
}

var _ = Describe("Through random failures, silences, joins, edits and changes of leader", func() {
	It("turns are kept, nothing is removed unasked, and the fleet converges", func() {
		check(func(t *rapid.T) {
			policy := rapid.SampledFrom([]string{"Rollback", "Halt"}).Draw(t, "policy")
			w := newWorld(fmt.Sprintf(guardedSpec, policy, rapid.IntRange(0, 1).Draw(t, "maxFailures")), "a0", "b0", "c1", "d1", "e1")
			g := w.gomega(t)
			checker := w.checkPromises(g)

			acts := w.commonActions()
			acts[""] = func(*rapid.T) { checker.rest() }
			acts["go back"] = func(t *rapid.T) {
				if len(checker.failed) > 0 {
					revision := rapid.SampledFrom(checker.failed).Draw(t, "revision")
					w.do(fmt.Sprint("edit back to revision ", revision), func() { w.revert(revision) })
				}
			}
			acts["edit"] = func(t *rapid.T) {
				w.push(rapid.SampledFrom([]quality{sound, sound, neverStarts, rejected, failsLater}).Draw(t, "quality"))
			}
			acts["approve"] = func(*rapid.T) { w.do("approve", func() { w.approve("s1") }) }
			acts["sicken"] = func(t *rapid.T) { s := w.any(t); w.do(s.name+" sickens or recovers", func() { s.sick = !s.sick }) }
			acts["join"] = func(t *rapid.T) {
				name := fmt.Sprintf("n%d-%d", len(w.sites), rapid.IntRange(0, 1).Draw(t, "stage"))
				w.do(name+" joins", func() { w.join(name) })
			}
			acts["deselect"] = func(t *rapid.T) {
				if s := w.any(t); s.name != "a0" { // the first stage keeps a member
					w.do("deselect "+s.name, func() { w.deselected[s.name] = true })
				}
			}
			t.Repeat(acts)
			w.converge(g)
		})
	})

	It("a cluster is sent only the revisions of edits that selected it, however long their sources take", func() {
		check(func(t *rapid.T) {
			names := []string{"a0", "b0"}
			w := newWorld("{}", names...)
			g, meantFor, fetched := w.gomega(t), map[int64][]string{1: names}, w.latest
			w.onAssign = func(s *site, assignment *messaging.Assignment) {
				g.Expect(meantFor[assignment.Revision]).To(ContainElement(s.name), "revision %d was sent", assignment.Revision)
			}
			// edit leaves the revision controller at its last result, until the source has been fetched.
			edit := func(t *rapid.T, change func()) {
				selected, before := rapid.SampledFrom([][]string{names, {"a0"}}).Draw(t, "selected"), w.latest
				change()
				fetched, w.latest = w.latest, before
				meantFor[fetched.Revision] = slices.Concat(meantFor[fetched.Revision], selected)
				w.do(fmt.Sprintf("edit to revision %d on %v", fetched.Revision, selected), func() { w.app.Spec.Clusters.Names = selected })
			}

			t.Repeat(actions{
				"edit": func(t *rapid.T) { edit(t, func() { w.edit(sound) }) },
				"go back": func(t *rapid.T) {
					edit(t, func() { w.revert(rapid.Int64Range(1, int64(len(w.revisions))).Draw(t, "revision")) })
				},
				"fetch":      func(*rapid.T) { w.do("the source is fetched", func() { w.latest = fetched }); w.wait(1) },
				"link":       func(*rapid.T) { w.do("b0 is cut off, or back", func() { w.site("b0").silent = !w.site("b0").silent }) },
				"new leader": func(*rapid.T) { w.do("new leader", w.failOver) },
			})

			w.onAssign, w.app.Spec.Clusters.Names = w.onSend, nil
			w.converge(g)
		})
	})

	It("a hub that is restored, or whose App vanishes, downgrades and removes nothing", func() {
		check(func(t *rapid.T) {
			w := newWorld("{}", "a0", "b0")
			g, backups := w.gomega(t), []stored{w.clone()}
			w.onRemove = func(*site) { g.Expect("a removal").To(BeEmpty()) }
			w.onSend = func(s *site, assignment *messaging.Assignment) {
				g.Expect(assignment.Digest > s.running).To(BeTrue(), "%s was downgraded", s.name)
			}

			acts := w.commonActions()
			acts["edit"] = func(*rapid.T) { w.push(sound) }
			acts["vanish"] = func(*rapid.T) { w.do("the App vanishes", func() { w.app = nil }) }
			acts["back up"] = func(*rapid.T) { backups = append(backups, w.clone()) }
			acts["restore"] = func(t *rapid.T) {
				// The backups after the one chosen are of a history that the hub then leaves.
				backups = slices.Clip(backups[:rapid.IntRange(1, len(backups)).Draw(t, "backup")])
				w.do("restore", func() { w.stored = backups[len(backups)-1].clone(); w.failOver() })
			}
			t.Repeat(acts)
			w.converge(g)
		})
	})
})
