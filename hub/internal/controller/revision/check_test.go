package revision

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
)

var _ = Describe("What an App holds itself", func() {
	BeforeEach(func() {
		setUp()
		repository.Publish("web", "1.0.0")
	})
	quoted := func(text string) string {
		encoded, _ := json.Marshal(text)
		return string(encoded)
	}
	contentOf := func(text string) (content fleetv1.Content) {
		GinkgoHelper()
		Expect(yaml.UnmarshalStrict([]byte(text), &content)).To(Succeed())
		if chart := content.HelmChart(); chart != nil {
			chart.Repository, chart.Name, chart.Version = repository.Address, "web", "1.0.0"
		}
		return content
	}
	encrypted, plain := quoted(sourcetest.EncryptedSecret), quoted(sourcetest.ConfigMap("a"))

	DescribeTable("makes no revision if it is",
		func(text string, phrases ...string) {
			app := create("web", contentOf(text))
			latestOf(app).Should(report(0, fleetv1.ReasonInvalidSpec, phrases...))
			Expect(NewDrafter(server.Client, grants, blobsIn).Draft(ctx, app)).Error().To(MatchError(ContainSubstring(phrases[0])))
		},
		Entry("a manifest in SOPS form", "manifests: {inline: "+encrypted+"}", "spec.manifests.inline: line 6", "SOPS"),
		Entry("a Git LFS pointer", "manifests: {inline: "+quoted(sourcetest.LFSPointer)+"}", "spec.manifests.inline", "Git LFS"),
		Entry("an override with an unknown field",
			"{manifests: {inline: "+plain+"}, overrides: [{clusters: {all: true}, manifests: {inline: "+quoted(sourcetest.Misspelt)+"}}]}",
			"spec.overrides[0].manifests.inline: line 9", "securityContxt"),
		Entry("an unknown field beside an expression",
			"manifests: {inline: "+quoted(sourcetest.Misspelt+"  priority: ${{ cluster.facts.nodes }}\n")+"}", "securityContxt"),
		Entry("a patch in SOPS form", "chart: {patches: [{patch: "+encrypted+"}]}", "spec.chart.patches[0].patch: line 6", "SOPS"),
		Entry("values in SOPS form", "chart: {values: {password: "+quoted(sourcetest.Ciphertext)+"}}",
			"spec.chart.values", "password", "SOPS"),
		Entry("an operator's resource with an unknown field",
			"operator: {chart: {}, resources: [{object: {apiVersion: v1, kind: Secret, metadata: {name: a}, dta: {}}}]}",
			"spec.operator.resources[0].object", `"dta"`),
	)

	It("may have expressions for numbers and for keys", func() {
		const pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {priority: '${{ 1 }}', '${{ \"hostname\" }}': a}}"
		latestOf(create("web", contentOf("manifests: {inline: "+quoted(pod)+"}"))).Should(beRevision(1))
	})

	It("keeps a revision that an earlier hub made of it", func() {
		app := create("web", contentOf("manifests: {inline: "+quoted(sourcetest.Misspelt)+"}"))
		spec, err := revisionSpec(app, nil, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect((&reconciler{client: server.Client}).create(ctx, app, spec, &history{})).To(BeEquivalentTo(1))

		edit(app, func(spec *fleetv1.AppSpec) { spec.Clusters = fleetv1.ClusterSelector{Names: []string{"edge-1"}} })
		latestOf(app).Should(beRevision(1))
	})
})
