package app

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
)

var _ = Describe("The status that a new leader finds on an App that is Ready on two clusters", func() {
	var app *fleetv1.App
	var suspended rollout.Problem
	heard := func(cluster string, state fleetv1.AppState) rollout.Observation {
		observation := on(cluster, state)
		observation.HasReported = true
		return observation
	}
	behind := on("edge-1", fleetv1.StateProgressing)
	isKept := func(observations ...rollout.Observation) bool {
		return storedIsNewer(app.Status, summarize(app, suspended, observations, noon), observations)
	}
	BeforeEach(func() {
		app, suspended = &fleetv1.App{
			ObjectMeta: metav1.ObjectMeta{Generation: 1},
			Status: fleetv1.AppStatus{
				Latest:  &fleetv1.Latest{Generation: 1, Revision: 1},
				Rollout: &fleetv1.RolloutStatus{Target: 1, Phase: fleetv1.PhaseComplete},
			},
		}, rollout.Problem{}
		app.Status = summarize(app, suspended,
			[]rollout.Observation{heard("edge-1", fleetv1.StateReady), heard("edge-2", fleetv1.StateReady)}, noon)
	})

	It("is kept against what only a Cluster's status says", func() {
		Expect(isKept(behind, heard("edge-2", fleetv1.StateReady))).To(BeTrue())
		Expect(isKept(behind, on("edge-2", fleetv1.StateFailed))).To(BeTrue())
	})

	It("gives way once every cluster has spoken", func() {
		Expect(isKept(heard("edge-1", fleetv1.StateReady), heard("edge-2", fleetv1.StateReady))).To(BeFalse())
	})

	It("gives way at once to a cluster that says otherwise, goes silent, joins or leaves", func() {
		Expect(isKept(behind, heard("edge-2", fleetv1.StateFailed))).To(BeFalse())
		Expect(isKept(behind, heard("edge-2", fleetv1.StateProgressing))).To(BeFalse())
		Expect(isKept(behind, dark("edge-2", fleetv1.StateReady))).To(BeFalse())
		Expect(isKept(behind, on("edge-2", fleetv1.StateReady), on("edge-3", fleetv1.StatePending))).To(BeFalse())
		Expect(isKept(behind)).To(BeFalse())
	})

	DescribeTable("vouches for nothing else", func(change func()) {
		change()
		Expect(isKept(behind, heard("edge-2", fleetv1.StateReady))).To(BeFalse())
	},
		Entry("an edit", func() { app.Generation, app.Status.Latest.Generation = 2, 2 }),
		Entry("a revision that came without one", func() {
			app.Status.Rollout.Target, app.Status.Rollout.Phase = 2, fleetv1.PhaseProgressing
		}),
		Entry("an App that has stalled", func() { suspended = rollout.Problem{Reason: fleetv1.ReasonNotGranted} }),
	)
})
