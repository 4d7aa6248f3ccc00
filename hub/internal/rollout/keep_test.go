package rollout_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
)

var _ = Describe("The keep of an operator's resources", func() {
	type keep = map[string]bool
	holding := func(stance rollout.Selection, held keep) rollout.Input {
		s := situation(stance, &fleetv1.Claim{AppUID: "app"}, ready(stamp("app", 3, "c")))
		s.Reported.Keep, s.ResourceKeep = held, map[string]*bool{"bucket": new(true), "cache": new(false), "db": nil}
		return s
	}

	DescribeTable("is sent to an agent that holds the wanted content", func(held, sent keep) {
		step := rollout.Decide(holding(rollout.Selected, held))

		Expect(step.Outstanding).To(Equal(sent != nil))
		if sent != nil {
			Expect(step.Assign.Keep).To(Equal(sent))
		}
	},
		Entry("when a resource gains keep: false", keep{}, keep{"cache": false}),
		Entry("when a resource loses it", keep{"cache": false, "db": false}, keep{"cache": false}),
		Entry("but not when such a resource leaves the list", keep{"cache": false, "dropped": false}, nil),
		Entry("but not if the agent cannot store it", nil, nil),
	)

	It("follows the App while a removal is blocked, and outlives the App", func() {
		s := holding(rollout.Deleted, keep{"bucket": true, "cache": false})
		s.Reported.Removing = true
		step := rollout.Decide(s)
		Expect(step.Outstanding).To(BeFalse())

		s.Claim, s.ResourceKeep["db"] = step.Entry.Claim, new(false)
		step = rollout.Decide(s)
		Expect(step.Outstanding).To(BeTrue())

		s.Claim, s.Selection, s.Intent, s.ResourceKeep = step.Entry.Claim, rollout.Absent, rollout.Intent{}, nil
		Expect(rollout.Decide(s).Remove.Keep).To(Equal(keep{"bucket": true, "cache": false, "db": false}))
	})
})
