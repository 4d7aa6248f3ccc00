package rollout_test

import (
	"math/rand/v2"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("Staging", func() {
	request := agentv1.StagingRequest{Revision: 3, Digest: "c"}
	reported := func(state agentv1.StagingState) *agentv1.StagingStatus {
		return &agentv1.StagingStatus{Revision: 3, Request: messaging.StagingDigest(request), State: state, Message: "detail"}
	}
	// upgrading is a cluster on revision 2, whose App asks for PrePull.
	upgrading := func(changes ...func(*rollout.Input)) rollout.Input {
		in := situation(rollout.Selected, &fleetv1.Claim{AppUID: "app"}, ready(stamp("app", 2, "b")))
		in.Intent.Stable, in.Intent.StableSerial, in.Intent.Images.Delivery = 2, 2, fleetv1.DeliveryPrePull
		in.Cluster.Features = fleetv1.Features{fleetv1.FeatureStaging}
		for _, change := range changes {
			change(&in)
		}
		return in
	}
	inStages := func(in *rollout.Input) { in.Intent.AllAtOnce, in.Intent.InStages = false, true }
	itsTurn := func(in *rollout.Input) {
		in.Attempt = &fleetv1.Attempt{Serial: 3}
		in.Stored = &fleetv1.ClusterApp{Attempt: in.Attempt}
	}
	has := func(state agentv1.StagingState) func(*rollout.Input) {
		return func(in *rollout.Input) { in.Staging = reported(state) }
	}
	byDefault := func(in *rollout.Input) { in.Intent.Images.Delivery = "" }
	window := func(in *rollout.Input) { in.Intent.Windows = []agentv1.Window{{Start: "0 22 * * *", Duration: "1h"}} }
	sendsTarget := func(decision rollout.Decision) bool { return decision.Assign != nil && decision.Assign.Revision == 3 }

	It("comes before the assignment, and is withdrawn once that is installed", func() {
		asked := rollout.Decide(upgrading())
		Expect(asked).To(And(HaveField("Assign", BeNil()), HaveField("Stage.Request", &request), HaveField("Outstanding", true)))

		pulling := rollout.Decide(upgrading(has(agentv1.StagingPulling)))
		Expect(pulling).To(And(HaveField("Assign", BeNil()), HaveField("Outstanding", false)))
		Expect(pulling.Entry).To(And(HaveField("State", fleetv1.StatePending), HaveField("Reason", fleetv1.ReasonStaging)))

		in := upgrading(has(agentv1.StagingStaged))
		Expect(rollout.Decide(in)).To(Satisfy(sendsTarget))

		in.Reported = ready(stamp("app", 3, "c"))
		in.Reported.Installed, in.Reported.Reason = metav1.ConditionUnknown, agentv1.ReasonWaitingForWindow
		Expect(rollout.Decide(in)).To(And(HaveField("Stage", BeNil()), HaveField("Entry.Staging", in.Staging)))

		in.Reported = ready(stamp("app", 3, "c"))
		Expect(rollout.Decide(in)).To(And(HaveField("Stage", &messaging.Staging{}), HaveField("Entry.Staging", BeNil())))
		in.Staging = nil
		Expect(rollout.Decide(in).Outstanding).To(BeFalse())
	})

	DescribeTable("is asked for", func(want bool, changes ...func(*rollout.Input)) {
		decision := rollout.Decide(upgrading(changes...))
		Expect(decision.Stage != nil).To(Equal(want))
		Expect(sendsTarget(decision)).To(Equal(!want))
	},
		Entry("not by default", false, byDefault),
		Entry("by default where a window applies", true, byDefault, window),
		Entry("by default where a Calendar applies", true, byDefault, func(in *rollout.Input) {
			in.Cluster.Calendars.Items = []agentv1.Calendar{{Name: "shops"}}
		}),
		Entry("not with delivery: None", false, window, func(in *rollout.Input) { in.Intent.Images.Delivery = fleetv1.DeliveryNone }),
		Entry("not of an agent that cannot stage", false, func(in *rollout.Input) { in.Cluster.Features = nil }),
		Entry("not for a pin", false, func(in *rollout.Input) { in.Cluster.Pin = &fleetv1.Pin{Revision: 3} }),
		Entry("not for a rollback", false, func(in *rollout.Input) {
			in.Reported, in.Intent.Stable, in.Intent.Rejected = ready(stamp("app", 2, "d")), 3, []int64{4}
		}),
		Entry("not for a first install with no rollout", false, func(in *rollout.Input) { in.Reported = nil }),
		Entry("again if the content has changed since", true, has(agentv1.StagingStaged), func(in *rollout.Input) {
			in.Rendered[2].Digest = "c, with a new Secret"
		}),
	)

	It("waits for the cluster's stage to be allowed, and for its cordon to end", func() {
		cordoned := func(in *rollout.Input) { in.Cluster.Cordon = &agentv1.Cordon{} }
		for _, change := range []func(*rollout.Input){cordoned, func(in *rollout.Input) { in.Stage = 1 }} {
			Expect(rollout.Decide(upgrading(inStages, change))).
				To(And(HaveField("Stage", BeNil()), HaveField("Entry.Staging.State", agentv1.StagingWaiting)))
		}
	})

	It("is not asked for a target that an edit is about to replace", func() {
		Expect(rollout.Decide(upgrading(func(in *rollout.Input) { in.Intent.Generation, in.Intent.Resolving = 2, true }))).
			To(And(HaveField("Stage", BeNil()), HaveField("Assign", BeNil())))
	})

	It("fails a cluster only in its turn, and sends it nothing", func() {
		Expect(rollout.Decide(upgrading(inStages, has(agentv1.StagingFailed))).Entry).
			To(And(HaveField("State", fleetv1.StatePending), HaveField("Reason", fleetv1.ReasonStagingFailed)))

		decision := rollout.Decide(upgrading(inStages, itsTurn, has(agentv1.StagingFailed)))
		Expect(decision.Assign).To(BeNil())
		Expect(decision.Entry).To(And(HaveField("State", fleetv1.StateFailed), HaveField("Attempt", Not(BeNil())),
			HaveField("Message", "Revision 3 cannot be staged, so nothing was changed. detail")))
	})

	It("never lets the target be sent unstaged or a turn be held while pulling, and gives a new leader the same entry", func() {
		random := rand.New(rand.NewPCG(1, 2))
		options := []func(*rollout.Input){
			inStages, itsTurn, window, has(agentv1.StagingPulling), has(agentv1.StagingFailed), has(agentv1.StagingStaged),
			func(in *rollout.Input) { in.Stage = 1 }, func(in *rollout.Input) { in.Reported.Reason = agentv1.ReasonUnhealthy },
		}
		for range 1000 {
			in := upgrading()
			for _, option := range options {
				if random.IntN(2) == 0 {
					option(&in)
				}
			}
			decision := rollout.Decide(in)
			if state := decision.Entry.Staging.State; state != agentv1.StagingStaged {
				Expect(decision).NotTo(Satisfy(sendsTarget))
				Expect(state == agentv1.StagingFailed || decision.Entry.Attempt == nil).To(BeTrue())
			}

			in.Reported, in.Staging = rollout.InstallationOf(*decision.Entry), rollout.StagingOf(*decision.Entry)
			Expect(rollout.Decide(in).Entry).To(Equal(decision.Entry))
		}
	})

	Context("in a rollout", func() {
		var app *fleetv1.App
		BeforeEach(func() {
			stages := []fleetv1.Stage{{Name: "canary", MaxConcurrent: new(intstr.FromInt32(1))}, {Name: "north"}}
			app = &fleetv1.App{Spec: fleetv1.AppSpec{Rollout: &fleetv1.Rollout{Stages: stages}}}
			app.Status.Latest = &fleetv1.Latest{Revision: 3}
			app.Status.Rollout = &fleetv1.RolloutStatus{Target: 3, Serial: 3, Stable: 2, Phase: fleetv1.PhaseProgressing}
		})

		It("holds no slot and has no timeout, and is counted", func() {
			var clusters []rollout.Observation
			for name, state := range []agentv1.StagingState{agentv1.StagingPulling, agentv1.StagingStaged, agentv1.StagingStaged} {
				entry := rollout.Decide(upgrading(inStages, has(state))).Entry
				clusters = append(clusters, rollout.Observation{Name: string(rune('a' + name)), Reachable: true, HasReported: true, Entry: entry})
			}
			plan := rollout.PlanApp(rollout.AppInput{App: app, Fleet: rollout.Snapshot{Clusters: clusters, Current: true}, Now: time.Now()})

			Expect(plan.Start).To(HaveExactElements("b"))
			Expect(plan.RecheckAt).To(BeZero())
			Expect(plan.Status.Rollout.Staging).To(Equal(&fleetv1.StagingSummary{Clusters: 3, Staged: 2, Message: "b: detail"}))
		})

		DescribeTable("is allowed in later stages", func(stage string, canaries int32, last OmegaMatcher) {
			app.Status.Rollout.Stage = stage
			app.Status.Rollout.Stages = []fleetv1.StageStatus{{Name: "canary", Members: canaries}, {Name: "north", Members: 1}}
			Expect(rollout.IntentOf(app, nil).Images.LastStage).To(last)
		},
			Entry("not before the first has passed", "canary", int32(1), BeZero()),
			Entry("once it has", "north", int32(1), BeNumerically(">=", 2)),
			Entry("not if it passed with no cluster", "north", int32(0), Equal(1)),
		)
	})
})
