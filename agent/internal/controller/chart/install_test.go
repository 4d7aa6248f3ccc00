package chart_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging/blob"
)

var _ = Describe("Installing", func() {
	withAgent()

	It("makes an ordinary Helm release and reports its versions", func() {
		web := create("web", chartOf(greeter)).expectInstalled()

		Expect(history("web")).To(HaveExactElements("1 deployed"))
		Expect(web.get().Status.Versions).To(Equal(agentv1.Versions{Chart: "1.0.0", App: "7.1", Release: 1}))
		Expect(agentv1.Ready(web.get())).To(BeTrue())
		Expect(configMapNamed("web").at("metadata.labels")).To(Equal(map[string]any{"app.kubernetes.io/managed-by": "Helm"}))
		Expect(configMapNamed("web").at("metadata.annotations")).To(HaveLen(2))
	})

	It("is Installed but not ready while a workload has no pods", func() {
		web := create("web", manifests(deployment(""))).expectInstalled()

		Expect(web.condition(agentv1.ConditionHealthy)).To(say(metav1.ConditionFalse, agentv1.ReasonStarting, "Deployment"))
	})

	It("upgrades when only the values change, and forgets values that are taken out", func() {
		web := create("web", chartOf(greeter), values(`{"greeting":"hi"}`)).expectInstalled()
		Expect(configMapNamed("web").at("data.greeting")).To(Equal("hi"))

		web.change(values(`{}`)).expectInstalled()

		Expect(configMapNamed("web").at("data.greeting")).To(Equal("hello"))
		Expect(history("web")).To(HaveExactElements("1 superseded", "2 deployed"))
	})

	It("makes no revision for a new stamp, a restart or a Chart that is made again", func() {
		name := strings.Repeat("long.", 20) + "name"
		web := create(name, chartOf(greeter)).expectInstalled()
		web.change(func(spec *agentv1.ChartSpec) { spec.Serial, spec.Timeout = 9, new(agentv1.Duration("1m")) }).expectInstalled()

		agent.stop()
		Expect(cluster.Delete(ctx, web.get())).To(Succeed())
		agent.takeWrites()
		agent.start()
		web = create(name, chartOf(greeter)).expectInstalled()

		Expect(agent.takeWrites()).To(HaveExactElements(HaveSuffix("/status")))
		Expect(history(web.get().Spec.ReleaseName)).To(HaveExactElements("1 deployed"))
	})

	It("keeps five revisions", func() {
		web := create("web", chartOf(greeter)).expectInstalled()
		for i := range 6 {
			web.change(values(fmt.Sprintf(`{"greeting":"%d"}`, i))).expectInstalled()
		}

		Expect(history("web")).To(HaveExactElements("3 superseded", "4 superseded", "5 superseded", "6 superseded", "7 deployed"))
	})

	It("says when stored content is missing, and goes on once it is back", func() {
		web := create("web", func(spec *agentv1.ChartSpec) { spec.Archive = blob.Digest(greeter.archive()) })
		web.expectFailure(agentv1.ReasonContentMissing, "chart archive")

		store(greeter.archive())
		web.change().expectInstalled()
	})

	It("waits for a dependency, and then installs", func() {
		db := create("db", chartOf(greeter.with("templates/hook.yaml", hookJob("pre-install", ""))))
		web := create("web", chartOf(greeter), func(spec *agentv1.ChartSpec) { spec.DependsOn = []agentv1.Dependency{{Name: "db"}} })
		web.expect(metav1.ConditionUnknown, agentv1.ReasonDependencyNotReady, "db")
		db.expect(metav1.ConditionUnknown, agentv1.ReasonInstalling)
		Expect(history("web")).To(BeEmpty())

		completeHook(nil)
		web.expectInstalled()
	})

	Describe("values", func() {
		var web *app
		render := func(template, encoded string) any {
			GinkgoHelper()
			f := files{"values.yaml": "limits: {cpu: 1, memory: 1Gi}", "templates/config.yaml": configMap("web", "out: |-\n    "+template)}
			web = create("web", chartOf(f), values(encoded)).expectInstalled()
			return configMapNamed("web").at("data.out")
		}

		It("prints numbers as they were typed, and still compares them as Helm does", func() {
			Expect(render(`{{ .Values.id }} {{ .Values.tag }} {{ toJson .Values.huge }} {{ .Values.tiny }} {{ gt .Values.n 1.5 }}`,
				`{"id":1234567,"tag":20190612073634,"huge":123456789012345678901234567890,"tiny":0.00001,"n":2}`,
			)).To(Equal("1234567 20190612073634 123456789012345678901234567890 0.00001 true"))
		})

		It("lets null remove a default, on install and on upgrade", func() {
			Expect(render(`{{ toJson .Values.limits }}`, `{"limits":{"memory":null}}`)).To(Equal(`{"cpu":1}`))

			web.change(values(`{"limits":{"cpu":null}}`)).expectInstalled()
			Expect(configMapNamed("web").at("data.out")).To(Equal(`{"memory":"1Gi"}`))
		})

		It("passes text that looks like a template through", func() {
			Expect(render(`{{ .Values.text }}`, `{"text":"${HOME} {{ .Release.Name }} $1"}`)).To(Equal("${HOME} {{ .Release.Name }} $1"))
		})
	})

	Describe("manifests", func() {
		It("are never templated, and their CRDs go first", func() {
			web := create("web", manifests(
				widget("first", "v1", "size: 20190612073634"),
				"# nothing here",
				configMap("web", `text: "{{ .Release.Name }} <no value>\n---\n"`),
				widgetCRD("v1"),
			)).expectInstalled()

			Expect(configMapNamed("web").at("data.text")).To(Equal("{{ .Release.Name }} <no value>\n---\n"))
			Expect(widgetNamed("first").at("spec.size")).To(BeEquivalentTo(20190612073634))
			Expect(web.get().Status.Versions).To(Equal(agentv1.Versions{Release: 1}))
		})

		It("lose the objects that are taken out", func() {
			web := create("web", manifests(configMap("a", "k: v"), configMap("b", "k: v"))).expectInstalled()

			web.change(manifests(configMap("b", "k: v"))).expectInstalled()

			Expect(configMapNamed("a").exists()).To(BeFalse())
			web.change(removal(false)).expectGone()
		})
	})

	It("applies patches to what is rendered", func() {
		web := create("web", chartOf(greeter.with("templates/web.yaml", deployment("")))).expectInstalled()

		web.change(func(spec *agentv1.ChartSpec) {
			spec.Patches = []agentv1.Patch{
				{Patch: `{kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [{name: web, args: [-v]}]}}}}`},
				{Target: &agentv1.ObjectSelector{Kind: "ConfigMap"}, Patch: `[{op: replace, path: /data/greeting, value: patched}]`},
			}
		}).expectInstalled()

		Expect(theDeployment.at("spec.template.spec.containers.0")).
			To(And(HaveKeyWithValue("image", "web"), HaveKeyWithValue("args", []any{"-v"})))
		Expect(configMapNamed("web").at("data.greeting")).To(Equal("patched"))
	})

	DescribeTable("a change under crds/",
		func(policy agentv1.CRDPolicy, versions int) {
			crds := func(spec *agentv1.ChartSpec) { spec.CRDs = policy }
			web := create("web", crds, chartOf(greeter.with("crds/widget.yaml", widgetCRD("v1")))).expectInstalled()
			next := greeter.with("crds/widget.yaml", widgetCRD("v1", "v2"))
			if versions == 2 {
				next = next.with("templates/widget.yaml", widget("new", "v2", ""))
			}

			web.change(chartOf(next)).expectInstalled()

			served, _ := theCRD().at("spec.versions").([]any)
			Expect(served).To(HaveLen(versions))
		},
		Entry("is applied before the release that needs it", agentv1.CRDPolicy(""), 2),
		Entry("is left out with crds: Create", agentv1.CRDsCreate, 1),
		Entry("is never looked at with crds: Skip", agentv1.CRDsSkip, 0),
	)

	It("leaves out the CRDs and the schema of a subchart that is turned off", func() {
		sub := files{
			"Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}", "crds/widget.yaml": widgetCRD("v1"),
			"values.schema.json": `{"required":["key"]}`,
		}
		parent := greeter.with("charts/sub.tgz", string(sub.archive())).
			with("Chart.yaml", "{apiVersion: v2, name: demo, version: 1.0.0, "+
				"dependencies: [{name: sub, alias: other, version: 1.0.0, condition: other.enabled}]}")
		web := create("web", chartOf(parent), values(`{"other":{"enabled":false}}`)).expectInstalled()
		Expect(theCRD().exists()).To(BeFalse())

		web.change(values(`{"other":{"enabled":true}}`)).expectFailure(agentv1.ReasonValuesInvalid, "values.other needs key")
		Expect(theCRD().exists()).To(BeFalse())

		web.change(values(`{"other":{"enabled":true,"key":1}}`)).expectInstalled()
		Expect(theCRD().exists()).To(BeTrue())
	})
})
