package controller_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// aspect is one thing about one cluster that people decide.
type aspect struct{ cluster, name string }

const (
	aspectRevision  = "revision"
	aspectSecret    = "copied Secret"
	aspectCordon    = "cordon"
	aspectPlacement = "placement"
)

// decisions has the step at which a person last decided each aspect.
type decisions map[aspect]int

// restoreChecker checks that no cluster goes back to an earlier decision than one that it has followed.
type restoreChecker struct {
	*world
	g    Gomega
	step int
	// onHub goes back with a restore. followed does not.
	onHub, followed decisions
}

func (w *world) checkRestores(g Gomega) *restoreChecker {
	h := &restoreChecker{world: w, g: g, onHub: decisions{}, followed: decisions{}}
	w.onRemove = func(s *site) {
		g.Expect(s.mayLoseApp || !w.selects(s.name)).To(BeTrue(), "%s lost the App unasked", s.name)
		h.follow(s, aspectPlacement)
	}
	w.onAssign = h.assigned
	return h
}

// decide makes a change that a person asks for.
func (h *restoreChecker) decide(what string, sites []*site, aspects []string, change func()) {
	h.step++
	for _, s := range sites {
		for _, name := range aspects {
			h.onHub[aspect{s.name, name}] = h.step
		}
	}
	h.do(what, change)
}

// askForHubsRevision notes a request that outlasts another restore: the hub learns of it from the clusters that it reached.
func (h *restoreChecker) askForHubsRevision() {
	maps.DeleteFunc(h.followed, func(key aspect, _ int) bool { return key.name == aspectRevision })
}

func (h *restoreChecker) follow(s *site, name string) {
	key := aspect{s.name, name}
	// A request to resume stays in force until it has reached the cluster.
	if resumed := s.held != nil && s.held.Serial < h.app.Status.Rollout.Forced; !resumed {
		h.g.Expect(h.onHub[key]).To(BeNumerically(">=", h.followed[key]), "the %s of %s went back unasked", name, s.name)
	}
	h.followed[key] = h.onHub[key]
}

func (h *restoreChecker) assigned(s *site, next *messaging.Assignment) {
	held := s.held
	if held == nil {
		h.follow(s, aspectPlacement)
		h.followed[aspect{s.name, aspectRevision}] = h.onHub[aspect{s.name, aspectRevision}]
		h.followed[aspect{s.name, aspectSecret}] = h.onHub[aspect{s.name, aspectSecret}]
		h.followed[aspect{s.name, aspectCordon}] = h.onHub[aspect{s.name, aspectCordon}]
		return
	}
	if held.RevisionDigest != next.RevisionDigest {
		h.follow(s, aspectRevision)
	}
	if secretOf(held) != secretOf(next) {
		h.follow(s, aspectSecret)
	}
	switch key := (aspect{s.name, aspectCordon}); {
	case held.Gate.Cordon != nil && next.Gate.Cordon == nil:
		h.follow(s, aspectCordon)
	case held.Gate.Cordon == nil && next.Gate.Cordon != nil: // which harms nothing, however old
		h.followed[key] = h.onHub[key]
	}
}

func secretOf(assignment *messaging.Assignment) string {
	_, secret, _ := strings.Cut(assignment.Digest, withSecret)
	return secret
}

var _ = Describe("Through random restores", func() {
	It("no cluster goes back to an earlier revision, Secret, cordon or placement unasked", func() {
		check(func(t *rapid.T) {
			w := newWorld("{}", "a0", "b0", "c0")
			g := w.gomega(t)
			w.do("copy a Secret", func() { w.copiedSecret = "password 0" })
			h := w.checkRestores(g)

			type backup struct {
				stored
				decisions
			}
			backups := []backup{{w.clone(), decisions{}}}
			acts := w.commonActions()
			acts[""] = func(*rapid.T) { w.noteDeselections() }
			acts["back up"] = func(t *rapid.T) {
				// Two rotations with no stored status between them get one serial, so a backup of the first looks like the second.
				for _, s := range w.sites {
					if entry, stored := w.entry(s.name), w.storedEntry(s.name); entry != nil && stored != nil &&
						entry.Secrets != stored.Secrets {
						t.Skip()
					}
				}
				w.note("> back up")
				backups = append(backups, backup{w.clone(), maps.Clone(h.onHub)})
			}
			acts["restore"] = func(t *rapid.T) {
				// The backups after the one chosen are of a history that the hub then leaves.
				backups = slices.Clip(backups[:rapid.IntRange(1, len(backups)).Draw(t, "backup")])
				w.do(fmt.Sprint("restore backup ", len(backups)), func() {
					w.stored, h.onHub = backups[len(backups)-1].clone(), maps.Clone(backups[len(backups)-1].decisions)
					w.failOver()
				})
			}
			ofApp, ofCluster := []string{aspectRevision, aspectPlacement}, []string{aspectCordon, aspectPlacement}
			acts["edit"] = func(*rapid.T) { h.decide("edit", w.sites, ofApp, func() { w.edit(sound) }) }
			acts["edit the selector"] = func(t *rapid.T) {
				// A leader that finds both the selector and the facts changed since the stored claim takes the edit for the cause.
				if w.lagging {
					t.Skip()
				}
				names := []string{"a0", w.any(t).name}
				h.askForHubsRevision()
				h.decide(fmt.Sprint("select ", names), w.sites, ofApp, func() { w.selectOnly(names) })
			}
			acts["rotate"] = func(*rapid.T) {
				h.decide("rotate the Secret", w.sites, []string{aspectSecret}, func() { w.copiedSecret = fmt.Sprint("password ", h.step) })
			}
			acts["relabel"] = func(t *rapid.T) {
				s := w.any(t)
				h.decide("relabel "+s.name, []*site{s}, ofCluster, func() { w.relabel(s.name) })
			}
			acts["cordon"] = func(t *rapid.T) {
				s, cordon := w.any(t), rapid.SampledFrom([]*agentv1.Cordon{nil, {}}).Draw(t, "cordon")
				h.decide(fmt.Sprint("cordon ", s.name, ": ", cordon != nil), []*site{s}, ofCluster, func() { w.setCordon(s.name, cordon) })
			}
			acts["facts"] = w.changeFacts
			acts["resume"] = func(*rapid.T) {
				h.askForHubsRevision()
				h.decide("resume", w.sites, []string{aspectRevision, aspectSecret, aspectCordon, aspectPlacement}, w.resume)
			}
			t.Repeat(acts)

			w.onAssign = func(*site, *messaging.Assignment) {}
			w.repair()
			w.converge(g)
			for _, s := range w.sites {
				g.Expect(secretOf(s.held)).To(Equal(w.copiedSecret))
			}
		})
	})
})
