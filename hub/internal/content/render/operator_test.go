package render_test

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/content/document"
	"pennant.dev/pennant/hub/internal/content/render"
)

var _ = Describe("An operator", func() {
	It("of the example gets its own namespace, its resources and whole kinds", func() {
		var app fleetv1.App
		text, err := os.ReadFile("../../../../docs/examples/cloud-resources.yaml")
		Expect(err).NotTo(HaveOccurred())
		Expect(yaml.UnmarshalStrict(text, &app)).To(Succeed())
		template, err := render.Compile(&fleetv1.AppRevision{Spec: fleetv1.AppRevisionSpec{App: app.Name, Content: app.Spec.Content}})
		Expect(err).NotTo(HaveOccurred())
		content, err := template.Render(lisbon, nil)
		Expect(err).NotTo(HaveOccurred())

		Expect(content.Blobs()).To(BeEmpty())
		Expect(content.Operator.OperatorNamespace).To(Equal("cloud-resources-operator"))
		Expect(content.Operator.Teardown).
			To(HaveExactElements("Postgres.integreatly.org", "Redis.integreatly.org", "BlobStorage.integreatly.org"))
		Expect(content.Operator.Objects).
			To(HaveExactElements(ContainSubstring("backups-lisbon"), ContainSubstring("Postgres"), ContainSubstring("Redis")))
		Expect(content.Operator.Resources[0]).
			To(And(HaveField("Name", "backups-lisbon"), HaveField("Namespace", "cloud-resources"), HaveField("Keep", HaveValue(BeTrue()))))
	})

	It("takes a chart with values and overrides, as an App of a chart does", func() {
		content := rendered("db", `
operator: {namespace: operators, chart: {releaseName: pg, values: {site: "${{ cluster.name }}"}}}
overrides: [{clusters: {names: [lisbon]}, operator: {chart: {version: "~2", values: {replicas: 2}}}}]`, lisbon, document.Map{"key": "from"})

		Expect(content.Operator.OperatorNamespace).To(Equal("operators"))
		Expect(content.Operator.Release.ReleaseName).To(Equal("pg"))
		Expect(content.Operator.Values).To(MatchJSON(`{"site": "lisbon", "replicas": 2, "key": "from"}`))
		Expect(content.Blobs()).To(ConsistOf("sha256:two"))
	})

	It("lets an override change the version and replace the resources", func() {
		const spec = `
operator:
  subscription: {package: db, csv: db.v1, source: all, sourceNamespace: olm}
  resources: [{object: {apiVersion: v1, kind: ConfigMap, metadata: {name: usual}}}]
overrides:
  - clusters: {names: [lisbon]}
    operator: {subscription: {csv: db.v2}, resources: [{object: {apiVersion: v1, kind: ConfigMap, metadata: {name: own}}, secret: "${{ cluster.name }}"}]}`
		Expect(rendered("db", spec, lisbon, nil).Operator).
			To(And(HaveField("Subscription.CSV", "db.v2"), HaveField("Subscription.Source", "all"),
				HaveField("Resources", ConsistOf(And(HaveField("Name", "own"), HaveField("Secret", "lisbon"))))))
		Expect(rendered("db", spec, boston, nil).Operator).
			To(And(HaveField("Subscription.CSV", "db.v1"), HaveField("Resources", ConsistOf(HaveField("Name", "usual")))))
	})

	const db = `object: {apiVersion: example.com/v1, kind: DB, metadata: {name: a}}`
	DescribeTable("is refused, naming the field,", func(fields, words string) {
		template, err := compile("db", "operator: {chart: {}, "+fields+"}")
		if err == nil {
			_, err = template.Render(lisbon, nil)
		}
		Expect(err).To(MatchError(ContainSubstring("spec.operator." + words)))
	},
		Entry("for an object with no name", `resources: [{object: {apiVersion: v1, kind: ConfigMap}}]`, "resources[0].object needs"),
		Entry("for a kind that is an expression",
			`resources: [{object: {apiVersion: v1, kind: "${{ cluster.name }}", metadata: {name: a}}}]`, "resources[0].object needs"),
		Entry("for a name that cannot be one",
			`resources: [{object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a/b}}}]`, "resources[0].object.metadata"),
		Entry("for an object listed twice", `resources: [{`+db+`}, {`+db+`}]`, "resources[1].object: DB.example.com db/a is listed twice"),
		Entry("for a Secret that cannot be named", `resources: [{`+db+`, secret: "A B"}]`, "resources[0].secret"),
		Entry("for an output of a Secret", `resources: [{object: {apiVersion: v1, kind: Secret, metadata: {name: a}}, outputs: {p: self.data.p}}]`, "resources[0].outputs: a Secret"),
		Entry("for two outputs of one name",
			`resources: [{`+db+`, outputs: {host: "1"}}, {`+db+`, outputs: {host: "2"}}]`, "resources[1].outputs.host"),
		Entry("for a mistyped kind in teardown", `resources: [{`+db+`}], teardown: [DB, Db]`,
			"teardown[1]: the resources do not tell which Db is meant; correct the kind, or add its group, as in Db.example.com"),
	)
})
