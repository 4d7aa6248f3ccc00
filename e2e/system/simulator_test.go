package system

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/simulator"
	"pennant.dev/pennant/e2e/user"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("150 simulated clusters", Ordered, func() {
	const size = 150 // enough for the hub to plan in batches
	var agents []*simulator.Agent
	till := agentv1.AppReference{Namespace: "default", Name: "till"}
	expectEverywhere := func(ctx context.Context, greeting string) {
		GinkgoHelper()
		Eventually(ctx, u.AppStatus).WithArguments(till.Name).Should(user.HaveSummary(fleetv1.Summary{Selected: size, Ready: size}))
		for _, agent := range agents {
			Expect(agent.Holds(till).Content.Chart.Values).To(MatchJSON(fmt.Sprintf(`{"greeting": "%s %s"}`, greeting, agent.Name)))
		}
	}
	greet := func(ctx context.Context, greeting string) {
		GinkgoHelper()
		applyWeb(ctx, till.Name, "--wait", "--selector", simulator.Selector, "--set-string", "greeting="+greeting+" ${{ cluster.name }}")
	}

	BeforeAll(func(ctx context.Context) {
		hub, sim := u.Cluster(fleet.Hub), simulator.New(simulator.Options{InstallTime: 100 * time.Millisecond})
		DeferCleanup(func(ctx context.Context) {
			sim.Close()
			Expect(hub.DeleteAllOf(ctx, &fleetv1.Cluster{}, client.MatchingLabels{"format": "store"})).To(Succeed())
		})
		endpoint, err := u.Endpoint(ctx)
		Expect(err).NotTo(HaveOccurred())
		agents, err = sim.Register(ctx, hub, endpoint, simulator.Stores(1, size-1)...)
		Expect(err).NotTo(HaveOccurred())

		token, err := messaging.ParseToken(u.Run(ctx, "token", "create", "kiosk", "--label", simulator.Selector))
		Expect(err).NotTo(HaveOccurred())
		kiosk, err := sim.Enrol(ctx, token)
		Expect(err).NotTo(HaveOccurred())
		agents = append(agents, kiosk)
	})

	It("each get a chart with values of their own, and a change to it", func(ctx context.Context) {
		greet(ctx, "Hello")
		expectEverywhere(ctx, "Hello")
		greet(ctx, "Welcome")
		expectEverywhere(ctx, "Welcome")
	})

	It("each confirm its removal", func(ctx context.Context) {
		u.Remove(ctx, till.Name)
		for _, agent := range agents {
			Expect(agent.Holds(till)).To(BeZero())
		}
	})
})
