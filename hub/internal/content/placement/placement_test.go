package placement_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/content/expression"
	"pennant.dev/pennant/hub/internal/content/placement"
)

type selector = fleetv1.ClusterSelector

var _ = Describe("A selector", func() {
	prod := map[string]string{"env": "prod"}
	edge := &expression.Cluster{Name: "edge-1", Labels: prod, Facts: &fleetv1.Facts{Nodes: 3, Architectures: []string{"arm64"}}}

	picks := func(spec selector, cluster *expression.Cluster) (bool, error) {
		compiled, err := placement.Compile("spec.clusters", spec)
		Expect(err).NotTo(HaveOccurred())
		return compiled.Matches(cluster)
	}

	DescribeTable("needs every one of its terms to hold",
		func(spec selector, want bool) { Expect(picks(spec, edge)).To(Equal(want)) },
		Entry("all", selector{All: true}, true),
		Entry("a name", selector{Names: []string{"edge-2", "edge-1"}}, true),
		Entry("a label", selector{MatchLabels: prod}, true),
		Entry("a label, and another name", selector{MatchLabels: prod, Names: []string{"edge-2"}}, false),
		Entry("a requirement",
			selector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "env", Operator: "NotIn", Values: []string{"prod"}}}},
			false),
		Entry("facts", selector{Expression: "cluster.facts.nodes >= 3 && 'arm64' in cluster.facts.architectures"}, true),
		Entry("a label, and a false expression", selector{MatchLabels: prod, Expression: "cluster.facts.nodes > 3"}, false),
	)

	It("says neither yes nor no while the facts are unknown", func() {
		_, err := picks(selector{Expression: "cluster.facts.nodes > 0"}, &expression.Cluster{Name: "new"})
		Expect(err).To(MatchError(ContainSubstring("has not reported its facts")))
	})

	DescribeTable("is refused",
		func(spec selector, want string) {
			_, err := placement.Compile("spec.clusters", spec)
			Expect(err).To(MatchError(And(HavePrefix("spec.clusters"), ContainSubstring(want))))
		},
		Entry("when empty", selector{}, "write all: true"),
		Entry("with an unknown operator",
			selector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "env", Operator: "Is"}}}, `"Is"`),
		Entry("with an expression that is no condition", selector{Expression: "cluster.name"}, "must be true or false"),
	)
})
