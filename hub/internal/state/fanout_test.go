package state_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("While agents pull an edit", func() {
	const routine, urgent = -1, 0
	// pullTime is what the hub allows a fleet of one.
	const pullTime = 300 * time.Microsecond
	var (
		f        *fixture
		statuses priorityqueue.PriorityQueue[reconcile.Request]
		written  chan string
	)
	add := func(name string, priority int) {
		statuses.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: client.ObjectKey{Name: name}})
	}
	edit := func(ctx context.Context) {
		f.DeleteApp(ctx, (&fleetv1.App{ObjectMeta: web}).Reference())
		f.publish(ctx)
	}

	BeforeEach(func(ctx context.Context) {
		f, written = newFixture(ctx), make(chan string, 2)
		heartbeat := messaging.Heartbeat{AgentStatus: messaging.AgentStatus{Leading: true}}
		Expect(f.Heartbeat(ctx, edge, heartbeat)).Error().To(Succeed())
		Expect(f.Report(ctx, edge, "empty", messaging.Report{})).Error().To(Succeed())
		statuses = f.AfterFanout(priorityqueue.New[reconcile.Request](""))
		DeferCleanup(statuses.ShutDown)
		go func(statuses priorityqueue.PriorityQueue[reconcile.Request], written chan<- string) {
			for key, _, shutdown := statuses.GetWithPriority(); !shutdown; key, _, shutdown = statuses.GetWithPriority() {
				written <- key.Name
				statuses.Done(key)
			}
		}(statuses, written)
		edit(ctx)
		add(edge, routine)
		Consistently(written).ShouldNot(Receive())
	})

	It("a routine status waits until they have had time to", func() {
		f.clock.Step(pullTime)
		Eventually(written).WithTimeout(time.Minute).Should(Receive(Equal(edge)))
	})

	DescribeTable("an urgent status does not wait", func(cluster string) {
		add(cluster, urgent)
		Eventually(written).WithTimeout(time.Minute).Should(Receive(Equal(cluster)))
	}, Entry("for another cluster", "edge-2"), Entry("for a cluster that is waiting", edge))

	It("another edit does not make the wait longer", func(ctx context.Context) {
		f.clock.Step(pullTime / 2)
		edit(ctx)
		f.clock.Step(pullTime / 2)
		Eventually(written).WithTimeout(time.Minute).Should(Receive(Equal(edge)))
	})
})
