package app

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
)

var noon = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

func on(cluster string, state fleetv1.AppState) rollout.Observation {
	entry := fleetv1.ClusterApp{State: state, Installed: "True", Healthy: "True", Progressing: "False"}
	if state == fleetv1.StateFailed {
		entry.Healthy, entry.Reason, entry.Message = "False", agentv1.ReasonUnhealthy, "Pod web-1 cannot pull its image"
	}
	return rollout.Observation{Name: cluster, Reachable: true, Entry: &entry}
}

func dark(cluster string, state fleetv1.AppState) rollout.Observation {
	observation := on(cluster, state)
	observation.Reachable = false
	return observation
}

// verdicts gives each condition as Type=Status/Reason.
func verdicts(conditions []metav1.Condition) []string {
	var all []string
	for _, c := range conditions {
		all = append(all, fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason))
	}
	return all
}

var _ = Describe("An App's status", func() {
	var app *fleetv1.App
	BeforeEach(func() {
		app = &fleetv1.App{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", Generation: 2},
			Status: fleetv1.AppStatus{
				Latest:  &fleetv1.Latest{Generation: 2, Revision: 2},
				Rollout: &fleetv1.RolloutStatus{Target: 2, Stable: 1, Phase: fleetv1.PhaseProgressing},
			},
		}
	})
	of := func(observations ...rollout.Observation) fleetv1.AppStatus {
		return summarize(app, rollout.Problem{}, observations, noon)
	}
	fleet := func(observations ...rollout.Observation) []rollout.Observation { return observations }

	DescribeTable("sums up its clusters",
		func(observations []rollout.Observation, want ...string) {
			Expect(verdicts(of(observations...).Conditions)).To(ContainElements(want))
		},
		Entry("all ready", fleet(on("a", fleetv1.StateReady)),
			"Ready=True/Ready", "Installed=True/Installed", "Healthy=True/Healthy",
			"Progressing=False/Settled", "Stalled=False/NotStalled"),
		Entry("none selected", fleet(on("a", fleetv1.StateRemoving), on("b", fleetv1.StateUnclaimed)), "Ready=True/NoClustersSelected"),
		Entry("one silent that last failed", fleet(on("a", fleetv1.StateReady), dark("b", fleetv1.StateFailed)),
			"Ready=True/SomeClustersSilent", "Healthy=True/Healthy"),
		Entry("all silent that were last ready", fleet(dark("a", fleetv1.StateReady)),
			"Ready=Unknown/AllClustersSilent", "Healthy=Unknown/AllClustersSilent", "Progressing=Unknown/AllClustersSilent"),
		Entry("one healthy on earlier content", fleet(on("a", fleetv1.StateReady), on("b", fleetv1.StatePending)),
			"Ready=False/Progressing", "Healthy=Unknown/Pending", "Progressing=True/Progressing"),
		Entry("one unhealthy", fleet(on("a", fleetv1.StatePending), on("b", fleetv1.StateFailed)),
			"Ready=False/Unhealthy", "Healthy=False/Unhealthy", "Installed=Unknown/Pending"),
		Entry("one ahead", fleet(on("a", fleetv1.StateHeld)), "Ready=False/Ahead"),
	)

	It("leaves pinned and cordoned clusters aside", func() {
		pinned := on("b", fleetv1.StateHeld)
		pinned.Entry.HeldBy, pinned.Pin = fleetv1.HoldPin, 1
		status := of(on("a", fleetv1.StateReady), pinned)

		Expect(verdicts(status.Conditions)).To(ContainElement("Ready=True/Ready"))
		Expect(status.Summary).To(Equal(&fleetv1.Summary{Selected: 2, Ready: 1, Held: 1}))
		Expect(status.Rollout.Running).To(ContainElement(int64(1)))
	})

	DescribeTable("follows readiness.minReady, of three clusters",
		func(minReady intstr.IntOrString, second, third rollout.Observation, want string) {
			app.Spec.Readiness = &fleetv1.Readiness{MinReady: minReady}
			Expect(verdicts(of(on("a", fleetv1.StateReady), second, third).Conditions)).To(ContainElement(want))
		},
		Entry("with one failure to spare", intstr.FromString("60%"),
			on("b", fleetv1.StateReady), on("c", fleetv1.StateFailed), "Ready=True/EnoughReady"),
		Entry("rounding up", intstr.FromString("67%"), on("b", fleetv1.StateReady), on("c", fleetv1.StateFailed), "Ready=False/Unhealthy"),
		Entry("taking silence for no verdict", intstr.FromInt32(2), dark("b", fleetv1.StateReady),
			dark("c", fleetv1.StateReady), "Ready=Unknown/TooFewReady"),
		Entry("that asks for more than there are", intstr.FromInt32(4),
			on("b", fleetv1.StateReady), on("c", fleetv1.StateReady), "Ready=False/TooFewReady"),
	)

	It("is stalled after a rollback, though every cluster is ready", func() {
		app.Status.Rollout.Phase = fleetv1.PhaseRolledBack
		Expect(verdicts(of(on("a", fleetv1.StateReady)).Conditions)).
			To(ContainElements("Ready=False/RolledBack", "Stalled=True/RolledBack"))
	})

	It("stays small and the same on a large fleet", func() {
		var failing []rollout.Observation
		for i := range 5000 {
			failing = append(failing, on(fmt.Sprintf("edge-%04d", i), fleetv1.StateFailed))
		}
		app.Status = of(failing...)

		Expect(meta.FindStatusCondition(app.Status.Conditions, "Ready").Message).
			To(Equal("Failed on edge-0000, edge-0001, edge-0002 and 4997 more. " +
				"On edge-0000: Pod web-1 cannot pull its image; run 'pennant explain web -n default'"))
		Expect(summarize(app, rollout.Problem{}, failing, noon.Add(time.Hour))).To(Equal(app.Status))
	})

	It("takes no reason from an agent that the API server would refuse", func() {
		odd := on("a", fleetv1.StateFailed)
		odd.Entry.Reason = "not a reason!"
		Expect(verdicts(of(odd).Conditions)).To(ContainElement("Ready=False/Unhealthy"))
	})

	It("has an event when an edit makes it Ready again", func() {
		app.Status = of(on("a", fleetv1.StateReady))
		app.Generation, app.Status.Latest.Generation = 3, 3
		Expect(eventsFor(&app.Status, new(of(on("a", fleetv1.StateReady))))).To(ConsistOf(HaveField("Reason", fleetv1.ReasonReady)))
	})

	It("is not ready on an edit that has not been frozen", func() {
		app.Generation++
		Expect(verdicts(of(on("a", fleetv1.StateReady)).Conditions)).To(ContainElement("Ready=Unknown/Resolving"))
	})

	It("stalls on a failed fetch, unless only a re-check failed", func() {
		app.Status.Latest.Reason = fleetv1.ReasonFetchFailed
		Expect(verdicts(of(on("a", fleetv1.StateReady)).Conditions)).To(ContainElements("Ready=True/Ready", "Stalled=False/FetchFailed"))

		app.Status.Latest.Revision = 0
		Expect(verdicts(of(on("a", fleetv1.StateReady)).Conditions)).
			To(ContainElements("Ready=False/FetchFailed", "Stalled=True/FetchFailed"))
	})
})
