package operator

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("A cordon on an operator", func() {
	It("holds its removal, and then that of its chart, only until it is lifted", func() {
		s := newSite()
		s.install(s.fromSimpleChart())
		s.complete()
		s.edit(func(spec *agentv1.OperatorSpec) { spec.Cordon = &agentv1.Cordon{Reason: "stock take"} })
		Eventually(s.summary).Should(ContainSubstring("stock take"))

		s.edit(removal(false))
		Eventually(s.summary).Should(ContainSubstring("so the removal waits"))
		Expect(s.controller().life()).To(Equal(there))

		s.edit(func(spec *agentv1.OperatorSpec) { spec.Cordon = nil })
		s.expect("gone")
	})
})
