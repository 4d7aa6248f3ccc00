package controller_test

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/controller/app"
	"pennant.dev/pennant/messaging"
)

func (in inputs) values() []string { return []string{in.spec, in.chart, in.password, in.address} }

// rejectionChecker checks that nothing but a person's request removes an App, or brings back a rejected change.
type rejectionChecker struct {
	*world
	g Gomega
	// rejected has, for each revision that failed or was undone, the inputs that the stable revision did not have.
	rejected [][]string
	// versions are the App as it was after each step. The last is the true one.
	versions []*fleetv1.App
}

func (w *world) checkRejections(g Gomega) *rejectionChecker {
	a := &rejectionChecker{world: w, g: g}
	w.onSend = a.sent
	w.onRemove = func(s *site) {
		g.Expect(s.mayLoseApp || !w.selects(s.name)).To(BeTrue(), "%s lost the App unasked", s.name)
	}
	w.onStep = func(before, after *fleetv1.RolloutStatus) {
		if before.Phase.Active() && after.Phase == fleetv1.PhaseRolledBack {
			a.reject(before.Target, after.Stable)
		}
	}
	return a
}

func (a *rejectionChecker) reject(revision, stable int64) {
	a.rejected = append(a.rejected, slices.DeleteFunc(a.inputsOf(revision).values(), func(value string) bool {
		return slices.Contains(a.inputsOf(stable).values(), value)
	}))
}

func (a *rejectionChecker) sent(s *site, assignment *messaging.Assignment) {
	status := a.app.Status.Rollout
	if a.app.ResourceVersion != a.versions[len(a.versions)-1].ResourceVersion {
		status = a.versions[len(a.versions)-1].Status.Rollout
	}
	a.g.Expect(assignment.Revision).To(BeElementOf(status.Target, status.Stable), "%s was sent a revision from the past", s.name)
	for _, value := range a.inputsOf(assignment.Revision).values() {
		a.g.Expect(slices.Concat(a.rejected...)).NotTo(ContainElement(value), "%s was sent a rejected change", s.name)
	}
}

// rest runs after each step.
func (a *rejectionChecker) rest() {
	a.noteDeselections()
	for _, s := range a.sites {
		if entry := a.entry(s.name); entry != nil {
			a.g.Expect(entry.Reason).NotTo(Equal(fleetv1.ReasonAhead), "%s is taken to be ahead of a hub that has lost nothing", s.name)
		}
	}
	if len(a.versions) == 0 || !reflect.DeepEqual(a.app, a.versions[len(a.versions)-1]) {
		a.app.ResourceVersion = strconv.Itoa(len(a.versions) + 1)
		a.versions = append(a.versions, a.app.DeepCopy())
	}
}

// readFromCache offers the leader some version of the App. It acts on one that is not Stale, though it cannot store the outcome.
func (a *rejectionChecker) readFromCache(t *rapid.T) {
	cached, current := a.versions[rapid.IntRange(0, len(a.versions)-1).Draw(t, "version")], a.app
	if !app.Stale(cached, current.ResourceVersion) {
		a.do("the cache has version "+cached.ResourceVersion, func() { a.app = cached.DeepCopy() })
		a.app = current
	}
}

var _ = Describe("Through random changes to Secrets, charts, labels and facts, hanging fetches and stale reads", func() {
	It("nothing is removed, and no rejected change returns, unasked", func() {
		check(func(t *rapid.T) {
			w := newWorld("rollout: {timeout: 4m, stages: [{name: s0, soak: 1m}, {name: s1}]}", "a0", "b1", "c1")
			g, in, drawn := w.gomega(t), firstInputs, 0
			a := w.checkRejections(g)

			hanging := false
			// frozenSpec is the spec that the hub last fetched a source for.
			frozenSpec := in.spec
			fetch := func() {
				if hanging {
					return
				}
				if in.spec != frozenSpec { // whoever edits a rejected spec tries the whole change again
					a.rejected = slices.DeleteFunc(a.rejected, func(values []string) bool {
						return slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, "spec") })
					})
				}
				frozenSpec = in.spec
				w.resolve(in)
			}
			change := func(name string, input *string) func(*rapid.T) {
				return func(t *rapid.T) {
					drawn++
					*input = fmt.Sprint(rapid.SampledFrom([]string{"", "", "bad "}).Draw(t, "quality"), name, " ", drawn)
					w.do(*input, func() {
						if input == &in.spec {
							w.app.Generation++
						}
						fetch()
					})
				}
			}

			acts := w.commonActions()
			acts[""] = func(*rapid.T) { a.rest() }
			acts["edit"] = change("spec", &in.spec)
			acts["new chart"] = change("chart", &in.chart)
			acts["rotate"] = change("password", &in.password)
			acts["change another Secret"] = change("address", &in.address)
			acts["hang"] = func(*rapid.T) { w.do("the source hangs, or answers", func() { hanging = !hanging; fetch() }) }
			acts["stale read"] = a.readFromCache
			acts["facts"] = w.changeFacts
			acts["relabel"] = func(t *rapid.T) {
				if s := w.any(t); s.name != "a0" { // the first stage keeps a member
					w.do("relabel "+s.name, func() { w.relabel(s.name) })
				}
			}
			acts["undo"] = func(*rapid.T) {
				if status := w.app.Status.Rollout; status.Phase == fleetv1.PhaseComplete && status.Previous != 0 {
					a.reject(status.Target, status.Previous)
					w.do("undo", func() { w.annotate(fleetv1.AnnotationUndo, fleetv1.UndoRequest(status.Previous)) })
				}
			}
			acts["resume"] = func(*rapid.T) {
				if !hanging {
					a.rejected = nil
					w.do("resume", w.resume)
				}
			}
			t.Repeat(acts)

			w.onSend = func(*site, *messaging.Assignment) {}
			w.repair()
			w.converge(g)
		})
	})
})
