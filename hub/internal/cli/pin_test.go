package cli_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

func getCluster(ctx context.Context, name string) *fleetv1.Cluster {
	GinkgoHelper()
	var cluster fleetv1.Cluster
	Expect(server.Client.Get(ctx, client.ObjectKey{Name: name}, &cluster)).To(Succeed())
	return &cluster
}

var _ = Describe("Pins and cordons", func() {
	var bus fleetv1.AppName

	BeforeEach(func(ctx context.Context) {
		rollOut(ctx)
		bus = fleetv1.AppName(namespace + "/bus")
		holding := entry("bus", fleetv1.StateReady, "", "")
		holding.AppUID, holding.Revision = getApp(ctx, "bus").UID, 2
		judgeCluster(ctx, "edge-1", true, holding)
		judgeCluster(ctx, "edge-2", false)
	})

	It("pin a cluster at what it runs, move the pin, and take it off", func(ctx context.Context) {
		Expect(pennant("pin", "bus", "--cluster", "edge-1", "--reason", "INC-42").succeeds()).
			To(Equal("cluster/edge-1 pinned: bus at revision 2\n"))
		Expect(getCluster(ctx, "edge-1").Spec.Pins).To(ConsistOf(fleetv1.Pin{App: bus, Revision: 2, Reason: "INC-42"}))
		pennant("pin", "bus", "--cluster", "edge-1", "--revision", "1").succeeds()
		Expect(getCluster(ctx, "edge-1").Spec.Pins).To(ConsistOf(fleetv1.Pin{App: bus, Revision: 1}))
		pennant("unpin", "bus", "--cluster", "edge-1").succeeds()
		Expect(getCluster(ctx, "edge-1").Spec.Pins).To(BeEmpty())
	})

	It("cordon for a time, outlast an apply of the Cluster, and name the cordons that remain", func(ctx context.Context) {
		pennant("cordon", "edge-1", "--app", "bus", "--for", "2h", "--reason", "debugging").succeeds()
		r := pennant("cordon", "edge-1", "edge-2")
		r.succeeds()
		Expect(r.log()).To(Equal("edge-2 is out of reach, and learns of this on its return.\n"))
		apply("{apiVersion: fleet.pennant.dev/v1alpha1, kind: Cluster, metadata: {name: edge-1}, spec: {values: {a: 1}}}").succeeds()

		Expect(pennant("uncordon", "edge-1").succeeds()).To(Equal("cluster/edge-1 uncordoned; still cordoned: " + string(bus) + "\n"))
		Expect(getCluster(ctx, "edge-1").Spec.Cordons).To(ConsistOf(And(
			HaveField("App", bus), HaveField("Reason", "debugging"),
			HaveField("Until.Time", BeTemporally("~", time.Now().Add(2*time.Hour), 10*time.Minute)))))
		Expect(pennant("uncordon", "edge-1", "--app", "bus").succeeds()).To(Equal("cluster/edge-1 uncordoned\n"))
	})

	It("show in explain, which knows that a site's cordon cannot be lifted from the hub", func(ctx context.Context) {
		held := entry("bus", fleetv1.StateHeld, agentv1.ReasonCordoned, "stock take")
		held.HeldBy = fleetv1.HoldSiteCordon
		judgeCluster(ctx, "edge-1", true, held)
		Expect(pennant("explain", "bus", "--cluster", "edge-1").succeeds()).To(And(
			ContainSubstring("stock take"), ContainSubstring("cordoned at the site"), Not(ContainSubstring("pennant uncordon"))))
	})

	DescribeTable("change no cluster when given", func(ctx context.Context, args, message string) {
		pennant(strings.Fields(args)...).failsWith(message)
		Expect(getCluster(ctx, "edge-1").Spec).To(BeZero())
	},
		Entry("a revision that is not kept", "pin bus --cluster edge-1 --revision 9", "has no revision 9"),
		Entry("a second cluster that runs nothing", "pin bus --cluster edge-1,edge-2", "edge-2 runs no revision of bus"),
		Entry("a misspelt cluster", "cordon edge-1 egde-2", `there is no Cluster "egde-2"`),
		Entry("a misspelt App", "cordon edge-1 --app buss", `there is no App "buss"`),
		Entry("an end with no zone", "cordon edge-1 --until 2099-01-01T04:00", "with its zone"),
		Entry("an end in the past", "cordon edge-1 --for=-1h", "ended already"),
	)
})
