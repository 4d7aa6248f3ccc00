package charts_test

import (
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"pennant.dev/pennant/charts"
)

var _ = DescribeTableSubtree("The pod", func(name string) {
	It("leaves its user and group IDs to the platform, as OpenShift demands", func() {
		spec := pod(name, "").Spec
		Expect(spec.SecurityContext).
			To(And(HaveField("RunAsUser", BeNil()), HaveField("RunAsGroup", BeNil()), HaveField("FSGroup", BeNil())))
		Expect(spec.Containers).
			To(HaveEach(HaveField("SecurityContext", And(HaveField("RunAsUser", BeNil()), HaveField("RunAsGroup", BeNil())))))
	})

	It("is not root elsewhere, by a user of its image that the kubelet can check", func() {
		Expect(pod(name, "").Spec.SecurityContext.RunAsNonRoot).To(HaveValue(BeTrue()))
		stage := regexp.QuoteMeta("AS " + strings.TrimPrefix(name, "pennant-"))
		Expect(os.ReadFile("../Dockerfile")).To(MatchRegexp(stage + `\n(.+\n)*USER [1-9]\d*:[1-9]\d*\n`))
	})

	It("stays out of Istio's ambient mesh, unless podLabels puts it there", func() {
		const mode = "istio.io/dataplane-mode"
		Expect(pod(name, "").Labels).To(HaveKeyWithValue(mode, "none"))
		Expect(pod(name, `podLabels.istio\.io/dataplane-mode=ambient`).Labels).To(HaveKeyWithValue(mode, "ambient"))
	})
}, Entry("of the hub", charts.Hub), Entry("of the agent", charts.Agent))

var _ = It("The hub's chart renders the same whatever bindTeamNamespaces an earlier install has left", func() {
	files, err := render(charts.Hub, "")
	Expect(err).NotTo(HaveOccurred())
	Expect(render(charts.Hub, "bindTeamNamespaces=true")).To(Equal(files))
	Expect(render(charts.Hub, "bindTeamNamespaces=false")).To(Equal(files))
})
