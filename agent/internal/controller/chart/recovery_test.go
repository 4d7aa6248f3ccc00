package chart_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// service is refused by the API server unless .Values.port is a port.
const service = `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: {{ .Values.port }} }]} }`

var _ = Describe("Recovering", func() {
	withAgent()

	It("finishes an upgrade that the agent was stopped in, without uninstalling or starting its hook again", func() {
		hooked := greeter.with("templates/hook.yaml", hookJob("pre-upgrade", "helm.sh/hook-delete-policy: hook-succeeded"))
		web := create("web", chartOf(hooked)).expectInstalled()
		uid := configMapNamed("web").at("metadata.uid")
		web.change(values(`{"greeting":"again"}`))
		Eventually(theHook.exists).Should(BeTrue())
		Eventually(runningHook).WithArguments("web", 2).Should(BeTrue())
		firstRun := theHook.at("metadata.uid")

		agent.stop()
		Expect(history("web")).To(HaveExactElements("1 deployed", "2 pending-upgrade"))
		agent.start()
		Eventually(history).WithArguments("web").Should(ContainElement("2 failed"))
		Consistently(theHook.at, briefly).WithArguments("metadata.uid").Should(Equal(firstRun))
		completeHook(nil)

		web.expectInstalled()
		Expect(history("web")).To(HaveExactElements("1 superseded", "2 deployed"))
		Expect(configMapNamed("web").at("metadata.uid")).To(Equal(uid))
		Expect(configMapNamed("web").at("data.greeting")).To(Equal("again"))
	})

	It("brings a release back from every status", func() {
		statuses := []release.Status{
			release.StatusPendingInstall, release.StatusPendingUpgrade, release.StatusPendingRollback, release.StatusUnknown,
			release.StatusFailed, release.StatusSuperseded, release.StatusUninstalling, release.StatusUninstalled,
		}
		for _, status := range statuses {
			create(string(status), chartOf(greeter)).expectInstalled()
		}
		agent.stop()
		storage := plainHelm().Releases
		for _, status := range statuses {
			stored, err := storage.Get(string(status), 1)
			Expect(err).NotTo(HaveOccurred())
			stored.Info.Status = status
			Expect(storage.Update(stored)).To(Succeed())
		}

		agent.start()

		for _, status := range statuses {
			Eventually(history).WithArguments(string(status)).Should(ContainElement("2 deployed"))
		}
	})

	It("installs afresh once the values of a failed first install are corrected", func() {
		f := files{"templates/service.yaml": service, "templates/config.yaml": configMap("web", `fresh: "{{ .Release.IsInstall }}"`)}
		web := create("web", chartOf(f), values(`{"port":99999}`)).expectFailure(agentv1.ReasonInstallFailed, "spec.ports[0].port")

		web.change(values(`{"port":80}`)).expectInstalled()

		Expect(configMapNamed("web").at("data.fresh")).To(Equal("true"))
	})

	It("undoes all that a failed upgrade did when the earlier content returns", func() {
		good := files{"templates/service.yaml": service, "templates/config.yaml": configMap("web", "a: b")}
		bad := good.with("templates/config.yaml", configMap("web", "{a: b, added: x}")).
			with("templates/extra.yaml", configMap("extra", "a: b"))
		web := create("web", chartOf(good), values(`{"port":80}`)).expectInstalled()
		web.change(chartOf(bad), values(`{"port":99999}`)).expectFailure(agentv1.ReasonUpgradeFailed)
		Expect(configMapNamed("extra").exists()).To(BeTrue())
		Expect(web.condition(agentv1.ConditionHealthy).Status).To(Equal(metav1.ConditionUnknown))

		web.change(chartOf(good), values(`{"port":80}`)).expectInstalled()

		Expect(configMapNamed("web").at("data")).To(Equal(map[string]any{"a": "b"}))
		Expect(configMapNamed("extra").exists()).To(BeFalse())
	})

	It("deletes what a failed upgrade left before the next counts as deployed, so that being stopped strands nothing", func() {
		good := files{"templates/service.yaml": service, "templates/hook.yaml": hookJob("post-upgrade", "")}
		web := create("web", chartOf(good), values(`{"port":80}`)).expectInstalled()
		web.change(chartOf(good.with("templates/extra.yaml", configMap("extra", "a: b"))),
			values(`{"port":99999}`)).expectFailure(agentv1.ReasonUpgradeFailed)
		Expect(configMapNamed("extra").exists()).To(BeTrue())

		web.change(chartOf(good), values(`{"port":80}`))

		Eventually(theHook.exists).Should(BeTrue())
		Expect(configMapNamed("extra").exists()).To(BeFalse())
		completeHook(nil)
		web.expectInstalled()
	})

	It("remembers what a failed upgrade left, however often a later one fails", func() {
		good := files{"templates/service.yaml": service}
		web := create("web", chartOf(good), values(`{"port":80}`)).expectInstalled()
		web.change(chartOf(good.with("templates/extra.yaml", configMap("extra", "a: b"))),
			values(`{"port":99999}`)).expectFailure(agentv1.ReasonUpgradeFailed)
		for try := range 5 {
			// A new timeout earns another try at once, with the same content.
			web.change(chartOf(good), func(spec *agentv1.ChartSpec) { spec.Timeout = new(agentv1.Duration(fmt.Sprint(try+1, "m"))) }).
				expectFailure(agentv1.ReasonUpgradeFailed)
		}
		Expect(history("web")).To(HaveLen(5))
		Expect(configMapNamed("extra").exists()).To(BeTrue())

		web.change(values(`{"port":80}`)).expectInstalled()

		Expect(configMapNamed("extra").exists()).To(BeFalse())
	})

	It("upgrades from a manifest whose API version is no longer served", func() {
		put(widgetCRD("v1beta1", "v1"))
		web := create("web", manifests(widget("kept", "v1beta1", "size: 1"), widget("dropped", "v1beta1", ""))).expectInstalled()
		uid := widgetNamed("kept").at("metadata.uid")
		agent.stop()
		theCRD().edit("admin", widgetCRD("-v1beta1", "v1"))
		Eventually(object{group() + "/v1beta1", "Widget", "kept"}.at).WithArguments("kind").Should(BeNil())

		web.change(manifests(widget("kept", "v1", "size: 2")))
		agent.start()

		web.expectInstalled()
		Expect(widgetNamed("kept").at("spec.size")).To(BeEquivalentTo(2))
		Expect(widgetNamed("kept").at("metadata.uid")).To(Equal(uid))
		Expect(widgetNamed("dropped").exists()).To(BeFalse())
	})

	It("names a hook that outlasts the timeout", func() {
		create("web", chartOf(greeter.with("templates/migrate.yaml", hookJob("pre-install", ""))), func(spec *agentv1.ChartSpec) {
			spec.Timeout = new(agentv1.Duration("300ms"))
		}).expectFailure(agentv1.ReasonHookFailed, "templates/migrate.yaml", "Job "+target+"/migrate did not finish within 300ms")
	})

	It("lets other releases go on during a hook, and starts nothing more on that one", func() {
		slow := create("slow", chartOf(greeter.with("templates/hook.yaml", hookJob("pre-install", ""))))
		Eventually(theHook.exists).Should(BeTrue())
		slow.change(values(`{"greeting":"later"}`))

		create("other", chartOf(greeter)).expectInstalled()
		create("rival", chartOf(greeter), releaseName("slow")).expectFailure(agentv1.ReasonConflict)
		Expect(history("slow")).To(HaveExactElements("1 pending-install"))

		completeHook(nil)
		slow.expectInstalled()
		Expect(history("slow")).To(HaveExactElements("1 superseded", "2 deployed"))
	})

	It("installs although an APIService has no backend", func() {
		broken := put(fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService,
  metadata: {name: v1.%s}, spec: {group: %[1]s, version: v1,
  groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true, service: {namespace: %s, name: none}}}`, group(), target))
		DeferCleanup(func() error { return cluster.Delete(ctx, broken) })
		object{broken.GetAPIVersion(), broken.GetKind(), broken.GetName()}.expect("status.conditions.0.status", "False")

		create("web", chartOf(files{"templates/a.yaml": configMap("web", `apps: "{{ .Capabilities.APIVersions.Has "apps/v1" }}"`)})).
			expectInstalled()

		Expect(configMapNamed("web").at("data.apps")).To(Equal("true"))
	})

	It("waits for a kind that another chart is about to define, and lets the next chart see it", func() {
		user := create("user", manifests(widget("first", "v1", ""))).
			expect(metav1.ConditionUnknown, agentv1.ReasonInstalling, "Trying again", "Widget")

		create("definer", chartOf(files{"templates/crd.yaml": widgetCRD("v1")})).expectInstalled()
		user.expectInstalled()

		create("asker", chartOf(files{
			"templates/a.yaml": configMap("asker", `has: "{{ .Capabilities.APIVersions.Has "`+group()+`/v1" }}"`),
		})).expectInstalled()
		Expect(configMapNamed("asker").at("data.has")).To(Equal("true"))
	})

	It("waits for a webhook that is not up yet", func() {
		var up atomic.Bool
		admit(up.Load)

		web := create("web", chartOf(greeter)).expect(metav1.ConditionUnknown, agentv1.ReasonInstalling, "failed calling webhook")
		up.Store(true)

		web.expectInstalled()
	})

	It("reads a vendor's Kubernetes version as a release, and shows it to templates as it is", func() {
		agent.intercept(func(request *http.Request) *http.Response {
			if request.URL.Path != "/version" {
				return nil
			}
			answer := httptest.NewRecorder()
			fmt.Fprint(answer, `{"major":"1","minor":"33+","gitVersion":"v1.33.1-eks-d88609"}`)
			return answer.Result()
		})
		needs := func(versions string) option {
			return chartOf(files{
				"Chart.yaml":       "{apiVersion: v2, name: demo, version: 1.0.0, kubeVersion: '" + versions + "'}",
				"templates/a.yaml": configMap("web", "version: {{ .Capabilities.KubeVersion.Version }}"),
			})
		}

		web := create("web", needs(">=1.19.0")).expectInstalled()
		Expect(configMapNamed("web").at("data.version")).To(Equal("v1.33.1-eks-d88609"))

		web.change(needs(">=1.34.0")).expectFailure(agentv1.ReasonChartInvalid, "needs Kubernetes >=1.34.0")
	})

	It("puts back a release that was upgraded with Helm", func() {
		create("web", chartOf(greeter)).expectInstalled()

		helmInstall("web", greeter.with("values.yaml", "greeting: manual"))

		Eventually(history).WithArguments("web").Should(HaveExactElements("1 superseded", "2 superseded", "3 deployed"))
		configMapNamed("web").expect("data.greeting", "hello")
	})
})
