package operator

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("Under OLM's rules", func() {
	var (
		s          *site
		subscribed object
		v1         = bundle{pkg: "db", version: 1}
		v2         = bundle{pkg: "db", version: 2, upgrades: []int{1}}
		v3         = bundle{pkg: "db", version: 3, upgrades: []int{1, 2}}
	)
	want := func(b bundle) option {
		return func(spec *agentv1.OperatorSpec) {
			spec.Subscription = &agentv1.Subscription{
				Package: b.pkg, CSV: b.csv(), Channel: b.channel, Source: "all", SourceNamespace: "olm",
			}
		}
	}
	allNamespaces := func(spec *agentv1.OperatorSpec) { spec.Subscription.AllNamespaces = true }
	csvOf := func(b bundle) object { return olmObject("ClusterServiceVersion", s.home, b.csv()) }
	theirGroup := func(name, spec string) object {
		group := olmObject("OperatorGroup", s.home, name)
		group.create("spec: " + spec)
		return group
	}
	awaitOffer := func(subscription object, b bundle) {
		GinkgoHelper()
		Eventually(subscription.read).Should(HaveField("Object", HaveKeyWithValue("status", HaveKeyWithValue("currentCSV", b.csv()))))
	}
	BeforeEach(func() {
		s = newSite()
		subscribed = olmObject("Subscription", s.home, "db")
		s.namespace().create("{}")
	})

	Context("an upgrade", func() {
		It("that a skipRange jumps past is refused, and works from a channel that ends at the wanted version", func() {
			pinned := bundle{pkg: "db", channel: "two", version: 2, upgrades: []int{1}}
			runOLM(s.home, v1, v2, v3, pinned)
			s.install(want(v1))
			s.complete()
			awaitOffer(subscribed, v3)

			s.edit(s.newContent, want(v2))
			s.expect("Failed/VersionNotOffered", "db.v3.0.0", "skips db.v2.0.0", "channel")
			Consistently(s.summary, briefly).Should(HavePrefix("Failed/VersionNotOffered"))
			Expect(csvOf(v1).life()).To(Equal(there))

			s.edit(s.newContent, want(pinned))
			s.complete()
			Expect(s.get().Status.Versions.App).To(Equal("2.0.0"))
			Expect(csvOf(v3).life()).To(Equal(nobody))
		})

		It("to an earlier version is refused", func() {
			runOLM(s.home, v1, v2)
			s.install(want(v2))
			s.complete()
			s.edit(s.newContent, want(v1))
			s.expect("Failed/VersionNotOffered", "does not downgrade", "db.v2.0.0")
		})
	})

	DescribeTable("an operator without SingleNamespace mode is refused with the way out", func(mode, wayOut string, mend option) {
		limited := bundle{pkg: "db", version: 1, modes: []string{mode}}
		runOLM(s.home, limited)
		s.install(want(limited))
		s.expect("Failed/OperatorGroupMismatch", "SingleNamespace", wayOut)
		if mend != nil {
			s.edit(s.newContent, mend)
			s.complete()
		}
	},
		Entry("if it has AllNamespaces", "AllNamespaces", "allNamespaces: true", option(allNamespaces)),
		Entry("if it has OwnNamespace", "OwnNamespace", "operator.namespace", nil),
	)

	Context("somebody else's OperatorGroup", func() {
		BeforeEach(func() { runOLM(s.home, v1) })

		DescribeTable("is refused until it covers the target namespace", func(spec, mended string) {
			object{"v1", "Namespace", "", s.target}.create("{}")
			group := theirGroup("theirs", spec)
			s.install(want(v1))
			s.expect("Failed/OperatorGroupMismatch", "theirs", s.target)
			Expect(subscribed.life()).To(Equal(nobody))

			group.change("spec: " + fmt.Sprintf(mended, s.target))
			s.complete()
		},
			Entry("by name", "{targetNamespaces: [other]}", "{targetNamespaces: [other, %s]}"),
			Entry("by label", "{selector: {matchLabels: {kubernetes.io/metadata.name: other}}}",
				"{selector: {matchLabels: {kubernetes.io/metadata.name: %s}}}"),
		)

		It("is refused if it covers less than allNamespaces asks for, or is one of two", func() {
			theirGroup("first", "{targetNamespaces: ["+s.target+"]}")
			s.install(want(v1), allNamespaces)
			s.expect("Failed/OperatorGroupMismatch", "first", "every namespace")

			theirGroup("second", "{}")
			s.expect("Failed/OperatorGroupMismatch", "first", "second")
		})

		It("decides whose objects hold up a teardown", func() {
			theirGroup("global", "{}")
			s.install(want(v1), teardown("Database"))
			s.complete()
			elsewhere := object{provider, "Database", s.key.Namespace, "theirs"}
			elsewhere.create("{}")

			s.edit(removal(false))
			s.expect("InProgress/RemovalBlocked", "theirs")
			elsewhere.delete()
			s.expect("gone")
		})
	})

	Context("an install plan", func() {
		mq1, mq2 := bundle{pkg: "mq", version: 1}, bundle{pkg: "mq", version: 2, upgrades: []int{1}}
		// subscribeToMQ leaves somebody else's operator at version 1, with an upgrade that awaits approval.
		subscribeToMQ := func(approval string) object {
			theirGroup("global", "{}")
			theirs := olmObject("Subscription", s.home, "mq")
			theirs.create("spec: {name: mq, installPlanApproval: " + approval + "}")
			theirs.report("{state: AtLatestKnown, currentCSV: mq.v1.0.0, installedCSV: mq.v1.0.0}")
			runOLM(s.home, v1, mq1, mq2)
			awaitOffer(theirs, mq2)
			return theirs
		}

		It("is not approved while it holds an upgrade that somebody else has yet to approve", func() {
			theirs := subscribeToMQ("Manual")
			s.install(want(v1))
			s.expect("Failed/InstallPlanShared", "mq.v2.0.0", "Subscription mq")

			theirs.delete()
			s.complete()
			Expect(csvOf(mq2).life()).To(Equal(nobody))
		})

		It("is approved with another Subscription's automatic upgrade", func() {
			subscribeToMQ("Automatic")
			s.install(want(v1))
			s.complete()
		})

		It("is approved with the operator's dependencies", func() {
			dependent := bundle{pkg: "db", version: 1, requires: "mq"}
			runOLM(s.home, dependent, mq1)
			s.install(want(dependent))
			s.complete()
			Expect(csvOf(mq1).life()).To(Equal(there))
		})
	})

	Context("another install of the same operator", func() {
		BeforeEach(func() { runOLM(s.home, v1, v2) })

		DescribeTable("is refused, and outlives the App", func(plant func() object, words string) {
			theirs := plant()
			s.install(want(v1))
			s.expect("Failed/OwnershipConflict", words)
			Expect(subscribed.life()).To(Equal(nobody))

			s.edit(removal(false))
			s.expect("gone")
			Expect(theirs.life()).To(Equal(there))
		},
			Entry("if its CSV is copied here", func() object {
				return copyCSV(v1.csv(), "operators", s.home)
			}, "runs in namespace operators"),
			Entry("if another version watches the target namespace", func() object {
				object{"v1", "Namespace", "", s.target}.create("{}")
				return copyCSV(v2.csv(), "operators", s.target)
			}, "runs in namespace operators"),
			Entry("if it has a Subscription of another name", func() object {
				theirs := olmObject("Subscription", s.home, "their-db")
				theirs.create("spec: {name: db}")
				return theirs
			}, "their-db"),
			Entry("if its CSV was made by hand", func() object {
				csvOf(v1).create("{}")
				return csvOf(v1)
			}, "db.v1.0.0"),
		)

		It("leaves an App that was completed on its copied CSV as it is, and keeps that CSV on removal", func() {
			s.install(want(v1))
			s.complete()
			// This is what an agent of 0.1.0 made of a copy: it put the App's label on it.
			s.whileStopped(func() { csvOf(v1).change("metadata: {labels: {olm.copiedFrom: operators}}") })
			Consistently(s.writes.List, 2*briefly).Should(BeEmpty())
			s.complete()

			s.edit(removal(false))
			s.expect("gone")
			Expect(csvOf(v1).life()).To(Equal(there))
		})
	})
})
