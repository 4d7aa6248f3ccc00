package revision

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

var _ = Describe("an operator from a chart", func() {
	BeforeEach(setUp)

	It("has its chart stored, and each version that an override asks for", func() {
		own, newer := repository.Publish("web", "1.0.0"), repository.Publish("web", "2.1.0")
		app := create("db", fleetv1.Content{
			Operator: &fleetv1.Operator{Chart: web("1.0.0").Chart},
			Overrides: []fleetv1.Override{{
				Clusters: fleetv1.ClusterSelector{All: true},
				Operator: &fleetv1.OperatorOverride{Chart: &fleetv1.ChartOverride{Version: "^2"}},
			}},
		})
		latestOf(app).Should(beRevision(1))
		artifacts := revisionOf(app, 1).Spec.Artifacts
		Expect(stored(artifacts[0].Digest)).To(Equal(own))
		Expect(stored(artifacts[1].Digest)).To(Equal(newer))

		edit(app, func(spec *fleetv1.AppSpec) { spec.Operator.Chart.Version = "3.0.0" })
		latestOf(app).Should(report(0, fleetv1.ReasonVersionNotFound, "spec.operator.chart"))
	})

	It("makes the same revision with keep: false as with no keep", func() {
		with := func(keep *bool) fleetv1.AppRevisionSpec {
			resources := []fleetv1.Resource{{ResourceTerms: agentv1.ResourceTerms{Keep: keep}}}
			spec, err := revisionSpec(&fleetv1.App{Spec: fleetv1.AppSpec{Content: fleetv1.Content{
				Operator:  &fleetv1.Operator{Resources: resources},
				Overrides: []fleetv1.Override{{Operator: &fleetv1.OperatorOverride{Resources: resources}}},
			}}}, nil, nil)
			Expect(err).NotTo(HaveOccurred())
			return spec
		}
		Expect(with(new(false))).To(Equal(with(nil)))
		Expect(with(new(true)).Digest).NotTo(Equal(with(nil).Digest))
	})

	It("cannot move, since its resources would be torn down on the way", func() {
		app := create("db", fleetv1.Content{Operator: &fleetv1.Operator{Chart: web("1.0.0").Chart}})
		refusal := func(change func(*fleetv1.Operator)) error {
			changed := app.DeepCopy()
			change(changed.Spec.Operator)
			return server.Client.Patch(ctx, changed, client.MergeFrom(app))
		}
		Expect(refusal(func(o *fleetv1.Operator) { o.Namespace = "elsewhere" })).To(MatchError(ContainSubstring("spec.operator.namespace")))
		Expect(refusal(func(o *fleetv1.Operator) { o.Chart.ReleaseName = "other" })).
			To(MatchError(ContainSubstring("spec.operator.chart.releaseName")))
		Expect(refusal(func(o *fleetv1.Operator) {
			o.Chart, o.Subscription = nil, &agentv1.Subscription{Package: "db", CSV: "db.v1", Source: "all", SourceNamespace: "olm"}
		})).To(MatchError(ContainSubstring("cannot change between chart and subscription")))
	})
})
