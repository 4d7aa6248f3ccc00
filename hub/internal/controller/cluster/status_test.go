package cluster

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/state"
	"pennant.dev/pennant/hub/internal/state/presence"
)

var noon = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

var _ = DescribeTable("A Cluster's status tells the kinds of trouble apart",
	func(agent presence.State, app fleetv1.AppState, want ...string) {
		view := state.ClusterView{Stored: &fleetv1.Cluster{}, Presence: agent, Apps: []fleetv1.ClusterApp{{State: app}}}
		var conditions []string
		for _, c := range StatusOf(view, noon).Conditions {
			conditions = append(conditions, fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason))
		}
		Expect(conditions).To(ContainElements(want))
	},
	Entry("not joined", presence.State{}, fleetv1.StatePending, "Connected=False/NotJoined", "Ready=Unknown/NotJoined"),
	Entry("silent", presence.State{LastSeen: noon, Bootstrapped: true}, fleetv1.StateReady,
		"Connected=False/Silent", "APIAvailable=Unknown/Silent", "Ready=Unknown/Silent"),
	Entry("its API server down", presence.State{Connected: true, APIError: "refused"}, fleetv1.StateFailed,
		"Connected=True/Connected", "APIAvailable=False/APIUnavailable", "Ready=Unknown/APIUnavailable"),
	Entry("its CRDs refused", presence.State{Connected: true, BootstrapError: "forbidden"},
		fleetv1.StatePending, "Ready=False/BootstrapFailed"),
	Entry("an App failing", presence.State{Connected: true, Bootstrapped: true}, fleetv1.StateFailed, "Ready=False/AppsNotReady"),
	Entry("something unclaimed", presence.State{Connected: true, Bootstrapped: true}, fleetv1.StateUnclaimed, "Ready=True/Ready"),
)
