package chart_test

import (
	"encoding/base64"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("A password", func() {
	withAgent()
	const password = "Tr0ub4dor3xyz"
	inValues := values(`{"password":"` + password + `"}`)
	hidden := func(words string) OmegaMatcher { return And(ContainSubstring(words), Not(ContainSubstring(password))) }
	withWidget := func() option {
		return chartOf(files{
			"crds/widgets.yaml":     strings.Replace(widgetCRD("v1"), "served:", "subresources: {status: {} }, served:", 1),
			"templates/widget.yaml": widget("w", "v1", ""),
		})
	}

	It("is hidden in what a pod's status says", func() {
		web := create("web", inValues, chartOf(files{
			"templates/pod.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, image: web}]} }",
		})).expectInstalled()
		const waiting = "phase: Pending, containerStatuses: [{name: web, image: %q, state: {waiting: {reason: %s, message: %q}}}]"

		for _, c := range []struct{ status, says string }{
			{fmt.Sprintf(waiting, "web", "CreateContainerConfigError", "no key "+password), "cannot start container web: no key ***"},
			{fmt.Sprintf(waiting, "me:"+password+"@registry/web", "InvalidImageName", ""), "***@registry/web"},
			{
				`conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: no ` + password + `}]`,
				"unschedulable: no ***",
			},
			{"phase: Failed, message: refused " + password, "failed: refused ***"},
		} {
			object{"v1", "Pod", "web"}.report(c.status)
			Eventually(web.healthy).Should(HaveField("Message", hidden(c.says)))
		}
	})

	It("is hidden in the error of a health check", func() {
		web := create("web", inValues, withWidget(), func(spec *agentv1.ChartSpec) {
			spec.HealthChecks = []agentv1.HealthCheck{{Group: group(), Kind: "Widget", Healthy: "self.status[self.status.login]"}}
		}, gracePeriod("1ms")).expectInstalled()

		widgetNamed("w").report("login: " + password)

		Eventually(web.healthy).Should(HaveField("Message", hidden("no such key: ***")))
	})

	It("of a copied Secret is hidden in what a controller says", func() {
		web := create("web", withWidget(), func(spec *agentv1.ChartSpec) {
			spec.Secrets = store(fmt.Appendf(nil, `[{"name":"login","data":{"password":%q}}]`,
				base64.StdEncoding.EncodeToString([]byte(password))))
		}).expectInstalled()

		widgetNamed("w").report(`conditions: [{type: Ready, status: "False", message: cannot log in with ` + password + `}]`)

		Eventually(web.healthy).Should(HaveField("Message", hidden("cannot log in with ***")))
	})

	It("in a URL is hidden, even if the App never had it", func() {
		web := create("web", withWidget()).expectInstalled()

		widgetNamed("w").
			report(`conditions: [{type: Ready, status: "False", message: "cannot reach postgres://app:` + password + `@db:5432"}]`)

		Eventually(web.healthy).Should(HaveField("Message", hidden("postgres://app:***@db:5432")))
	})

	It("is hidden in the path of a field that has drifted", func() {
		tokens := chartOf(files{"templates/tokens.yaml": configMap("tokens", "{{ .Values.password }}: admin")})
		web := create("web", inValues, tokens).expectInstalled()
		edit := func() { configMapNamed("tokens").edit("someone", "data: {"+password+": guest}") }

		edit()
		Eventually(func() (string, error) {
			var list eventsv1.EventList
			err := cluster.List(ctx, &list, client.InNamespace(agent.namespace))
			return fmt.Sprint(list.Items), err
		}).Should(hidden("was changed by someone at /data/***"))

		web.change(func(spec *agentv1.ChartSpec) { spec.Drift = &agentv1.Drift{Mode: agentv1.DriftReport} }).expectInstalled()
		edit()
		web.expect(metav1.ConditionTrue, agentv1.ReasonDrifted)
		Expect(web.installed().Message).To(hidden("/data/***"))
	})
})
