package source_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
)

var _ = Describe("PackManifests", func() {
	a, b := sourcetest.ConfigMap("a"), sourcetest.ConfigMap("b")
	pack := func(tree files, path string) (string, error) {
		stream, err := source.PackManifests(filepath.Join(tree.Folder(), path))
		return string(stream), err
	}
	refusal := func(tree files) error {
		_, err := pack(tree, ".")
		return err
	}

	DescribeTable("gives the same stream however the objects were saved",
		func(tree files, path string) { Expect(pack(tree, path)).To(Equal("---\n" + a + "---\n" + b)) },
		Entry("one file", files{"all.txt": a + "---\n" + b}, "all.txt"),
		Entry("nested folders, among other files",
			files{"a.yaml": a, "more/b.yml": b, "README.md": "#", ".github/ci.yaml": "on: push"}, "."),
		Entry("a byte-order mark and CRLF", files{"all.yaml": "\uFEFF" + strings.ReplaceAll(a+"---\n"+b, "\n", "\r\n")}, "."),
		Entry("comments and empty documents",
			files{"all.yaml": "# first\n---\n---\n" + a + "--- # next\n" + b + "---\n", "empty.yaml": ""}, "."),
		Entry("JSON", files{"a.json": `{"kind":"ConfigMap","metadata":{"name":"a"},"apiVersion":"v1"}`, "b.yaml": b}, "."),
		Entry("a List with anchors", files{"all.yaml": "apiVersion: v1\nkind: List\nitems:\n- &a {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n- {<<: *a, metadata: {name: b}}\n"}, "."),
		Entry("a kustomization", files{
			"kustomization.yaml": "\uFEFFresources: [a.yaml, b.yaml]\r\n", "a.yaml": a, "b.yaml": b, "unused.yaml": "x",
		}, "kustomization.yaml"),
	)

	It("keeps numbers and templates as they were typed", func() {
		Expect(pack(files{"a.yaml": strings.Replace(a, "ConfigMap", "Widget", 1) +
			"spec: {id: 20190612073634, text: '{{ .Release.Name }} ${{ cluster.name }}'}\n"}, ".")).
			To(And(ContainSubstring("id: 20190612073634\n"), ContainSubstring("'{{ .Release.Name }} ${{ cluster.name }}'")))
	})

	It("builds an overlay with its base, generators, patches and plugins", func() {
		Expect(pack(files{
			"base/kustomization.yaml": "resources: [a.yaml]\n",
			"base/a.yaml":             a,
			"prod/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-\ntransformers: [notes.yaml]\npatches: [{path: patch.yaml}]\n" +
				"configMapGenerator: [{name: logos, files: [logo=logo@2x.txt]}]\n",
			"prod/patch.yaml":  a + "data: {site: 'https://example.com'}\n",
			"prod/logo@2x.txt": "not: [yaml",
			"prod/notes.yaml": "apiVersion: builtin\nkind: AnnotationsTransformer\nmetadata: {name: notes}\nannotations: {docs: 'https://example.com/docs'}\n" +
				"fieldSpecs: [{path: metadata/annotations, create: true}]\n",
		}, "prod")).To(And(ContainSubstring("name: prod-a\n"), ContainSubstring("site: https://example.com\n"),
			ContainSubstring("name: prod-logos-"), ContainSubstring("docs: https://")))
	})

	aliases := []byte("a0: &a0 [x, x, x, x, x, x, x, x]\n")
	for i := 1; i < 12; i++ {
		aliases = fmt.Appendf(aliases, "a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	DescribeTable("refuses, and says where",
		func(tree files, phrases ...string) {
			Expect(refusal(tree)).To(failWith(fleetv1.ReasonSourceInvalid, phrases...))
		},
		Entry("a folder with no object", files{"a.yaml": "# nothing\n"}, "no Kubernetes object"),
		Entry("a duplicate key", files{"a.yaml": a + "kind: Secret\n"}, "a.yaml: line 5", "duplicate key"),
		Entry("a document that is no object", files{"a.yaml": a + "---\nreplicas: 2\n"},
			"a.yaml: line 6", "apiVersion, kind and metadata.name"),
		Entry("an object given twice", files{"a.yaml": a, "b.yaml": a}, "b.yaml: line 1", "also at", "a.yaml"),
		Entry("a chart", sourcetest.Chart("web", "1.0.0"), "Helm chart"),
		Entry("an unknown field in a kustomization", files{"kustomization.yaml": "namePrefix: a\nresource: [a.yaml]\n"},
			"kustomization.yaml: line 2", `"resource"`),
		Entry("a missing resource", files{"kustomization.yaml": "resources: [a.yaml]\n"}, "a.yaml"),
		Entry("aliases that expand without end",
			files{"kustomization.yaml": "resources: [a.yaml]\n", "a.yaml": a + string(aliases)}, "a.yaml", "aliases"),
		Entry("Helm charts in a kustomization", files{"kustomization.yaml": "helmCharts: [{name: web}]\n"}, "helmCharts"),
		Entry("a plugin that is a program", files{
			"kustomization.yaml": "generators: [p.yaml]\n", "p.yaml": "apiVersion: example.com/v1\nkind: P\nmetadata: {name: p}\n",
		}, "built-in plugins"),
		Entry("a folder of plugins",
			files{"kustomization.yaml": "transformers: [p]\n", "p/kustomization.yaml": "resources: []\n"}, "files or inline"),
	)

	It("names a file by the path that was given", func() {
		folder := files{"a.yaml": "replicas: 2"}.Folder()
		Expect(source.PackManifests(folder)).Error().To(MatchError(HavePrefix(folder + "/a.yaml: line 1")))
	})

	list := func(item string, count int) string { return "[" + strings.Repeat(item+",", count) + "]\n" }
	DescribeTable("refuses manifests over a limit, with or without a kustomization",
		func(text, limit string) {
			Expect(refusal(files{"a.yaml": text})).To(failWith(fleetv1.ReasonLimitExceeded, limit))
			Expect(refusal(files{"a.yaml": text, "kustomization.yaml": "resources: [a.yaml]"})).
				To(failWith(fleetv1.ReasonLimitExceeded, limit))
		},
		Entry("of bytes", strings.Repeat("#", 11<<20), "10 MiB"),
		Entry("of values as written", a+"x: "+list("1", 300_000), "300000 values"),
		Entry("of values through aliases",
			"#"+strings.Repeat(".", 1<<20)+"\n"+a+"x: &x "+list("1", 600)+"z: "+list("*x", 600), "300000 values"),
	)

	const plugin = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: 'URL'}"
	DescribeTable("lets no kustomization reach the network",
		func(kustomization string) {
			server := sourcetest.Serve(http.NotFoundHandler(), false)
			tree := files{"kustomization.yaml": "resources: [base]\n", "base/kustomization.yaml": kustomization, "base/plugin.yaml": plugin}
			for name := range tree {
				tree[name] = strings.NewReplacer("URL", server.URL+"/team/apps", "HOST", server.Listener.Addr().String()).
					Replace(tree[name])
			}
			Expect(refusal(tree)).To(failWith(fleetv1.ReasonSourceInvalid, "may not reach the network"))
			Expect(server.Requests("")).To(BeEmpty())
		},
		func(kustomization string) string { return kustomization },
		Entry(nil, "resources: ['URL']"),
		Entry(nil, "Resources: ['HTTP://HOST/a.yaml']"),
		Entry(nil, "resources: ['ssh://git@HOST/team/apps']"),
		Entry(nil, "bases: ['git::URL']"),
		Entry(nil, "components: ['URL']"),
		Entry(nil, "crds: ['URL']"),
		Entry(nil, "configurations: ['URL']"),
		Entry(nil, "openapi: {path: 'URL'}"),
		Entry(nil, "patches: [{path: 'URL'}]"),
		Entry(nil, "patchesJson6902: [{path: 'URL'}]"),
		Entry(nil, "patchesStrategicMerge: ['URL']"),
		Entry(nil, "replacements: [{path: 'URL'}]"),
		Entry(nil, "configMapGenerator: [{name: a, files: ['key=URL']}]"),
		Entry(nil, "secretGenerator: [{name: a, env: 'URL'}]"),
		Entry(nil, "generators: ['URL']"),
		Entry(nil, "transformers: [plugin.yaml]"),
		Entry(nil, `validators: ["`+plugin+`"]`),
	)
})
