package cli_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

var _ = Describe("rollout resume", func() {
	BeforeEach(rollOut)
	// resumes plays the hub's part, and returns what the command said.
	resumes := func(ctx context.Context, flags ...string) string {
		GinkgoHelper()
		r := pennant(append([]string{"rollout", "resume", "bus"}, flags...)...)
		request := requested(ctx, r, fleetv1.AnnotationResume)
		Expect(request).NotTo(BeEmpty())
		changeStatus(ctx, func(status *fleetv1.AppStatus) { status.Rollout.Resumed = request })
		r.succeeds()
		return r.log()
	}
	asksFirst := func(ctx context.Context, effect string, flags ...string) {
		GinkgoHelper()
		Expect(pennant(append([]string{"rollout", "resume", "bus"}, flags...)...).fails()).
			To(And(ContainSubstring(effect), ContainSubstring("add --yes")))
		Expect(getApp(ctx, "bus").Annotations).NotTo(HaveKey(fleetv1.AnnotationResume))
		Expect(resumes(ctx, append(flags, "--yes")...)).To(ContainSubstring(effect))
	}

	It("asks before it tries a rejected revision again", func(ctx context.Context) {
		changeStatus(ctx, func(status *fleetv1.AppStatus) {
			status.Latest = &fleetv1.Latest{Generation: 1, Revision: 3}
			status.Rollout.Phase, status.Rollout.Target, status.Rollout.Rejected = fleetv1.PhaseRolledBack, 2, []int64{3}
		})
		asksFirst(ctx, "roll out revision 3")
	})

	It("asks before it overwrites a cluster that is ahead of the hub", func(ctx context.Context) {
		judgeCluster(ctx, "edge-1", true, entry("bus", fleetv1.StateHeld, fleetv1.ReasonAhead, ""))
		asksFirst(ctx, "overwrite what is newer than the hub's state on edge-1")
	})

	It("asks a user who may not see which clusters are held", func(ctx context.Context) {
		changeStatus(ctx, func(status *fleetv1.AppStatus) { status.Summary.Held = 1 })
		asksFirst(ctx, "on any cluster that is Ahead", userWho(ctx, "get", "patch"))
	})

	It("asks before it goes on with a revision that may have cut clusters off", func(ctx context.Context) {
		changeStatus(ctx, func(status *fleetv1.AppStatus) {
			status.Rollout.Phase, status.Rollout.Blockers = fleetv1.PhaseBlocked, []string{"edge-1"}
		})
		asksFirst(ctx, "go on without edge-1")
	})

	It("says that it runs a failed hook again, and does not ask", func(ctx context.Context) {
		failed := entry("bus", fleetv1.StateFailed, agentv1.ReasonHookFailed, "")
		failed.Revision = 3
		judgeCluster(ctx, "edge-1", true, failed)
		Expect(resumes(ctx)).To(ContainSubstring("run the failed hook again on edge-1"))
	})

	It("requests nothing if nothing stops the rollout", func(ctx context.Context) {
		Expect(pennant("rollout", "resume", "bus").succeeds()).To(HavePrefix("app/bus unchanged"))
		Expect(getApp(ctx, "bus").Annotations).NotTo(HaveKey(fleetv1.AnnotationResume))
	})
})
