package render_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/content/document"
	"pennant.dev/pennant/hub/internal/content/expression"
	"pennant.dev/pennant/hub/internal/content/render"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

var (
	lisbon = &expression.Cluster{
		Name: "lisbon", Labels: map[string]string{"region": "eu"}, Values: map[string]any{"motd": "hi\nkind: Secret"},
	}
	boston = &expression.Cluster{Name: "boston"}
)

func compile(app, content string) (*render.Template, error) {
	revision := &fleetv1.AppRevision{Spec: fleetv1.AppRevisionSpec{
		App: app, Artifacts: []fleetv1.Artifact{{Requested: "1.0.0", Digest: "sha256:one"}, {Requested: "~2", Digest: "sha256:two"}},
	}}
	Expect(yaml.UnmarshalStrict([]byte(content), &revision.Spec.Content)).To(Succeed())
	return render.Compile(revision)
}

func rendered(app, content string, cluster *expression.Cluster, valuesFrom document.Map) *messaging.Content {
	GinkgoHelper()
	template, err := compile(app, content)
	Expect(err).NotTo(HaveOccurred())
	result, err := template.Render(cluster, valuesFrom)
	Expect(err).NotTo(HaveOccurred())
	return result
}

var _ = Describe("A chart", func() {
	const layered = `
chart:
  values: {host: "${{ cluster.name }}", replicas: 2, limits: {cpu: 1}, ports: [80, 443]}
overrides:
  - clusters: {matchLabels: {region: eu}}
    chart: {version: "~2", values: {replicas: 3, limits: {memory: null}}}
  - clusters: {names: [lisbon]}
    chart: {values: "replicas: 4\nports: [8080]"}
`
	It("merges valuesFrom, values and overrides, in that order", func() {
		from := document.Map{"replicas": "lowest", "password": "${{ not evaluated }}"}

		Expect(rendered("web", layered, lisbon, from).Chart.Values).To(MatchJSON(
			`{"host": "lisbon", "replicas": 4, "limits": {"cpu": 1, "memory": null}, "ports": [8080], "password": "${{ not evaluated }}"}`))
		Expect(rendered("web", layered, boston, nil).Chart.Values).To(MatchJSON(
			`{"host": "boston", "replicas": 2, "limits": {"cpu": 1}, "ports": [80, 443]}`))
	})

	It("takes the version that an override asks for", func() {
		Expect(rendered("web", layered, lisbon, nil).Blobs()).To(ConsistOf("sha256:two"))
		Expect(rendered("web", layered, boston, nil).Blobs()).To(ConsistOf("sha256:one"))
	})

	It("is the same whether values are a map or a string", func() {
		asMap := rendered("web", `chart: {values: {tag: 20190612073634, id: 1234567}}`, boston, nil)

		Expect(rendered("web", `chart: {values: "id: 1234567\r\ntag: 20190612073634 # c"}`, boston, nil)).To(Equal(asMap))
		Expect(string(asMap.Chart.Values)).To(Equal(`{"id":1234567,"tag":20190612073634}`))
	})

	It("marks the listed integers, whichever layer sets them, in a way that every agent can read", func() {
		const typed = `
chart:
  values: {port: 1, ratio: 2, big: 1234567, text: 3, a.b: [4, 5], nodes: "${{ 2 + 4 }}"}
  integerValues: [port, big, text, 'a\.b[1]', nodes, absent]
overrides: [{clusters: {all: true}, chart: {values: {port: 8080, text: three}}}]`

		Expect(string(rendered("web", typed, boston, nil).Chart.Values)).To(Equal(
			`{"a.b":[4,5e0],"big":1234567,"nodes":6e0,"port":8080e0,"ratio":2,"text":"three"}`))
	})

	It("encodes as every earlier release did, so that upgrading the hub changes no cluster", func() {
		encoded, err := rendered("web", layered, boston, nil).Encode()

		Expect(err).NotTo(HaveOccurred())
		Expect(blob.Digest(encoded)).
			To(Equal(blob.Digest([]byte(`{"targetNamespace":"web","chart":{"releaseName":"web","archive":"sha256:one",` +
				`"values":{"host":"boston","limits":{"cpu":1},"ports":[80,443],"replicas":2}}}`))))
	})

	It("gets short, distinct names from a long App name", func() {
		long := strings.Repeat("a", 70)
		one, other := rendered(long+".x", `chart: {}`, boston, nil), rendered(long+".y", `chart: {}`, boston, nil)

		Expect(one.Chart.ReleaseName).To(And(HaveLen(53), Not(Equal(other.Chart.ReleaseName))))
		Expect(one.TargetNamespace).To(MatchRegexp(`^a{54}-[0-9a-f]{8}$`))
	})

	It("fails for one cluster, naming the field and the expression", func() {
		template, err := compile("web", `chart: {values: {region: "${{ cluster.labels.region }}"}}`)
		Expect(err).NotTo(HaveOccurred())

		Expect(template.Render(lisbon, nil)).NotTo(BeNil())
		Expect(template.Render(boston, nil)).Error().
			To(MatchError(HavePrefix(`spec.chart.values.region: expression "cluster.labels.region"`)))
	})

	It("refuses values over the limit", func() {
		template, err := compile("web", `chart: {}`)
		Expect(err).NotTo(HaveOccurred())
		Expect(template.Render(boston, document.Map{"bulk": strings.Repeat("x", render.MaxValues)})).Error().
			To(MatchError(ContainSubstring("the limit is 1 MiB")))
	})
})

var _ = Describe("Inline manifests", func() {
	It("take what an expression gives as data, never as YAML", func() {
		content := rendered("site",
			`manifests: {inline: "{apiVersion: v1, kind: ConfigMap, data: {motd: '${{ cluster.values.motd }}'}}"}`, lisbon, nil)

		Expect(content.Blobs()).To(BeEmpty())
		Expect(content.Chart.Inline).To(MatchYAML(`{apiVersion: v1, kind: ConfigMap, data: {motd: "hi\nkind: Secret"}}`))
	})
})

var _ = Describe("A NATS cluster", func() {
	It("is named after its App, and takes overrides field by field", func() {
		content := rendered("bus",
			`{nats: {size: 3, image: "${{ cluster.name }}/nats"}, overrides: [{clusters: {all: true}, nats: {size: 5}}]}`, boston, nil)

		Expect(content.NATS.Name).To(Equal("bus"))
		Expect(content.NATS.Size).To(HaveValue(BeEquivalentTo(5)))
		Expect(content.NATS.Image).To(Equal("boston/nats"))
	})
})

var _ = DescribeTable("Compile names the field at fault",
	func(content, want string) {
		Expect(compile("web", content)).Error().To(MatchError(HavePrefix(want)))
	},
	Entry("for values that are a list", `chart: {values: [1]}`, "spec.chart.values: line 1: values must be a map"),
	Entry("for a duplicate key", `chart: {values: "a: 1\na: 2"}`, `spec.chart.values: line 2: duplicate key "a"`),
	Entry("for an override's expression", `{chart: {}, overrides: [{clusters: {all: true}, chart: {values: {a: "${{ 1 + }}"}}}]}`,
		"spec.overrides[0].chart.values.a: "),
	Entry("for an override's selector", `{chart: {}, overrides: [{clusters: {expression: "1"}, chart: {}}]}`,
		"spec.overrides[0].clusters: "),
	Entry("for a patch", `chart: {patches: [{patch: "a: ["}]}`, "spec.chart.patches[0].patch: "),
	Entry("for a manifest with no kind", `manifests: {inline: "---\napiVersion: v1"}`,
		"spec.manifests.inline: line 2: each document must be an object"),
	Entry("for manifests that would delete everything by omission",
		`manifests: {inline: "# nothing"}`, "spec.manifests.inline holds only comments"),
)

var _ = Describe("A secret's source", func() {
	It("may not depend on what the cluster says of itself", func() {
		Expect(render.CompileSecrets([]fleetv1.SecretCopy{{Name: "a", From: "s-${{ cluster.facts.kubernetesVersion }}"}})).Error().
			To(MatchError(HavePrefix("spec.secrets[0].from reads cluster.facts")))
	})
})
