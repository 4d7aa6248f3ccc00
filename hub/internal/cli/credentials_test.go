package cli_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

const webChart = "web --repo https://charts.example.com --chart web --version 1.4.2 --all "

var _ = Describe("--secret-values", func() {
	const values = "auth:\n  password: Tr0ub4dor\nreplicas: 2\nprobe: null\n"
	applyWeb := func(stdin, flags string) *run { return start(stdin, strings.Fields("apply "+webChart+flags)...) }
	secrets := func(ctx context.Context) []corev1.Secret {
		GinkgoHelper()
		var list corev1.SecretList
		Expect(server.Client.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
		return list.Items
	}
	// stored returns the content of the namespace's only Secret, which the App's last valuesFrom entry must name.
	stored := func(ctx context.Context) []byte {
		GinkgoHelper()
		references, all := getApp(ctx, "web").Spec.Chart.ValuesFrom, secrets(ctx)
		Expect(references).NotTo(BeEmpty())
		last := references[len(references)-1]
		Expect(all).To(ConsistOf(HaveField("Name", last.Name)))
		return all[0].Data[last.Key]
	}

	It("moves an App's inline values into a Secret, where a viewer cannot read them", func(ctx context.Context) {
		applyWeb(values, "--values -").succeeds()
		r := applyWeb(values, "--secret-values -")
		r.succeeds()

		Expect(stored(ctx)).To(MatchYAML(values))
		Expect(pennant("get", "app", "web", "-o", "yaml").succeeds()).NotTo(ContainSubstring("Tr0ub4dor"))
		Expect(r.log()).NotTo(ContainSubstring("warning"))
	})

	It("changes nothing for the same values, and changes the App once for others", func(ctx context.Context) {
		applyWeb(values, "--secret-values -").succeeds()
		fromWindows := "\uFEFF" + strings.ReplaceAll(values, "\n", "\r\n")
		Expect(applyWeb(fromWindows, "--secret-values -").succeeds()).To(Equal("app/web unchanged\n"))

		Expect(applyWeb("password: newer", "--secret-values -").succeeds()).To(Equal("app/web configured\n"))
		Expect(stored(ctx)).To(MatchYAML("password: newer"))
		Expect(getApp(ctx, "web").Generation).To(BeEquivalentTo(2))
	})

	It("lasts until --reset-values, and leaves other valuesFrom entries alone", func(ctx context.Context) {
		apply(appYAML("web", `  clusters: {all: true}
  chart: {repository: "https://charts.example.com", name: web, version: 1.0.0,
    valuesFrom: [{kind: Secret, name: web-values-mine}]}`)).succeeds()
		applyWeb(values, "--secret-values -").succeeds()
		applyWeb("", "--set replicas=3").succeeds()
		Expect(stored(ctx)).To(MatchYAML(values))

		applyWeb("", "--reset-values").succeeds()
		Expect(getApp(ctx, "web").Spec.Chart.ValuesFrom).To(ConsistOf(HaveField("Name", "web-values-mine")))
		Expect(secrets(ctx)).To(BeEmpty())
	})

	It("is previewed from a Secret that the live App does not use, and that is then deleted", func(ctx context.Context) {
		applyWeb(values, "--secret-values -").succeeds()
		r := start("password: newer", strings.Fields("diff "+webChart+"--secret-values -")...)
		var previews fleetv1.AppPreviewList
		Eventually(func() ([]fleetv1.AppPreview, error) {
			err := server.Client.List(ctx, &previews, client.InNamespace(namespace))
			return previews.Items, err
		}).Should(HaveLen(1), r.log)
		Expect(secrets(ctx)).To(HaveLen(2))

		previews.Items[0].Status.Phase = fleetv1.PreviewComplete
		Expect(server.Client.Status().Update(ctx, &previews.Items[0])).To(Succeed())
		r.fails()
		Expect(stored(ctx)).To(MatchYAML(values))
	})

	It("takes what Helm prints for a release with no values, but not the empty output of a Helm that failed", func(ctx context.Context) {
		applyWeb("", "--secret-values - --adopt").failsWith("standard input is empty")
		applyWeb(values, "--secret-values - --target-namespace Not_A_Name").failsWith("targetNamespace")
		Expect(apps(ctx)).To(BeEmpty())
		Expect(secrets(ctx)).To(BeEmpty())

		applyWeb("null\n", "--secret-values - --adopt").succeeds()
		Expect(stored(ctx)).To(MatchYAML("{}"))
	})
})

var _ = Describe("Credentials in a spec", func() {
	warning := func(r *run) string {
		GinkgoHelper()
		Expect(r.succeeds() + r.log()).NotTo(ContainSubstring("Tr0ub4dor"))
		return r.log()
	}
	withValues := func(values string) *run { return start(values, strings.Fields("apply "+webChart+"--values -")...) }

	DescribeTable("are named by their path, and never shown", func(values, path string) {
		Expect(warning(withValues(values))).To(And(ContainSubstring("spec.chart.values."+path), ContainSubstring("--secret-values")))
	},
		func(_, path string) string { return path },
		Entry(nil, "auth: {rootPassword: Tr0ub4dor}", "auth.rootPassword"),
		Entry(nil, "{pin: {password: 123456}, probe: null}", "pin.password"),
		Entry(nil, "{AWS_SECRET_ACCESS_KEY: Tr0ub4dor}", "AWS_SECRET_ACCESS_KEY"),
		Entry(nil, "datadog: {APIKey: Tr0ub4dor}", "datadog.APIKey"),
		Entry(nil, "oidc: {clientSecret: changeme}", "oidc.clientSecret"),
		Entry(nil, "minio: {secretKey: Tr0ub4dor}", "minio.secretKey"),
		Entry(nil, "env: [{name: MODE, value: fast}, {name: DB_PASSWORD, value: Tr0ub4dor}]", "env[1].value"),
		Entry(nil, "database: postgres://shop:Tr0ub4dor@db/shop", "database"),
		Entry(nil, `tls: {key: "-----BEGIN EC PRIVATE KEY-----\nTr0ub4dor"}`, "tls.key"),
	)

	It("are found in overrides, inline manifests and a Cluster's values", func() {
		Expect(warning(apply(appYAML("web", `  clusters: {all: true}
  chart: {repository: "https://charts.example.com", name: web, version: 1.0.0}
  overrides: [{clusters: {all: true}, chart: {values: "token: Tr0ub4dor"}}]
---
`+appYAML("login", `  clusters: {all: true}
  manifests: {inline: "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {login: Tr0ub4dor}}"}`)+`---
{apiVersion: fleet.pennant.dev/v1alpha1, kind: Cluster, metadata: {name: edge-1}, spec: {values: {db: {pass: Tr0ub4dor}}}}`)))).To(And(
			ContainSubstring("spec.overrides[0].chart.values.token"), ContainSubstring("spec.manifests.inline.stringData.login"),
			MatchRegexp(`cluster/edge-1.*spec\.values\.db\.pass`)))
	})

	It("are not suspected in references, switches, placeholders and paths", func() {
		Expect(warning(withValues(`
auth: {existingSecret: db-login, password: "", usePassword: true, passwordKey: password, secretKeys: {userPasswordKey: user}}
tls: {secret: web-tls, secretName: web-tls, secretKey: tls.key, privateKey: /etc/tls/tls.key}
imagePullSecrets: [{name: registry}]
automountServiceAccountToken: "false"
token: ${{ cluster.values.token }}
apiKey: $(API_KEY)
maxTokens: 4096
tokenTTL: 1h
bypass: all
proxy_pass: http://web:8080/a@b
database: postgres://shop:${PASSWORD}@db/shop
tolerations: [{key: dedicated, value: web}]
env: [{name: DB_PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}]`))).To(BeEmpty())
	})
})
