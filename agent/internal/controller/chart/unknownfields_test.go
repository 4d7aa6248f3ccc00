package chart_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("An unknown field in manifests", func() {
	withAgent()
	page := configMapNamed("page")
	widgetsWith := func(properties string) string {
		schema := "properties: {spec: {type: object, properties: {" + properties + "}}}"
		return strings.Replace(widgetCRD("v1"), "x-kubernetes-preserve-unknown-fields: true", schema, 1)
	}
	const size, colour = "size: {type: integer}", "colour: {type: string}"

	It("is refused before an upgrade changes any object", func() {
		put(widgetsWith(size))
		web := create("web", manifests(configMap("page", "a: old"), widget("w", "v1", "size: 1"))).expectInstalled()

		web.change(manifests(configMap("page", "a: new"), widget("w", "v1", "sise: 2"))).expectFailure(agentv1.ReasonRefused, "spec.sise")

		Expect(page.at("data.a")).To(Equal("old"))
		Expect(history("web")).To(HaveExactElements("1 deployed"))
	})

	It("is judged by the CRD that comes with the object", func() {
		web := create("web", manifests(widgetsWith(size), configMap("page", "a: b"), widget("w", "v1", "colour: red")))
		web.expectFailure(agentv1.ReasonRefused, "spec.colour")
		Expect(page.exists()).To(BeFalse())

		web.change(manifests(widgetsWith(size+", "+colour), configMap("page", "a: b"), widget("w", "v1", "colour: red"))).expectInstalled()
		Expect(widgetNamed("w").at("spec.colour")).To(Equal("red"))
	})
})
