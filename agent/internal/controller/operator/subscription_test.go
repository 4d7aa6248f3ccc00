package operator

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/discovery"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("An operator from OLM", func() {
	var (
		s                 *site
		db                resource
		group, subscribed object
	)
	inOLM := func(kind, name string) object {
		return object{subscriptionKind.GroupVersion().String(), kind, s.home, name}
	}
	wanting := func(csv string) option {
		return func(spec *agentv1.OperatorSpec) {
			spec.Subscription = &agentv1.Subscription{Package: "db", CSV: csv, Source: "all", SourceNamespace: "olm"}
		}
	}
	offer := func(csv string) object {
		Eventually(subscribed.life).Should(Equal(there))
		plan := inOLM("InstallPlan", "install-"+csv)
		plan.create("spec: {approved: false, clusterServiceVersionNames: [" + csv + "]}")
		subscribed.report("{currentCSV: " + csv + ", installPlanRef: {name: " + plan.name + "}}")
		return plan
	}
	carryOut := func(plan object, csv, status string) object {
		Eventually(plan.spec).Should(HaveKeyWithValue("approved", true))
		made := inOLM("ClusterServiceVersion", csv)
		made.create("spec: {version: " + csv[len("db.v"):] + ".0.0}")
		made.report(status)
		subscribed.report("{installedCSV: " + csv + "}")
		return made
	}
	BeforeEach(func() {
		s = newSite()
		db, subscribed = s.resource("Database", "orders"), inOLM("Subscription", "db")
		group = object{groupKind.GroupVersion().String(), groupKind.Kind, s.home, "db"}
	})

	It("gets only the wanted version approved, and goes in order", func() {
		s.install(wanting("db.v1"), s.with(db))
		Eventually(subscribed.spec).Should(And(HaveKeyWithValue("installPlanApproval", "Manual"), HaveKeyWithValue("startingCSV", "db.v1")))
		Expect(group.spec()).To(HaveKeyWithValue("targetNamespaces", ConsistOf(s.target)))
		carryOut(offer("db.v1"), "db.v1", "{phase: Succeeded}")
		s.complete(db)
		Expect(s.get().Status.Versions.App).To(Equal("1.0.0"))

		second := offer("db.v2")
		Consistently(second.spec, briefly).Should(HaveKeyWithValue("approved", false))
		s.edit(s.newContent, wanting("db.v3"))
		s.expect("AwaitingOperator/", "install of db.v3", "plan is for db.v2")
		Expect(second.spec()).To(HaveKeyWithValue("approved", false))
		s.edit(s.newContent, wanting("db.v2"))
		csv := carryOut(second, "db.v2", "{phase: Succeeded}")
		s.complete()
		Expect(s.get().Status.Versions.App).To(Equal("2.0.0"))

		csv.change("metadata: {finalizers: [example.com/olm]}")
		s.edit(removal(false))
		s.expect("InProgress/Uninstalling", "Database")
		Expect(subscribed.life()).To(Equal(there))
		db.letGo()
		s.expect("InProgress/Uninstalling", "ClusterServiceVersion")
		Expect(subscribed.life()).To(Equal(nobody))
		s.whileStopped(csv.letGo)
		s.expect("gone")
		Expect(group.life()).To(Equal(nobody))
	})

	It("follows a channel, and can watch every namespace", func() {
		s.install(wanting("db.v1"), func(spec *agentv1.OperatorSpec) {
			spec.Subscription.Channel, spec.Subscription.AllNamespaces = "stable", true
		})
		Eventually(subscribed.spec).Should(HaveKeyWithValue("channel", "stable"))
		Expect(group.life()).To(Equal(there))
		Expect(group.spec()).NotTo(HaveKey("targetNamespaces"))
	})

	It("passes on OLM's words when it cannot be resolved or fails", func() {
		s.install(wanting("db.v1"), s.with(db))
		subscribed.report(`{conditions: [{type: ResolutionFailed, status: "True", message: no operators found}]}`)
		s.expect("AwaitingOperator/", "no operators found")

		carryOut(offer("db.v1"), "db.v1", "{phase: Failed, message: install mode not supported}")
		s.expect("Failed/InstallFailed", "install mode not supported")
		Expect(db.life()).To(Equal(nobody))
	})

	It("says so if the cluster has no OLM, and can be removed all the same", func() {
		s.whileStopped(func() {
			crd := object{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "subscriptions." + olmGroup}
			crd.delete()
			Eventually(crd.life).Should(Equal(nobody))
			Eventually(discovery.NewDiscoveryClientForConfigOrDie(cluster.Config).ServerPreferredResources).ShouldNot(
				ContainElement(HaveField("APIResources", ContainElement(HaveField("Kind", subscribed.kind)))))
		})
		DeferCleanup(func() { define(subscribed.apiVersion, subscribed.kind) })
		s.install(wanting("db.v1"), s.with(db))
		s.expect("Failed/OLMMissing", "install OLM")

		s.edit(removal(false))
		s.expect("gone")
	})

	It("does not take its own Subscription for a resource that has left the list", func() {
		extra := resource{object: object{subscribed.apiVersion, subscribed.kind, s.target, "extra"}}
		s.install(wanting("db.v1"), s.with(extra))
		carryOut(offer("db.v1"), "db.v1", "{phase: Succeeded}")
		s.complete()
		Expect(s.writes.List()).NotTo(ContainElement(HavePrefix("DELETE")))
	})

	It("uses a namespace and a group that were there, and leaves them", func() {
		theirs := object{group.apiVersion, group.kind, s.home, "global"}
		s.namespace().create("{}")
		theirs.create("{}")
		s.install(wanting("db.v1"))
		csv := carryOut(offer("db.v1"), "db.v1", "{phase: Succeeded}")
		s.complete()
		Expect(group.life()).To(Equal(nobody))

		s.edit(removal(true))
		s.expect("gone")
		Expect(csv.life()).To(Equal(nobody))
		Expect(theirs.life()).To(Equal(there))
		Expect(s.namespace().life()).To(Equal(there))
	})
})
