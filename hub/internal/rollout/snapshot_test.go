package rollout_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("A hub restored from a snapshot in which an App was being deleted", func() {
	It("leaves alone the App of the same name that the cluster got after that removal", func() {
		s := situation(rollout.Deleted, &fleetv1.Claim{AppUID: "app"}, ready(stamp("later", 1, "a")))
		s.Tombstones = []messaging.Tombstone{{AppUID: "app", Serial: 3}}

		step := rollout.Decide(s)

		Expect(step.Remove).To(BeNil())
		Expect(step.Entry.State).To(Equal(fleetv1.StateUnclaimed))
	})
})
