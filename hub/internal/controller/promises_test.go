package controller_test

import (
	"slices"
	"time"

	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

const (
	guardedSpec = `{removal: {confirmAbove: 2}, rollout: {onFailure: %s, maxFailures: %d, timeout: 4m, stages: [
		{name: s0, maxConcurrent: 1, soak: 2m}, {name: s1, maxConcurrent: 2, approval: Manual}]}}`
	soak = 2 * time.Minute
)

var concurrency = []int{1, 2}

// promiseChecker holds a world under guardedSpec to the promises. It keeps its own
// records, and goes by what the clusters really do, not by what the hub believes.
type promiseChecker struct {
	*world
	g Gomega

	// failed are the revisions on which a rollout has stopped, and rolledBack those of them that it undid.
	failed, rolledBack []int64
	// By serial: how many stages have passed, and when the first cluster took the target.
	passed     map[int64]int
	firstTaken map[int64]time.Time
}

func (w *world) checkPromises(g Gomega) *promiseChecker {
	r := &promiseChecker{world: w, g: g, passed: map[int64]int{}, firstTaken: map[int64]time.Time{}}
	w.onSend, w.onStep = r.sent, r.stepped
	w.onRemove = func(s *site) {
		g.Expect(w.deselected).To(HaveKeyWithValue(s.name, true), "something was removed unasked")
	}
	return r
}

func (r *promiseChecker) stepped(before, after *fleetv1.RolloutStatus) {
	switch {
	case !before.Phase.Active():
	case after.Phase == fleetv1.PhaseRolledBack:
		r.failed, r.rolledBack = append(r.failed, before.Target), append(r.rolledBack, before.Target)
	case after.Phase == fleetv1.PhaseHalted:
		r.failed = append(r.failed, before.Target)
	case after.Phase == fleetv1.PhaseComplete:
		r.pass(2, after.Serial)
	case after.Stage == "s1":
		r.pass(1, after.Serial)
	}
}

// pass checks that every member within reach of so many stages has had the target, and come to an end with it.
func (r *promiseChecker) pass(stages int, serial int64) {
	if r.passed[serial] >= stages {
		return
	}
	r.passed[serial] = stages
	for _, s := range r.sites {
		if s.stage < stages && !s.silent && !r.deselected[s.name] {
			r.g.Expect(s.held).To(HaveValue(HaveField("Serial", serial)), "a stage passed before %s had its turn", s.name)
			r.g.Expect(s.report().Reason).NotTo(Equal(agentv1.ReasonUpdating), "a stage passed while %s was changing", s.name)
		}
	}
}

func (r *promiseChecker) sent(s *site, assignment *messaging.Assignment) {
	g, serial := r.g, assignment.Serial
	g.Expect(r.failed).NotTo(ContainElement(assignment.Revision), "a rejected revision was sent again")
	if assignment.Revision == r.app.Status.Rollout.Stable {
		return
	}
	starting := 0
	for _, other := range r.sites {
		if other.stage == s.stage && other.held != nil && other.held.Serial == serial && !r.deselected[other.name] &&
			other.report().Reason == agentv1.ReasonUpdating {
			starting++
		}
	}
	g.Expect(starting).To(BeNumerically("<", concurrency[s.stage]), "too many clusters are changing")
	g.Expect(r.passed[serial]).To(BeNumerically(">=", s.stage), "%s was sent the target before its stage opened", s.name)

	if _, known := r.firstTaken[serial]; s.stage == 0 && !known {
		r.firstTaken[serial] = r.clock.Now()
	} else if s.stage == 1 {
		g.Expect(r.app.Approved("s1")).To(BeTrue(), "a stage opened unapproved")
		g.Expect(r.firstTaken).To(HaveKeyWithValue(serial, BeTemporally("<", r.clock.Now().Add(-soak))), "a stage opened before the soak")
		g.Expect(assignment.Digest).To(Or(HaveSuffix(string(sound)), HaveSuffix(string(failsLater))),
			"a stage passed with no cluster ready")
	}
}

// rest checks what must hold whenever hub and agents have nothing left to do.
func (r *promiseChecker) rest() {
	for _, s := range r.sites {
		if s.held != nil && !s.silent && !r.deselected[s.name] {
			r.g.Expect(slices.Contains(r.rolledBack, s.held.Revision)).To(BeFalse(), "%s was not rolled back", s.name)
		}
	}
}
