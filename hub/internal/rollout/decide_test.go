package rollout_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/messaging"
)

func stamp(uid types.UID, serial int64, content string) agentv1.Stamp {
	return agentv1.Stamp{AppUID: uid, Revision: int64(content[0]-'a') +
		1, Serial: serial, ClusterSerial: 1, RevisionDigest: "revision " + content, Digest: content}
}

func ready(stamp agentv1.Stamp) *messaging.InstallationReport {
	return &messaging.InstallationReport{
		Stamp: stamp, Installed: metav1.ConditionTrue, Healthy: metav1.ConditionTrue, Progressing: metav1.ConditionFalse,
	}
}

func with(held *messaging.InstallationReport, change func(*messaging.InstallationReport)) *messaging.InstallationReport {
	change(held)
	return held
}

// situation is of an App whose target, revision 3 under serial 3, renders as "c".
func situation(stance rollout.Selection, claim *fleetv1.Claim, held *messaging.InstallationReport) rollout.Input {
	return rollout.Input{
		Selection: stance, Claim: claim, Reported: held, RemovalAllowed: true,
		Intent:  rollout.Intent{UID: "app", Target: 3, Serial: 3, TargetDigest: "revision c", AllAtOnce: true},
		Cluster: rollout.Cluster{Serial: 1, Enrolled: true, Reachable: true},
		Rendered: []rollout.Rendered{
			{Revision: 1, RevisionDigest: "revision a", Digest: "a"},
			{Revision: 2, RevisionDigest: "revision b", Digest: "b"},
			{Revision: 3, RevisionDigest: "revision c", Digest: "c"},
			{Revision: 4, RevisionDigest: "revision d", Digest: "d"},
		},
	}
}

var _ = Describe("Decide", func() {
	claimed := &fleetv1.Claim{AppUID: "app"}

	DescribeTable("on a selected cluster",
		func(held *messaging.InstallationReport, state fleetv1.AppState, sends bool) {
			step := rollout.Decide(situation(rollout.Selected, nil, held))

			Expect(step.Entry.State).To(Equal(state))
			Expect(step.Entry.Claim).To(Equal(claimed))
			Expect(step.Assign != nil).To(Equal(sends))
			Expect(step.Outstanding).To(Equal(sends))
		},
		Entry("installs", nil, fleetv1.StatePending, true),
		Entry("upgrades, and lets no old report vouch for the new content", ready(stamp("app", 2, "b")), fleetv1.StatePending, true),
		Entry("rests", ready(stamp("app", 3, "c")), fleetv1.StateReady, false),
		Entry("waits for an update that is healthy but still moving",
			with(ready(stamp("app", 3, "c")), func(i *messaging.InstallationReport) { i.Progressing = metav1.ConditionTrue }),
			fleetv1.StateProgressing, false),
		Entry("fails one that is stuck",
			with(ready(stamp("app", 3, "c")), func(i *messaging.InstallationReport) { i.Reason = agentv1.ReasonStuck }),
			fleetv1.StateFailed, false),
		Entry("sends again what the agent has lost", with(ready(stamp("app", 3, "c")), func(i *messaging.InstallationReport) {
			i.Installed, i.Reason = metav1.ConditionFalse, agentv1.ReasonContentMissing
		}), fleetv1.StateFailed, true),
		Entry("cancels a removal under way",
			with(ready(stamp("app", 3, "c")), func(i *messaging.InstallationReport) { i.Removing = true }), fleetv1.StatePending, true),
		Entry("adopts the same content from an earlier App", ready(stamp("earlier", 9, "c")), fleetv1.StateReady, true),
		Entry("leaves other content from an earlier App", ready(stamp("earlier", 1, "a")), fleetv1.StateHeld, false),
		Entry("leaves a higher serial", ready(stamp("app", 4, "d")), fleetv1.StateHeld, false),
		Entry("leaves the same serial of another revision", ready(stamp("app", 3, "d")), fleetv1.StateHeld, false),
		Entry("leaves content rendered from later labels", with(ready(stamp("app", 3, "c")), func(i *messaging.InstallationReport) {
			i.ClusterSerial, i.Digest = 2, "c, relabelled"
		}), fleetv1.StateHeld, false),
		Entry("never lowers the serial of the wanted content", ready(stamp("app", 7, "c")), fleetv1.StateReady, false),
	)

	DescribeTable("lets a restored hub undo no later labels or values until someone asks",
		func(atOnce bool) {
			later := with(ready(stamp("app", 2, "b")), func(i *messaging.InstallationReport) {
				i.ClusterSerial, i.Digest = 2, "b, relabelled"
			})
			s := situation(rollout.Selected, claimed, later)
			s.Intent.AllAtOnce = atOnce
			Expect(rollout.Decide(s)).To(And(HaveField("Assign", BeNil()), HaveField("Entry.Reason", fleetv1.ReasonAhead)))

			s.Intent.Overtook = s.Intent.Serial
			Expect(rollout.Decide(s).Assign).NotTo(BeNil())
		},
		Entry("on a cluster that waits for its turn", false),
		Entry("with a newer chart from a range", true),
	)

	DescribeTable("sends the old target to no more clusters while an edit is being resolved",
		func(claim *fleetv1.Claim, held *messaging.InstallationReport) {
			s := situation(rollout.Selected, claim, held)
			s.Intent.Generation, s.Intent.Resolving = 2, true
			step := rollout.Decide(s)
			Expect(step).To(And(HaveField("Assign", BeNil()), HaveField("Remove", BeNil())))

			s.Claim, s.Intent.Resolving = step.Entry.Claim, false
			Expect(rollout.Decide(s).Assign).To(HaveField("Revision", int64(3)))
		},
		Entry("one that lacks the App", nil, nil),
		Entry("one that is behind", claimed, ready(stamp("app", 2, "b"))),
		Entry("one that the App was leaving", &fleetv1.Claim{AppUID: "app", Removal: &fleetv1.PendingRemoval{Serial: 3}},
			with(ready(stamp("app", 2, "b")), func(i *messaging.InstallationReport) { i.Removing = true })),
		Entry("one that an earlier edit selected again", &fleetv1.Claim{AppUID: "app", Generation: 1}, ready(stamp("app", 2, "b"))),
		Entry("one on a later revision", claimed, ready(stamp("app", 2, "d"))),
	)

	DescribeTable("rolls a cluster back while an edit is being resolved",
		func(rejected ...int64) {
			s := situation(rollout.Selected, claimed, ready(stamp("app", 2, "d")))
			s.Intent.Generation, s.Intent.Resolving = 2, true
			s.Intent.Stable, s.Intent.StableSerial, s.Intent.RolledBack, s.Intent.Rejected = 3, 3, true, rejected
			Expect(rollout.Decide(s).Assign).To(And(HaveField("Revision", int64(3)), HaveField("Rollback", true)))
		},
		Entry("from the rejected revision", int64(4)),
		Entry("from another that the undo passes over", int64(5)),
	)

	It("leaves a cluster untouched when its content cannot be rendered", func() {
		s := situation(rollout.Selected, claimed, ready(stamp("app", 2, "b")))
		s.Rendered = []rollout.Rendered{{Revision: 3, Problem: rollout.Problem{Reason: fleetv1.ReasonRenderFailed, Message: "no such key"}}}
		step := rollout.Decide(s)

		Expect(step.Assign).To(BeNil())
		Expect(*step.Entry).To(And(HaveField("State", fleetv1.StateFailed), HaveField("Reason", "RenderFailed"), HaveField("Digest", "b")))
	})

	It("shows a refusal, and does not ask the agent to pull it again", func() {
		s := situation(rollout.Selected, claimed, nil)
		s.Refusal = &messaging.Refusal{Digest: "c", Reason: agentv1.ReasonUnsupported}
		step := rollout.Decide(s)

		Expect(step.Entry.Reason).To(Equal(agentv1.ReasonUnsupported))
		Expect(step.Outstanding).To(BeFalse())
	})

	DescribeTable("removes only what was claimed and let go",
		func(stance rollout.Selection, claim *fleetv1.Claim, held agentv1.Stamp, state fleetv1.AppState) {
			step := rollout.Decide(situation(stance, claim, ready(held)))

			Expect(step.Entry.State).To(Equal(state))
			Expect(step.Remove != nil).To(Equal(state == fleetv1.StateRemoving))
			Expect(step.Assign).To(BeNil())
		},
		Entry("a deselected cluster", rollout.Deselected, claimed, stamp("app", 3, "c"), fleetv1.StateRemoving),
		Entry("a deleted App", rollout.Deleted, claimed, stamp("app", 3, "c"), fleetv1.StateRemoving),
		Entry("a deleted App that was ahead", rollout.Deleted, claimed, stamp("earlier", 9, "z"), fleetv1.StateRemoving),
		Entry("not on the agent's word alone", rollout.Deleted, nil, stamp("app", 3, "c"), fleetv1.StateUnclaimed),
		Entry("not when the App has vanished", rollout.Absent, claimed, stamp("app", 3, "c"), fleetv1.StateUnclaimed),
		Entry("not on an earlier App's claim", rollout.Deselected,
			&fleetv1.Claim{AppUID: "earlier"}, stamp("earlier", 1, "a"), fleetv1.StateUnclaimed),
		Entry("not content newer than the hub", rollout.Deselected, claimed, stamp("app", 4, "d"), fleetv1.StateUnclaimed),
		Entry("not on a selector's error", rollout.SelectorFailed, claimed, stamp("app", 3, "c"), fleetv1.StateFailed),
		Entry("not while the App is suspended", rollout.Suspended, claimed, stamp("app", 3, "c"), fleetv1.StateHeld),
	)

	Context("with a removal on record", func() {
		var pending *fleetv1.Claim
		var id string
		held := ready(stamp("app", 3, "c"))
		BeforeEach(func() {
			step := rollout.Decide(situation(rollout.Deleted, claimed, held))
			pending, id = step.Entry.Claim, step.Remove.ID
		})

		It("carries it out after the App has gone", func() {
			Expect(rollout.Decide(situation(rollout.Absent, pending, held)).Remove.ID).To(Equal(id))
		})

		It("overrides a cordon that the site has set since, only to decommission the cluster", func() {
			s := situation(rollout.Absent, pending,
				with(ready(held.Stamp), func(i *messaging.InstallationReport) { i.Removing, i.Cordoned = true, true }))
			Expect(rollout.Decide(s)).To(And(HaveField("Remove.OverrideCordon", false), HaveField("Outstanding", false)))

			s.Cluster.Decommission = &fleetv1.Decommission{}
			Expect(rollout.Decide(s)).To(And(HaveField("Remove.OverrideCordon", true), HaveField("Outstanding", true)))
		})

		It("waits for the agent to confirm, since an install may still be on its way", func() {
			s := situation(rollout.Absent, pending, nil)
			Expect(rollout.Decide(s).Outstanding).To(BeTrue())

			s.Removed = []string{id}
			Expect(rollout.Decide(s)).To(BeZero())
		})

		It("lets a new App of that name cancel it, and replace the content", func() {
			s := situation(rollout.Selected, pending, held)
			s.Intent.UID, s.Intent.Target, s.Intent.Serial = "later", 4, 1
			step := rollout.Decide(s)

			Expect(step.Remove).To(BeNil())
			Expect(step.Assign.Stamp).To(Equal(stamp("later", 1, "d")))
		})

		It("drops it if the cluster was selected again since, as a restored hub would not know", func() {
			again := with(ready(stamp("app", 3, "c")), func(i *messaging.InstallationReport) { i.ClaimedAt = 9 })
			Expect(rollout.Decide(situation(rollout.Deselected, pending, again)).Entry.State).To(Equal(fleetv1.StateUnclaimed))
		})

		It("tells the agent when the data may go after all", func() {
			s := situation(rollout.Deleted, pending,
				with(ready(stamp("app", 3, "c")), func(i *messaging.InstallationReport) { i.Removing = true }))
			Expect(rollout.Decide(s).Outstanding).To(BeFalse())

			s.Intent.DeleteData = true
			Expect(rollout.Decide(s)).To(And(HaveField("Outstanding", true), HaveField("Remove.DeleteData", true)))
		})

		It("drops it for a cluster that never joined", func() {
			s := situation(rollout.Absent, pending, nil)
			s.Cluster.Enrolled = false
			Expect(rollout.Decide(s)).To(BeZero())
		})
	})
})

var _ = Describe("A gate", func() {
	nightly := []agentv1.Window{{Start: "0 2 * * *", Duration: "3h"}}
	var s rollout.Input
	BeforeEach(func() {
		s = situation(rollout.Selected, nil, ready(stamp("app", 2, "b")))
		s.Intent.Windows, s.Cluster.TimeZone = nightly, "Europe/Lisbon"
	})

	It("holds the windows, in the cluster's own time zone", func() {
		Expect(rollout.Decide(s).Assign.Gate).To(Equal(agentv1.Gate{Windows: nightly, TimeZone: "Europe/Lisbon"}))
	})

	It("holds none for a pin", func() {
		s.Cluster.Pin = &fleetv1.Pin{Revision: 1}
		Expect(*rollout.Decide(s).Assign).To(And(HaveField("Gate", BeZero()), HaveField("Revision", int64(1)), HaveField("Pinned", true)))
	})

	It("holds none for a rollback, until that has been applied", func() {
		s.Intent.Stable, s.Intent.Rejected = 3, []int64{2}
		Expect(rollout.Decide(s).Assign.Gate).To(BeZero())

		s.Reported = &messaging.InstallationReport{Stamp: stamp("app", 3, "c"), Installed: metav1.ConditionUnknown}
		Expect(rollout.Decide(s).Assign).To(BeNil())
		s.Reported.Installed = metav1.ConditionTrue
		Expect(rollout.Decide(s).Assign.Gate.Windows).To(Equal(nightly))
	})

	It("brings a cordon to a cluster that is otherwise left alone", func() {
		s.Reported, s.Cluster.Cordon = ready(stamp("app", 9, "z")), &agentv1.Cordon{Reason: "debugging"}
		Expect(*rollout.Decide(s).Assign).To(And(HaveField("Stamp", s.Reported.Stamp), HaveField("Gate.Cordon.Reason", "debugging")))
	})
})

var _ = Describe("PlanApp", func() {
	advance := func(generation, latest int64, held ...agentv1.Stamp) *fleetv1.RolloutStatus {
		members := make([]rollout.Observation, len(held))
		for i := range held {
			members[i].Entry = &fleetv1.ClusterApp{Stamp: held[i]}
		}
		app := &fleetv1.App{
			ObjectMeta: metav1.ObjectMeta{UID: "app", Generation: generation},
			Status: fleetv1.AppStatus{
				Latest:  &fleetv1.Latest{Generation: generation, Revision: latest},
				Rollout: &fleetv1.RolloutStatus{Target: 2, Serial: 3, Generation: 5},
			},
		}
		return rollout.PlanApp(rollout.AppInput{
			App: app, Digests: map[int64]string{1: "revision a", 2: "revision b", 3: "revision c"},
			PartsOf: func(int64) rollout.Parts { return nil }, Fleet: rollout.Snapshot{Clusters: members},
		}).Status.Rollout
	}
	at := func(target, serial int64) OmegaMatcher {
		return And(HaveField("Target", target), HaveField("Serial", serial))
	}

	It("takes the next serial for every new target, an earlier revision included", func() {
		Expect(advance(6, 1, stamp("app", 3, "b"))).To(at(1, 4))
	})
	It("keeps the serial when an edit leaves the content alone", func() {
		Expect(advance(6, 2, stamp("app", 3, "b"))).To(at(2, 3))
	})
	It("keeps the target when an edit could not be frozen", func() {
		Expect(advance(6, 0)).To(at(2, 3))
	})
	It("takes over the serial of a cluster that runs the target", func() {
		Expect(advance(5, 2, stamp("app", 7, "b"))).To(at(2, 7))
	})
	It("overtakes clusters that are ahead only on an edit", func() {
		Expect(advance(5, 3, stamp("app", 7, "z"))).To(And(at(3, 4), HaveField("Overtook", BeZero())))
		Expect(advance(6, 2, stamp("app", 7, "z"))).To(And(at(2, 8), HaveField("Overtook", int64(8))))
	})
	It("replaces an earlier App's content only on an edit", func() {
		Expect(advance(5, 2, stamp("earlier", 1, "a")).Replaces).To(BeEmpty())
		Expect(advance(6, 2, stamp("earlier", 1, "a")).Replaces).To(ConsistOf(types.UID("earlier")))
	})
	It("does not let one agent run the serial out", func() {
		Expect(advance(6, 3, stamp("app", 1<<62, "z"))).To(at(3, 4))
	})
})

var _ = It("A rollback is not sent again to an agent that knows neither rollback nor allowEmpty", func() {
	s := situation(rollout.Selected, nil, ready(stamp("app", 3, "c")))
	s.Intent.Stable, s.Intent.RolledBack, s.Intent.Rejected, s.Intent.AllowEmpty = 3, true, []int64{4}, []int64{3}
	Expect(rollout.Decide(s)).To(And(HaveField("Assign", BeNil()), HaveField("Outstanding", false)))
})
