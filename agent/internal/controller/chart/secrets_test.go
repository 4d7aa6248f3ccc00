package chart_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A password that a template does not quote", func() {
	withAgent()

	It("shows in no status, whatever YAML makes of it", func() {
		const inConfigMap = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
		for i, c := range []struct{ password, template, says string }{
			{"*Tr0ub4dor3xyz", inConfigMap + "data:\n  a: {{ .Values.password }}", "needs quotes"},
			{"&x Tr0ub4dor3xyz", "apiVersion: v1\nkind: {{ .Values.password }}\nmetadata: {name: a}", "no matches for kind"},
			{"!x Tr0ub4dor3xyz", inConfigMap + "  namespace: {{ .Values.password }}", "namespace"},
			{"Tr0ub4dor #3xyz", "apiVersion: {{ .Values.password }}\nkind: ConfigMap\nmetadata: {name: a}", "no matches for kind"},
			{"Tr0ub4dor!: xyz", inConfigMap + "data:\n  {{ .Values.password }}", "a valid config key"},
			{"[Tr0ub4dor,3xyz]: a", inConfigMap + "data:\n  {{ .Values.password }}", "invalid map key"},
			{"Tr0ub4dor3xyz", `{{ fail (print "weak: " (trunc 7 (upper .Values.password))) }}`, "templates/a.yaml:1:3): weak: ***"},
		} {
			web := create(fmt.Sprint("web", i), chartOf(files{"templates/a.yaml": c.template}), values(`{"password":"`+c.password+`"}`))

			Eventually(web.installed).Should(HaveField("Status", BeEquivalentTo("False")))
			Expect(web.installed().Message).To(And(ContainSubstring(c.says), Not(MatchRegexp("(?i)tr0u|b4do|3xyz"))))
		}
	})

	It("does not show when the controller of a custom resource repeats it", func() {
		web := create("web", values(`{"password":"&x Tr0ub4dor3xyz"}`), chartOf(files{
			"crds/widgets.yaml":     strings.Replace(widgetCRD("v1"), "served:", "subresources: {status: {} }, served:", 1),
			"templates/widget.yaml": widget("w", "v1", "password: {{ .Values.password }} "),
		})).expectInstalled()

		widgetNamed("w").report(`conditions: [{type: Ready, status: "False", message: cannot log in with Tr0ub4dor3xyz}]`)

		Eventually(web.healthy).Should(HaveField("Message", HaveSuffix("Ready=False: cannot log in with ***")))
	})
})
