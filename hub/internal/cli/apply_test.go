package cli_test

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/content/document"
	"pennant.dev/pennant/hub/internal/source"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
	"pennant.dev/pennant/messaging/blob"
)

func withValues(values string) string {
	return appYAML("web", "  clusters: {all: true}\n  chart:\n    repository: https://charts.example.com\n    name: web\n    version: "+
		"1.0.0\n    values: "+values)
}

// valuesOf returns an App's stored values as compact JSON, whether they are a map or a string.
func valuesOf(app *fleetv1.App) string {
	GinkgoHelper()
	raw := app.Spec.Chart.Values.Raw
	var text string
	if json.Unmarshal(raw, &text) == nil {
		raw = []byte(text)
	}
	values, err := document.Values(raw)
	Expect(err).NotTo(HaveOccurred())
	compact, err := json.Marshal(values)
	Expect(err).NotTo(HaveOccurred())
	return string(compact)
}

var _ = Describe("apply -f", func() {
	It("says whether each object was created, changed or left alone", func() {
		Expect(apply(appYAML("bus", everywhere)).succeeds()).To(Equal("app/bus created\n"))
		Expect(apply(appYAML("bus", everywhere)).succeeds()).To(Equal("app/bus unchanged\n"))
		Expect(apply(appYAML("bus", "  clusters: {names: [a]}\n  nats: {}")).succeeds()).To(Equal("app/bus configured\n"))
	})

	It("reads a folder's YAML and JSON, and applies Apps after what they may refer to", func() {
		dir := folder(
			"a.yaml", appYAML("bus", everywhere),
			"b.json", `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "values"}, "stringData": {"a": "b"}}`,
			"c.yml", "{apiVersion: fleet.pennant.dev/v1alpha1, kind: Cluster, metadata: {name: edge-9}}",
			"README.md", "Not: [yaml")
		Expect(pennant("apply", "-f", dir).succeeds()).To(Equal("secret/values created\ncluster/edge-9 created\napp/bus created\n"))
	})

	It("gives the same App however the file was saved", func() {
		plain := appYAML("bus", everywhere)
		apply(plain).succeeds()
		for _, saved := range []string{
			"\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"),
			"# a comment\n---\n---\n" + plain + "---\n# another\n",
			pennant("get", "app", "bus", "-o", "json").succeeds(),
			pennant("get", "apps", "-o", "yaml").succeeds(),
		} {
			Expect(apply(saved).succeeds()).To(Equal("app/bus unchanged\n"), saved)
		}
	})

	DescribeTable("applies nothing, and gives the line, when a later document has", func(ctx context.Context, bad, message string) {
		Expect(apply(appYAML("good", everywhere) + "---\n" + bad).fails()).
			To(And(ContainSubstring(message), ContainSubstring("Nothing was applied")))
		Expect(apps(ctx)).To(BeEmpty())
	},
		Entry("an unknown field", appYAML("bad", "  clusters: {all: true}\n  nats:\n    sise: 3"),
			`line 14: unknown field "spec.nats.sise"`),
		Entry("a field in another case", appYAML("bad", "  Clusters: {all: true}"), `line 12: unknown field "spec.Clusters"`),
		Entry("a duplicate key", appYAML("bad", everywhere+"\n  nats: {}"), `line 14: duplicate key "nats"`),
		Entry("a number for text", appYAML("bad", "  chart:\n    version: 1.10"), "line 13: spec.chart.version takes text; put quotes"),
		Entry("an empty selector", appYAML("bad", "  clusters: {}\n  nats: {}"), "line 12: spec.clusters: set matchLabels"),
		Entry("a field with no value", appYAML("bad", "  clusters: {all: true}\n  nats:"), "line 13: spec.nats: has no value"),
		Entry("a workload", "apiVersion: apps/v1\nkind: Deployment", "line 9: kind \"Deployment\" is not App"),
		Entry("a Secret in SOPS form", sourcetest.EncryptedSecret, "line 13: stringData.password is encrypted with SOPS"),
		Entry("no kind", "replicas: 2", "line 8: this document has no kind"),
		Entry("the name of an earlier one", appYAML("good", everywhere), `line 10: App "good" is also in standard input, on line 3`),
		Entry("another namespace", appYAML("bad, namespace: other", everywhere), "line 10: the namespace is \"other\", but --namespace"),
	)

	It("keeps numbers as typed and nulls, on create and on every update", func(ctx context.Context) {
		for _, values := range []string{
			`{"limits":{"memory":null}}`,
			`{"id":1234567,"limits":{"memory":"1Gi"},"tag":20190612073634}`,
			`{"id":1234567,"limits":null,"tag":20190612073634}`,
			`{"huge":123456789012345678901234567890,"list":[null]}`,
			`{"text":"${HOME} {{ .Release.Name }} $1"}`,
		} {
			apply(withValues(values)).succeeds()
			Expect(valuesOf(getApp(ctx, "web"))).To(Equal(values))
		}
	})

	It("keeps control characters in values that it stores as a string", func(ctx context.Context) {
		apply(withValues(`{gone: null, text: "a\x7f\x85b"}`)).succeeds()
		Expect(valuesOf(getApp(ctx, "web"))).To(MatchJSON(`{"gone": null, "text": "a\u007f\u0085b"}`))
	})

	It("removes a key that a Secret's stringData no longer has", func(ctx context.Context) {
		apply("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {old: a, user: b}}").succeeds()
		apply("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {user: c}}").succeeds()
		var secret corev1.Secret
		Expect(server.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "login"}, &secret)).To(Succeed())
		Expect(secret.Data).To(Equal(map[string][]byte{"user": []byte("c")}))
	})

	It("removes what the file leaves out, even if flags put it there", func(ctx context.Context) {
		judgeCluster(ctx, "edge-1", true)
		pennant("apply", "web", "--chart", chartFolder(), "--cluster", "edge-1", "--set", "old=1").succeeds()
		apply(withValues("{new: 1}")).succeeds()

		app := getApp(ctx, "web")
		Expect(app.Spec.Clusters).To(Equal(fleetv1.ClusterSelector{All: true}))
		Expect(app.Spec.Chart.Digest).To(BeEmpty())
		Expect(valuesOf(app)).To(Equal(`{"new":1}`))
	})
})

var _ = Describe("apply --values", func() {
	It("lists the integers that --set lays over a file, until the next apply", func(ctx context.Context) {
		args := []string{"apply", "web", "--chart", chartFolder(), "--all", "--values",
			filepath.Join(folder("v.yaml", "{a: 1, b: 2}"), "v.yaml")}
		pennant(append(args, "--set", "b=3,c[0].d=4,e=5", "--set-string", "e=5")...).succeeds()
		Expect(getApp(ctx, "web").Spec.Chart.IntegerValues).To(Equal([]string{"b", "c[0].d"}))
		pennant(args...).succeeds()
		Expect(getApp(ctx, "web").Spec.Chart.IntegerValues).To(BeEmpty())
	})

	DescribeTable("refuses a file, and names it, that is",
		func(ctx context.Context, text, message string) {
			file := filepath.Join(folder("prod.yaml", text), "prod.yaml")
			pennant("apply", "web", "--chart", chartFolder(), "--all", "--values", file).failsWith("prod.yaml: " + message)
			Expect(apps(ctx)).To(BeEmpty())
		},
		Entry("in SOPS form", "auth:\n  password: "+sourcetest.Ciphertext, "auth.password is encrypted with SOPS"),
		Entry("a Git LFS pointer", sourcetest.LFSPointer, "this is a Git LFS pointer"),
	)
})

func chartFolder() string {
	return folder("Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.2.3\n", "templates/map.yaml",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}")
}

func uploaded(ctx context.Context, digest fleetv1.Digest) ([]byte, error) {
	return blob.Store{Client: server.Client, Owner: blob.Hub, Namespace: namespace}.Get(ctx, string(digest))
}

var _ = Describe("apply NAME", func() {
	It("uploads a chart to the App's namespace, and changes nothing the second time", func(ctx context.Context) {
		chart := chartFolder()
		args := []string{"apply", "web", "--chart", chart, "-l", "env=prod,region!=eu", "--target-namespace", "shop", "--adopt"}
		Expect(pennant(args...).succeeds()).To(Equal("app/web created\n"))
		Expect(pennant(args...).succeeds()).To(Equal("app/web unchanged\n"))

		spec := getApp(ctx, "web").Spec
		archive, _, _, err := source.PackChart(chart)
		Expect(err).NotTo(HaveOccurred())
		Expect(uploaded(ctx, spec.Chart.Digest)).To(Equal(archive))
		Expect(spec.TargetNamespace).To(Equal("shop"))
		Expect(spec.Chart.Adopt).To(Equal(agentv1.AdoptRelease))
		Expect(spec.Clusters).To(Equal(fleetv1.ClusterSelector{
			MatchLabels: map[string]string{"env": "prod"},
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "region",
				Operator: metav1.LabelSelectorOpNotIn, Values: []string{"eu"}}},
		}))
	})

	It("uploads manifests", func(ctx context.Context) {
		dir := folder("site.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: site}}")
		pennant("apply", "settings", "--manifests", dir, "--all").succeeds()
		Expect(uploaded(ctx, getApp(ctx, "settings").Spec.Manifests.Digest)).To(ContainSubstring("site"))
	})

	It("merges values in helm's order", func(ctx context.Context) {
		dir := folder("a.yaml", "a: 1\nb: 1\ntag: 20190612073634\nlimits: {cpu: 1}", "b.yaml", "b: 2\nc: 2\nlimits: {memory: null}")
		pennant("apply", "web", "--chart", chartFolder(), "--all", "--set", "c=3", "--set-string", "d=4",
			"--values", filepath.Join(dir, "a.yaml"), "--values", filepath.Join(dir, "b.yaml")).succeeds()
		Expect(valuesOf(getApp(ctx, "web"))).To(Equal(`{"a":1,"b":2,"c":3,"d":"4","limits":{"cpu":1,"memory":null},"tag":20190612073634}`))
	})

	It("keeps the rest of an existing App, but sends no credentials to another repository", func(ctx context.Context) {
		apply(withValues("{old: 1}\n    secretRef: {name: login}\n  dependsOn: [{name: bus}]")).succeeds()

		pennant("apply", "web", "--repo", "https://charts.example.com", "--chart", "web", "--version", "2.0.0").succeeds()
		spec := getApp(ctx, "web").Spec
		Expect(spec.Chart).To(And(HaveField("Version", "2.0.0"), HaveField("SecretRef.Name", "login"), HaveField("Values", Not(BeNil()))))
		Expect(spec.DependsOn).To(HaveLen(1))
		Expect(spec.Clusters.All).To(BeTrue())

		pennant("apply", "web", "--repo", "oci://other.example.com", "--chart", "web", "--version", "2.0.0").succeeds()
		Expect(getApp(ctx, "web").Spec.Chart.SecretRef).To(BeNil())
	})

	It("does not turn a NATS cluster into a chart", func() {
		apply(appYAML("bus", everywhere)).succeeds()
		pennant("apply", "bus", "--chart", chartFolder()).failsWith("has no chart, which cannot change")
	})

	DescribeTable("stores nothing when given", func(ctx context.Context, flags, message string) {
		args := append([]string{"apply", "web", "--chart", chartFolder()}, strings.Fields(flags)...)
		Expect(pennant(args...).fails()).To(And(ContainSubstring(message), Not(ContainSubstring("hunter2"))))

		var secrets corev1.SecretList
		Expect(server.Client.List(ctx, &secrets, client.InNamespace(namespace))).To(Succeed())
		Expect(secrets.Items).To(BeEmpty())
		Expect(apps(ctx)).To(BeEmpty())
	},
		Entry("no clusters", "", "say where a new App runs"),
		Entry("all clusters and some", "--all -l env=prod", "--all does not go with"),
		Entry("a bad target namespace", "--all --target-namespace Shop", "must be a namespace name"),
		Entry("values as -f, as in helm", "--all -f values.yaml", "go in --values"),
		Entry("a missing values file", "--all --values absent.yaml", "absent.yaml"),
		Entry("a bad --set, which is not quoted", "--all --set password=a,hunter2", `cannot set "password"`),
		Entry("a repository with no version", "--all --repo https://charts.example.com", "--repo needs --version"),
	)
})
