package chart_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// withoutData annotates an object as holding no data.
func withoutData(document string) string {
	return strings.Replace(document, "metadata: {", `metadata: {annotations: {pennant.dev/holds-data: "false"}, `, 1)
}

var _ = Describe("A custom resource that owns no claim", func() {
	withAgent()
	const finalizer = "metadata: {finalizers: [example.com/clean-up]}"
	page := configMap("page", "a: b")
	// ofKind turns the Widget in a document into another kind.
	ofKind := func(kind, document string) string {
		return strings.NewReplacer("Widget", kind, "widget", strings.ToLower(kind)).Replace(document)
	}

	DescribeTable("outlasts an upgrade and an uninstall, and goes with deleteData,", func(kind string, hasFinalizer bool) {
		crd, resource := ofKind(kind, widgetCRD("v1")), ofKind(kind, widget("orders", "v1", ""))
		orders := object{group() + "/v1", kind, "orders"}
		web := create("web", manifests(crd, resource, page)).expectInstalled()
		if hasFinalizer {
			orders.edit("operator", finalizer)
		}

		web.change(manifests(crd, page)).expectInstalled()
		Expect(orders.exists()).To(BeTrue())
		web.change(removal(false)).expectGone()
		Expect(orders.exists()).To(BeTrue())

		web = create("web", manifests(crd, resource, page)).expectInstalled().change(removal(true))
		orders.expectDeleted()
		web.expectGone()
	},
		Entry("if it has a finalizer", "Widget", true),
		Entry("if its kind names a data store", "PostgresDatabase", false),
	)

	DescribeTable("is deleted in spite of its finalizer", func(kind string, annotate func(string) string) {
		crd, orders := ofKind(kind, widgetCRD("v1")), object{group() + "/v1", kind, "orders"}
		web := create("web", manifests(crd, annotate(ofKind(kind, widget("orders", "v1", ""))), page)).expectInstalled()
		orders.edit("operator", finalizer)

		web.change(manifests(crd, page))

		orders.expectDeleted()
	},
		Entry("if it is annotated as holding no data", "Widget", withoutData),
		Entry("if its kind names configuration", "DatabaseUser", strings.Clone),
	)

	It("is not replaced as a hook, if it has a finalizer", func() {
		hook := widget("orders, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'} ", "v1", "")
		web := create("web", chartOf(greeter.with("crds/widget.yaml", widgetCRD("v1")).with("templates/hook.yaml", hook))).expectInstalled()
		widgetNamed("orders").edit("operator", finalizer)

		web.change(values(`{"greeting":"new"}`)).expectInstalled()

		Expect(widgetNamed("orders").exists()).To(BeTrue())
	})
})

var _ = Describe("A StatefulSet with whenScaled: Delete", func() {
	withAgent()
	const whenScaled = "spec.persistentVolumeClaimRetentionPolicy.whenScaled"
	sized := func(replicas string) string {
		return strings.Replace(statefulSet("Retain, whenScaled: Delete"), "spec: {", "spec: {replicas: "+replicas+", ", 1)
	}

	It("retains its claims when an upgrade lowers its replicas, and drift repair leaves it so", func() {
		web := create("web", manifests(sized("3"), configMap("page", "a: b"))).expectInstalled()
		Expect(theStatefulSet.at(whenScaled)).To(Equal("Delete"))

		web.change(manifests(sized("1"), configMap("page", "a: b"))).expectInstalled()
		Expect(theStatefulSet.at("spec.replicas")).To(BeEquivalentTo(1))
		configMapNamed("page").edit("someone", "data: {a: changed}")
		configMapNamed("page").expect("data.a", "b")
		Expect(theStatefulSet.at(whenScaled)).To(Equal("Retain"))

		web.change(manifests(sized("2"))).expectInstalled()
		Expect(theStatefulSet.at(whenScaled)).To(Equal("Delete"))
	})

	It("retains its claims when drift repair lowers its replicas", func() {
		create("web", manifests(sized("1"))).expectInstalled()

		theStatefulSet.edit("someone", "spec: {replicas: 3}")

		theStatefulSet.expect("spec.replicas", 1)
		Expect(theStatefulSet.at(whenScaled)).To(Equal("Retain"))
	})

	It("keeps that policy if it is annotated as holding no data", func() {
		create("web", manifests(withoutData(sized("3")))).expectInstalled().change(manifests(withoutData(sized("1")))).expectInstalled()

		Expect(theStatefulSet.at(whenScaled)).To(Equal("Delete"))
	})
})
