package cli_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("pennant upgrade", func() {
	It("makes a staged App of the agent's chart, and keeps its clusters and stages the next time", func(ctx context.Context) {
		r := pennant("upgrade", "--selector", "env=prod", "--revert-after", "90s")
		Expect(r.succeeds()).To(Equal("app/pennant-agent created\n"))
		Expect(r.log()).To(And(ContainSubstring("Uploaded chart pennant-agent "+messaging.Version),
			ContainSubstring("pennant rollout status pennant-agent")))
		spec := getApp(ctx, "pennant-agent").Spec
		Expect(spec.TargetNamespace).To(Equal("pennant-system"))
		Expect(spec.Chart.Timeout).To(HaveValue(BeEquivalentTo("1m30s")))
		Expect(spec.Rollout.Stages).To(HaveExactElements(HaveField("MaxConcurrent.StrVal", "10%")))

		pennant("upgrade", "--canary", "canary=true").succeeds()
		pennant("upgrade", "--set", "priorityClassName=high").succeeds()
		spec = getApp(ctx, "pennant-agent").Spec
		Expect(spec.Clusters.MatchLabels).To(Equal(map[string]string{"env": "prod"}))
		Expect(spec.Rollout.Stages).To(HaveExactElements(
			HaveField("Clusters.MatchLabels", HaveKeyWithValue("canary", "true")), HaveField("Approval", fleetv1.ApprovalManual)))
		Expect(spec.Chart.Values.Raw).To(MatchJSON(`{"priorityClassName": "high"}`))
	})

	DescribeTable("refuses, and applies nothing,", func(ctx context.Context, message string, args ...string) {
		pennant(append([]string{"upgrade"}, args...)...).failsWith(message)
		Expect(apps(ctx)).To(BeEmpty())
	},
		Entry("without clusters", "--all"),
		Entry("with too short a trial", "at least 5s", "--all", "--revert-after=1s"),
		Entry("with canaries that cannot be read", "--canary takes labels", "--all", "--canary=a b"),
	)
})
