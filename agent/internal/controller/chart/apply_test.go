package chart_test

import (
	"encoding/base64"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/action"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

func dnsService(ports string) string {
	return `{apiVersion: v1, kind: Service, metadata: {name: dns}, spec: {type: NodePort, ports: [` + ports + `]} }`
}

// noDrift keeps drift repair from mending what an upgrade got wrong.
func noDrift(spec *agentv1.ChartSpec) { spec.Drift = &agentv1.Drift{Mode: agentv1.DriftOff} }

var _ = Describe("Applying", func() {
	withAgent()
	dns, secret := object{"v1", "Service", "dns"}, object{"v1", "Secret", "login"}
	const tcp, udp = "{name: tcp, port: 53}", "{name: udp, port: 53, protocol: UDP}"

	Describe("the target Namespace", func() {
		namespace := func(labels string) string {
			return `{apiVersion: v1, kind: Namespace, metadata: {name: ` + target + `, labels: {` + labels + `} } }`
		}
		live := func() object { return object{"v1", "Namespace", target} }

		It("sets its labels, from manifests and from a chart", func() {
			web := create("web", manifests(namespace("team: pos, old: x"), configMap("web", "a: b"))).expectInstalled()
			Expect(live().at("metadata.labels")).To(HaveKeyWithValue("team", "pos"))

			create("other", chartOf(greeter.with("templates/namespace.yaml", namespace("tier: edge")))).expectInstalled()
			web.change(manifests(namespace("team: till"), configMap("web", "a: b"))).expectInstalled()

			Expect(live().at("metadata.labels")).
				To(And(HaveKeyWithValue("team", "till"), HaveKeyWithValue("tier", "edge"), Not(HaveKey("old"))))
		})

		It("does not become the release's if someone else created it", func() {
			ensureTarget()
			web := create("web", manifests(namespace("team: pos"), configMap("web", "a: b"))).expectInstalled()
			Expect(live().at("metadata.labels.team")).To(Equal("pos"))

			web.change(removal(true)).expectGone()

			Expect(live().exists()).To(BeTrue())
		})
	})

	It("changes one of two ports that share a number, in one write", func() {
		web := create("web", noDrift, manifests(dnsService(tcp+","+udp))).expectInstalled()
		nodePort := dns.at("spec.ports.1.nodePort")
		agent.takeWrites()

		web.change(manifests(dnsService(tcp + ", {name: udp, port: 53, protocol: UDP, targetPort: 5353}"))).expectInstalled()

		Expect([]any{dns.at("spec.ports.0.targetPort"), dns.at("spec.ports.1.targetPort")}).To(Equal([]any{int64(53), int64(5353)}))
		Expect(dns.at("spec.ports.1.nodePort")).To(Equal(nodePort))
		var writes []string
		Expect(agent.takeWrites()).To(ContainElement(HaveSuffix("/services/dns"), &writes))
		Expect(writes).To(HaveLen(1))
	})

	It("drops one of two ports that share a number", func() {
		web := create("web", noDrift, manifests(dnsService(tcp+","+udp))).expectInstalled()

		web.change(manifests(dnsService(udp))).expectInstalled()

		Expect(dns.at("spec.ports")).To(HaveExactElements(HaveKeyWithValue("protocol", "UDP")))
	})

	It("removes a key that leaves a Secret's stringData, and keeps one that a controller added", func() {
		login := func(data string) option {
			return manifests(`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {` + data + `}}`)
		}
		web := create("web", noDrift, login("old: one, new: two")).expectInstalled()
		secret.edit("issuer", "stringData: {token: three}")

		web.change(login("new: two")).expectInstalled()

		Expect(secret.at("data")).To(Equal(map[string]any{
			"new": base64.StdEncoding.EncodeToString([]byte("two")), "token": base64.StdEncoding.EncodeToString([]byte("three")),
		}))
	})

	It("keeps what controllers added and filled in, where they put it", func() {
		policy := func(timeout int) string {
			return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %s},
  webhooks: [{name: %s, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: %d,
  clientConfig: {url: "https://127.0.0.1", caBundle: ""}}]}`,
				target, group(), timeout)
		}
		webhooks := object{"admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", target}
		web := create("web", manifests(policy(1), deployment("args: [a]"))).expectInstalled()
		webhooks.editStrategically("injector", `webhooks: [{name: `+group()+`, clientConfig: {caBundle: Y2E=}}]`)
		theDeployment.editStrategically("injector",
			`spec: {template: {metadata: {annotations: {injected: x}}, spec: {containers: [{name: proxy, image: proxy}]}}}`)

		web.change(manifests(policy(2), deployment("args: [b]"))).expectInstalled()

		Expect(webhooks.at("webhooks.0")).To(HaveKeyWithValue("timeoutSeconds", int64(2)))
		Expect(webhooks.at("webhooks.0.clientConfig.caBundle")).To(Equal("Y2E="))
		Expect(theDeployment.at("spec.template.metadata.annotations")).To(HaveKey("injected"))
		Expect(theDeployment.at("spec.template.spec.containers")).To(HaveExactElements(
			HaveKeyWithValue("name", "proxy"), HaveKeyWithValue("args", []any{"b"})))
	})

	It("lets the manifest win where an adopted object clashes with it", func() {
		put(dnsService("{name: tcp, port: 54}"))

		create("web", noDrift, manifests(dnsService(tcp)), adopt(agentv1.AdoptResources)).expectInstalled()

		Expect(dns.at("spec.ports")).To(HaveExactElements(HaveKeyWithValue("port", int64(53))))
	})

	It("changes only the labels of a Pod and a Job, whose specs are immutable", func() {
		const spec = "{restartPolicy: Never, containers: [{name: job, image: job, resources: {limits: {cpu: 1000m}}}]}"
		version := func(label string) option {
			return manifests(
				`{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {version: `+label+`}}, spec: `+spec+`}`,
				`{apiVersion: batch/v1, kind: Job, metadata: {name: web, labels: {version: `+label+`}},
  spec: {template: {spec: `+spec+`}}}`)
		}

		create("web", noDrift, version("one")).expectInstalled().change(version("two")).expectInstalled()

		Expect(object{"v1", "Pod", "web"}.at("metadata.labels.version")).To(Equal("two"))
		Expect(object{"batch/v1", "Job", "web"}.at("metadata.labels.version")).To(Equal("two"))
	})

	It("waits for an admission webhook that takes 15 s", func() {
		admit(func() bool {
			time.Sleep(15 * time.Second)
			return true
		})

		create("web", chartOf(greeter)).expectInstalled()

		Expect(history("web")).To(HaveExactElements("1 deployed"))
	})

	It("refuses a field that the cluster does not know in manifests, and reports it in a chart", func() {
		put(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.` + group() + `},
  spec: {group: ` + group() + `, scope: Namespaced, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}}}]}}`)
		plain := create("plain", manifests(widget("web", "v1", "size: 1"))).expectInstalled()
		plain.change(manifests(widget("web", "v1", "size: 2, colur: red"))).
			expectFailure(agentv1.ReasonRefused, "Widget "+target+"/web", "spec.colur")
		Expect(widgetNamed("web").at("spec.size")).To(BeEquivalentTo(1))

		const path = "spec.template.spec.containers[0].securityContxt"
		create("typo", manifests(deployment("securityContxt: {runAsNonRoot: true}"))).expectFailure(agentv1.ReasonRefused, path)
		Expect(theDeployment.exists()).To(BeFalse())

		create("web", chartOf(files{"templates/web.yaml": deployment("securityContxt: {runAsNonRoot: true}")})).
			expect(metav1.ConditionTrue, agentv1.ReasonInstalled, path+" in Deployment "+target+"/web")
	})

	It("puts no ciphertext in place of a password", func() {
		put(`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: live}}`)
		encrypted := files{"templates/login.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: login},
  data: {password: {{ b64enc "ENC[AES256_GCM,data:bGl2ZQ==,iv:aXY=,tag:dGFn,type:str]" }} } }`}

		create("web", chartOf(encrypted), adopt(agentv1.AdoptResources)).
			expectFailure(agentv1.ReasonRefused, "templates/login.yaml", "SOPS", "valuesFrom")

		Expect(secret.at("data.password")).To(Equal(base64.StdEncoding.EncodeToString([]byte("live"))))
	})

	It("treats an object of manifests as ordinary, whatever hook it is annotated as", func() {
		test := `{apiVersion: v1, kind: ConfigMap, metadata: {name: test, annotations: {helm.sh/hook: test}}}`
		web := create("web", manifests(hookJob("pre-install", "helm.sh/hook-delete-policy: hook-succeeded"), test)).expectInstalled()
		Expect([]bool{theHook.exists(), configMapNamed("test").exists()}).To(HaveEach(BeTrue()))

		web.change(removal(false)).expectGone()

		Expect([]bool{theHook.exists(), configMapNamed("test").exists()}).To(HaveEach(BeFalse()))
	})

	DescribeTable("refuses an upgrade that has no objects, until that is confirmed",
		func(full, empty func() option) {
			web := create("web", full()).expectInstalled()

			web.change(empty()).expectFailure(agentv1.ReasonReleaseEmpty, "nothing was changed")
			Expect(configMapNamed("web").exists()).To(BeTrue())
			Expect(history("web")).To(HaveExactElements("1 deployed"))

			web.change(func(spec *agentv1.ChartSpec) { spec.AllowEmpty = true }).expectInstalled()
			Expect(configMapNamed("web").exists()).To(BeFalse())
			web.change(removal(false)).expectGone()
		},
		Entry("of a chart with no templates",
			func() option { return chartOf(greeter) }, func() option { return chartOf(files{"crds/widget.yaml": widgetCRD("v1")}) }),
		Entry("of manifests", func() option { return manifests(configMap("web", "a: b")) },
			func() option { return manifests("# nothing") }),
	)

	Describe("a CRD under crds/", func() {
		older := func() option { return chartOf(greeter.with("crds/widget.yaml", widgetCRD("v1"))) }

		It("leaves one that someone else installed, and says so", func() {
			put(widgetCRD("v2", "v1"))

			create("web", older()).expect(metav1.ConditionTrue, agentv1.ReasonInstalled,
				"were not updated: widgets."+group(), "adopt: Resources")

			Expect(theCRD().at("spec.versions")).To(HaveLen(2))
		})

		It("takes none from another release", func() {
			create("first", manifests(widgetCRD("v2", "v1"))).expectInstalled()

			create("web", older(), adopt(agentv1.AdoptResources)).expectInstalled()

			Expect(theCRD().at("spec.versions")).To(HaveLen(2))
		})

		It("goes on updating one that it has adopted", func() {
			put(widgetCRD("v1"))
			web := create("web", older(), adopt(agentv1.AdoptResources)).expectInstalled()

			web.change(adopt(agentv1.AdoptNever), chartOf(greeter.with("crds/widget.yaml", widgetCRD("v2", "v1")))).expectInstalled()

			Expect(theCRD().at("spec.versions")).To(HaveLen(2))
		})

		It("is there for the templates of the first install to see and look up", func() {
			seen := `has: "{{ .Capabilities.APIVersions.Has "` + group() + `/v1/Widget" }} ` +
				`{{ len (lookup "` + group() + `/v1" "Widget" "default" "a") }}"`

			create("web", chartOf(files{"crds/widget.yaml": widgetCRD("v1"), "templates/a.yaml": configMap("web", seen)})).expectInstalled()

			Expect(configMapNamed("web").at("data.has")).To(Equal("true 0"))
		})
	})

	It("leaves a release that the helm command can roll back and uninstall", func() {
		web := create("web", chartOf(greeter)).expectInstalled().change(values(`{"greeting":"again"}`)).expectInstalled()
		agent.stop()
		Expect(cluster.Delete(ctx, web.get())).To(Succeed())

		Expect(action.NewRollback(plainHelm()).Run("web")).To(Succeed())
		Expect(configMapNamed("web").at("data.greeting")).To(Equal("hello"))
		Expect(action.NewUninstall(plainHelm()).Run("web")).Error().NotTo(HaveOccurred())
		Expect(configMapNamed("web").exists()).To(BeFalse())
	})
})
