package client

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

func TestClient(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Client")
}

var _ = Describe("A report", func() {
	of := func(name, reason string) messaging.InstallationReport {
		return messaging.InstallationReport{App: agentv1.AppReference{Namespace: "default", Name: name}, Reason: reason}
	}
	holding := func(installations ...messaging.InstallationReport) messaging.Report {
		return messaging.Report{Installations: installations}
	}
	last := holding(of("b", ""), of("d", ""))

	DescribeTable("amends the last one",
		func(next messaging.Report, want ...messaging.InstallationReport) {
			changed, ok := changedInstallations(last, next)
			Expect(ok).To(BeTrue())
			Expect(changed).To(HaveExactElements(want))
		},
		Entry("with nothing, if nothing has changed", holding(of("b", ""), of("d", ""))),
		Entry("with only the installation that changed", holding(of("b", ""), of("d", "Stuck")), of("d", "Stuck")),
		Entry("with new installations, wherever they sort",
			holding(of("a", ""), of("b", ""), of("c", ""), of("d", ""), of("e", "")), of("a", ""), of("c", ""), of("e", "")),
	)

	DescribeTable("must be sent whole",
		func(next messaging.Report) {
			_, ok := changedInstallations(last, next)
			Expect(ok).To(BeFalse())
		},
		Entry("when an installation has gone", holding(of("d", ""))),
		Entry("when one has gone and another has come", holding(of("b", ""), of("c", ""))),
		Entry("when anything else has changed", messaging.Report{Installations: last.Installations, Removed: []string{"x"}}),
	)
})
