package revision

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

var _ = Describe("A result", func() {
	resultOf := func(generation, stored, found int64) Result {
		app := &fleetv1.App{ObjectMeta: metav1.ObjectMeta{UID: "web", Generation: generation}}
		app.Status.Latest = &fleetv1.Latest{Revision: stored}
		return Result{Latest: &fleetv1.Latest{Revision: found}, app: app}
	}

	DescribeTable("repeats an earlier one",
		func(earlier Result, repeats bool) { Expect(resultOf(2, 1, 2).Repeats(earlier)).To(Equal(repeats)) },
		Entry("that found the same from the same App", resultOf(2, 1, 2), true),
		Entry("unless there was none", Result{}, false),
		Entry("unless that found another revision", resultOf(2, 1, 3), false),
		Entry("unless the spec has changed since", resultOf(1, 1, 2), false),
		Entry("unless another status.latest has been stored since", resultOf(2, 0, 2), false),
	)
})
