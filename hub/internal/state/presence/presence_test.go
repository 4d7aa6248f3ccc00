package presence_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/state/presence"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("A tracker", func() {
	const interval = 10 * time.Second
	start := time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	at := func(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }
	leader := messaging.Heartbeat{Process: "a", AgentStatus: messaging.AgentStatus{Leading: true, Bootstrapped: true}}

	var tracker presence.Tracker
	BeforeEach(func() {
		tracker = presence.Resume(&fleetv1.ClusterStatus{}, interval, start)
		tracker.Heartbeat(leader, interval, start)
	})

	It("calls a cluster silent after three missed beats, and keeps when it was last heard", func() {
		Expect(tracker.Expire(at(30))).To(BeFalse())
		Expect(tracker.Expire(at(31))).To(BeTrue())
		Expect(tracker.Expire(at(32))).To(BeFalse())
		Expect(tracker.State).To(Equal(presence.State{LastSeen: start, Bootstrapped: true}))
	})

	It("goes by the hub's clock, and reports a skew only as it moves by a minute", func() {
		for _, step := range []struct{ off, reported time.Duration }{
			{-25 * time.Second, 0}, {time.Hour + 20*time.Second, time.Hour},
			{time.Hour - 40*time.Second, time.Hour}, {-time.Hour, -time.Hour}, {time.Second, 0},
		} {
			heartbeat := leader
			heartbeat.Time = start.Add(step.off).Unix()
			tracker.Heartbeat(heartbeat, interval, start)
			Expect(tracker.Skew).To(Equal(step.reported))
			Expect(tracker.Expire(at(30))).To(BeFalse())
		}
	})

	It("holds an agent to the interval that it was last told", func() {
		tracker.Heartbeat(leader, 5*time.Minute, start)
		Expect(tracker.Expire(at(899))).To(BeFalse())
	})

	It("gives a connected cluster three intervals to find a new leader", func() {
		tracker = presence.Resume(&fleetv1.ClusterStatus{Conditions: []metav1.Condition{
			{Type: fleetv1.ConditionConnected, Status: metav1.ConditionTrue},
		}}, interval, at(1000))

		Expect(tracker.Expire(at(1030))).To(BeFalse())
		Expect(tracker.Reachable()).To(BeTrue())
		Expect(tracker.Expire(at(1031))).To(BeTrue())
	})

	DescribeTable("dates a cluster that a new leader never hears no later than its last heartbeat", func(since, until, lastSeen int) {
		status := &fleetv1.ClusterStatus{Conditions: []metav1.Condition{
			{Type: fleetv1.ConditionConnected, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(at(100))},
		}}
		tracker = presence.Resume(status, interval, at(9000))
		tracker.Inherit(status, presence.Leadership{Since: at(since), Until: at(until)}, 0)

		Expect(tracker.Expire(at(9031))).To(BeTrue())
		Expect(tracker.LastSeen).To(Equal(at(lastSeen)))
	},
		Entry("by the silence that the last leader would have noticed", 0, 1000, 965),
		Entry("by when it connected, if that is later", 0, 110, 95),
		Entry("by when it connected, if the last leader ran too briefly to notice a silence", 8000, 8020, 95),
	)

	It("believes the leading process over a standby, until the leader has gone", func() {
		standby := messaging.Heartbeat{Process: "b", AgentStatus: messaging.AgentStatus{APIError: "timed out"}}

		tracker.Heartbeat(standby, interval, at(5))
		Expect(tracker.Reachable()).To(BeTrue())
		tracker.Heartbeat(standby, interval, at(25))
		Expect(tracker.State).To(Equal(presence.State{Connected: true, APIError: "timed out", Bootstrapped: true}))
	})

	It("hears at once from a leader that has lost its API server", func() {
		tracker.Heartbeat(messaging.Heartbeat{Process: "a", AgentStatus: messaging.AgentStatus{APIError: "refused"}}, interval, at(1))
		Expect(tracker.Reachable()).To(BeFalse())
	})

	Describe("that hears two processes", func() {
		other := messaging.Heartbeat{Process: "b", AgentStatus: messaging.AgentStatus{Leading: true}}
		inTurn := func(second messaging.Heartbeat, from, to int) {
			for t := from; t < to; t += 10 {
				tracker.Heartbeat(second, interval, at(t+3))
				tracker.Heartbeat(leader, interval, at(t+10))
			}
		}

		It("finds a conflict within two intervals if both lead, until three after one has stopped", func() {
			inTurn(other, 0, 20)
			Expect(tracker.State).To(And(HaveField("Conflict", true), HaveField("Reachable()", false)))
			for _, t := range []int{30, 40, 50, 60, 70} {
				tracker.Heartbeat(leader, interval, at(t))
			}
			tracker.Heartbeat(leader, interval, at(80))
			Expect(tracker.Reachable()).To(BeTrue())
		})

		It("finds none with a standby, or in a handover whose heartbeats cross", func() {
			inTurn(messaging.Heartbeat{Process: "b"}, 0, 60)
			tracker.Heartbeat(other, interval, at(69))
			tracker.Heartbeat(leader, interval, at(70))
			for _, t := range []int{79, 89, 99} {
				Expect(tracker.Conflict).To(BeFalse())
				tracker.Heartbeat(other, interval, at(t))
			}
		})
	})
})

var _ = DescribeTable("The interval",
	func(own *agentv1.Duration, fleetSize int, want time.Duration) {
		cluster := &fleetv1.Cluster{Spec: fleetv1.ClusterSpec{Heartbeat: own}}
		Expect(presence.Interval(cluster, 10*time.Second, fleetSize)).To(Equal(want))
	},
	Entry("is the hub's in a small fleet", nil, 3, 10*time.Second),
	Entry("grows with a large one", nil, 10_000, 30*time.Second),
	Entry("is a metered cluster's own", new(agentv1.Duration("5m")), 10_000, 5*time.Minute),
)
