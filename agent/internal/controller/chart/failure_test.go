package chart_test

import (
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("A chart that cannot be installed", func() {
	withAgent()

	It("gets a reason of its own for each cause, and changes nothing", func() {
		put(configMap("taken", "owner: someone"))
		schema := greeter.with("values.schema.json", `{"properties":{"greeting":{"type":"string"}}}`)
		needy := greeter.with("Chart.yaml", "{apiVersion: v2, name: demo, version: 1.0.0, dependencies: [{name: redis, version: 1.0.0}]}")

		create("schema", chartOf(schema), values(`{"greeting":1}`)).
			expectFailure(agentv1.ReasonValuesInvalid, "values.greeting must be string, not number")
		create("template", chartOf(files{"templates/bad.yaml": "{{ nope }}"})).expectFailure(agentv1.ReasonChartInvalid, "bad.yaml", "nope")
		create("needy", chartOf(needy)).expectFailure(agentv1.ReasonChartInvalid, "redis is missing")
		create("kindless", manifests("{name: x}")).expectFailure(agentv1.ReasonChartInvalid, "document 1")
		create("taken", chartOf(greeter)).expectFailure(agentv1.ReasonOwnershipConflict, "ConfigMap "+target+"/taken", "adopt: Resources")
		create("patch", chartOf(greeter), func(spec *agentv1.ChartSpec) {
			spec.Patches = []agentv1.Patch{{Patch: "{kind: Service, metadata: {name: none}}"}}
		}).expectFailure(agentv1.ReasonChartInvalid, "patches[0]", "no Service named none")
		create("check", chartOf(greeter), func(spec *agentv1.ChartSpec) {
			spec.HealthChecks = []agentv1.HealthCheck{{Kind: "ConfigMap", Healthy: "self.("}}
		}).expectFailure(agentv1.ReasonRefused, "healthChecks[0]")

		Expect(agent.takeWrites()).To(HaveEach(Or(HaveSuffix("/status"), HaveSuffix("/namespaces"))))
	})

	It("says that a release is too large, and does not keep trying", func() {
		noise := make([]byte, 900<<10)
		Expect(rand.Read(noise)).Error().NotTo(HaveOccurred())

		create("web", chartOf(greeter.with("noise.bin", string(noise)))).expectFailure(agentv1.ReasonReleaseTooLarge, "1 MiB")

		agent.takeWrites()
		Consistently(agent.takeWrites, briefly).Should(BeEmpty())
		Expect(configMapNamed("web").exists()).To(BeFalse())
	})

	It("cannot read a file or reach a server through its schema", func() {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
		DeferCleanup(server.Close)
		file := filepath.Join(GinkgoT().TempDir(), "schema.json")
		Expect(os.WriteFile(file, []byte("{}"), 0o600)).To(Succeed())

		for name, url := range map[string]string{"remote": server.URL, "file": "file://" + file, "relative": ".." + file} {
			create(name, chartOf(greeter.with("values.schema.json", `{"$ref":"`+url+`"}`))).
				expectFailure(agentv1.ReasonChartInvalid, "may refer only to itself")
		}
		Expect(requests.Load()).To(BeZero())
	})

	It("keeps values out of its status, whoever quotes them", func() {
		const password = "hunter2-Hunter2"
		for name, f := range map[string]files{
			"template": {"templates/a.yaml": `{{ fail (print "bad password " .Values.password) }}`},
			"encoded":  {"templates/a.yaml": `{{ fail (b64enc .Values.password) }}`},
			"schema":   greeter.with("values.schema.json", `{"properties":{"password":{"pattern":"^[0-9]+$"}}}`),
			"yaml":     {"templates/a.yaml": "kind: Secret\n{ {{ .Values.password }}: x }: y"},
			"kindless": {"templates/a.yaml": "{password: {{ upper .Values.password }} }"},
			"server": {"templates/a.yaml": `{apiVersion: v1, kind: ConfigMap,
  metadata: {name: a, labels: {a: "{{ upper .Values.password }}!"} } }`},
		} {
			web := create(name, chartOf(f), values(`{"password":"`+password+`"}`))
			Eventually(web.installed).Should(HaveField("Status", BeEquivalentTo("False")))
			Expect(web.installed().Message).
				NotTo(Or(MatchRegexp("(?i)hunter"), ContainSubstring(base64.StdEncoding.EncodeToString([]byte(password)))))
		}
	})
})
