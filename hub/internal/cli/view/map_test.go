package view_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/view"
)

var _ = Describe("The map", func() {
	apps := []fleetv1.App{*web(fleetv1.Summary{}, "True", fleetv1.ReasonReady)}
	with := func(c fleetv1.Cluster, namespace, name string, state fleetv1.AppState) fleetv1.Cluster {
		c.Status.Apps = append(c.Status.Apps,
			fleetv1.ClusterApp{AppReference: agentv1.AppReference{Namespace: namespace, Name: name}, State: state})
		return c
	}
	rows := func(m *view.Map) (shown []string) {
		for _, row := range m.Rows {
			shown = append(shown, fmt.Sprint(row.Name, " ", row.State))
		}
		return shown
	}
	dark, lab := silent(healthy("dark")), with(healthy("lab"), "team", "till", fleetv1.StateProgressing)
	dark.Status.Apps, lab.Labels = nil, map[string]string{"env": "lab"}
	fleet := []fleetv1.Cluster{healthy("fine"), dark, lab, silent(failing("lost", "")), failing("sick", "")}

	DescribeTable("puts the worst cluster first, and never calls a silent one failed,",
		func(filter view.MapFilter, shown ...string) {
			Expect(rows(view.NewMap(fleet, apps, filter))).To(HaveExactElements(shown))
		},
		Entry("with no filter", view.MapFilter{}, "sick Failed", "dark Unknown", "lost Unknown", "lab Progressing", "fine Ready"),
		Entry("by state", view.MapFilter{State: "Failed"}, "sick Failed"),
		Entry("by name", view.MapFilter{Name: "l"}, "lost Unknown", "lab Progressing"),
		Entry("by label", view.MapFilter{Labels: labels.Set{"env": "lab"}.AsSelector()}, "lab Progressing"),
		Entry("by a part of an App's name", view.MapFilter{App: "til"}, "lab Progressing"),
		Entry("by an App, which alone then decides, also where it has yet to arrive", view.MapFilter{App: "default/web"},
			"sick Failed", "dark Unknown", "lost Unknown", "fine Ready", "lab Ready"),
		Entry("in one namespace", view.MapFilter{Namespace: "default", Name: "lab"}, "lab Ready"),
	)

	It("has a cell only where an App runs or should", func() {
		m := view.NewMap(fleet, apps, view.MapFilter{Name: "a"})
		Expect(m.Columns).To(HaveExactElements(HaveField("Name", "web"), HaveField("Name", "till")))
		Expect(m.Rows[0].Cells).To(HaveExactElements(HaveField("LastKnown", BeEquivalentTo("Pending")), BeNil()))
		Expect(m.Rows[1].Cells).
			To(HaveExactElements(HaveField("State", BeEquivalentTo("Ready")), HaveField("State", BeEquivalentTo("Progressing"))))
	})

	It("shows a page of a large fleet, with its failures, and counts the rest", func() {
		large := make([]fleetv1.Cluster, 10_000)
		for i := range large {
			large[i] = with(healthy(fmt.Sprintf("c%05d", i)), "default", fmt.Sprintf("own-%05d", i), fleetv1.StateReady)
		}
		large[9_999].Status.Apps[1].State = fleetv1.StateFailed

		first := view.NewMap(large, apps, view.MapFilter{})
		Expect(first.Shares).To(Equal([]view.Share{{State: "Failed", Count: 1}, {State: "Ready", Count: 9_999}}))
		Expect(rows(first)).To(And(HaveLen(view.MapRows), ContainElement("c09999 Failed")))
		Expect(first.Columns).To(ContainElement(HaveField("Name", "own-09999")))
		Expect(len(first.Columns) + first.MoreColumns).To(Equal(1 + view.MapRows))

		beyond := view.NewMap(large, apps, view.MapFilter{Page: 500})
		Expect(beyond.Page).To(Equal(99))
		Expect(rows(beyond)).To(ContainElement("c09998 Ready"))
	})
})
