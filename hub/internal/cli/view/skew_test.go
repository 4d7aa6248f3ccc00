package view_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/view"
)

var _ = DescribeTable("The status of a fleet", func(hub string, agents []string, skew string) {
	var clusters []fleetv1.Cluster
	for _, version := range agents {
		c := healthy("edge")
		c.Status.AgentVersion = version
		clusters = append(clusters, c)
	}
	var out strings.Builder
	status := view.NewStatus(clusters, nil, "default")
	status.HubVersion = hub
	status.Write(&out, now, false)
	if skew == "" {
		Expect(out.String()).NotTo(Or(ContainSubstring("AGENT"), ContainSubstring("skew")))
	} else {
		Expect(out.String()).To(And(ContainSubstring("AGENT"), ContainSubstring("Version skew: "+skew+". 'pennant upgrade'")))
	}
},
	Entry("leaves out versions that are all the same", "1.1.0", []string{"1.1.0", "1.1.0", ""}, ""),
	Entry("shows agents that lag the hub", "1.1.0", []string{"1.0.0"}, "agents run 1.0.0 on 1 cluster; the hub runs 1.1.0"),
	Entry("shows agents that differ, to someone who cannot see the hub", "", []string{"1.1.0", "1.0.0", "1.0.0"},
		"agents run 1.0.0 on 2 clusters, 1.1.0 on 1 cluster"),
)
