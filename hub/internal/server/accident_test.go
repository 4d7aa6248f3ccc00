package server_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

func beUnconfirmed(advice string) types.GomegaMatcher {
	return And(
		haveCondition("Stalled", "True", "RemovalUnconfirmed"),
		HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring(advice)))),
	)
}

// confirmApp waits until the hub has acted on a confirmation, which form may narrow.
func confirmApp(name string, form func(string) string) {
	GinkgoHelper()
	app, err := current(appNamed(name))()
	Expect(err).NotTo(HaveOccurred())
	request := form(fleetv1.ConfirmEdit(app.Generation))
	annotate(app, fleetv1.AnnotationConfirmRemoval, request)
	Eventually(current(appNamed(name))).Should(HaveField("Status.Removal.Confirmed", request))
}

func confirmCluster(name string, form func(string) string) {
	GinkgoHelper()
	cluster, err := current(clusterNamed(name))()
	Expect(err).NotTo(HaveOccurred())
	request := form(cluster.Confirmation())
	patch(cluster, fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, fleetv1.AnnotationConfirmRemoval, request))
	Eventually(current(clusterNamed(name))).Should(HaveField("Status.Removal.Confirmed", request))
}

func inFull(confirmation string) string { return confirmation }

var _ = Describe("An accidental removal", func() {
	It("waits while facts deselect a cluster, lapses when they come back, and goes ahead once confirmed", func() {
		a := join("shrunk", nil)
		a.change(func() { a.extraNodes = 2 })
		apply("shrunk", settings("{names: [shrunk], expression: 'cluster.facts.nodes >= 3'}", "one"))
		Eventually(entry("shrunk", "shrunk")).Should(inState(fleetv1.StateReady))

		a.change(func() { a.extraNodes = 1 })
		Eventually(current(appNamed("shrunk"))).Should(beUnconfirmed("facts no longer match"))
		a.change(func() { a.extraNodes = 2 })
		Eventually(current(appNamed("shrunk"))).Should(beReady())

		a.change(func() { a.extraNodes = 1 })
		Eventually(entry("shrunk", "shrunk")).Should(inState(fleetv1.StateHeld))
		By("editing the App and the Cluster with --yes, which confirms only what those edits cause")
		apply("shrunk", settings("{names: [shrunk, other], expression: 'cluster.facts.nodes >= 3'}", "two"))
		confirmApp("shrunk", fleetv1.EditOnly)
		confirmCluster("shrunk", fleetv1.EditOnly)
		Expect(current(appNamed("shrunk"))()).To(beUnconfirmed("pennant rollout confirm shrunk -n default"))
		Expect(a.changed()).To(Equal(1))

		confirmApp("shrunk", inFull)
		Eventually(a.runs("shrunk")).Should(BeEmpty())
	})

	It("waits when a selector's edit leaves its App no cluster", func() {
		a := running("mistyped")
		apply("mistyped", settings("{names: [mistpyed]}", "one"))
		Eventually(current(appNamed("mistyped"))).Should(beUnconfirmed("left the App no cluster"))
		Expect(a.changed()).To(Equal(1))

		confirmApp("mistyped", fleetv1.EditOnly)
		Eventually(a.runs("mistyped")).Should(BeEmpty())
	})

	// labelled joins a cluster that runs three Apps, each by a label of the App's name.
	labelled := func(name string) (a *agent, apps []string) {
		GinkgoHelper()
		apps = []string{name + "-a", name + "-b", name + "-c"}
		a = join(name, map[string]string{apps[0]: "x", apps[1]: "x", apps[2]: "x"})
		for _, app := range apps {
			apply(app, settings("{matchLabels: {"+app+": x}}", "one"))
		}
		for _, app := range apps {
			Eventually(entry(name, app)).Should(inState(fleetv1.StateReady))
		}
		return a, apps
	}
	label := func(cluster, value string, keys ...string) {
		GinkgoHelper()
		var labels []string
		for _, key := range keys {
			labels = append(labels, fmt.Sprintf("%q: %q", key, value))
		}
		patch(clusterNamed(cluster), `{"metadata": {"labels": {`+strings.Join(labels, ",")+`}}}`)
	}

	It("waits when a Cluster's edit takes three Apps from it, even an edit made while no hub runs", func() {
		a, apps := labelled("relabelled")
		expectWaiting := func() {
			GinkgoHelper()
			for _, app := range apps {
				Eventually(current(appNamed(app))).Should(beUnconfirmed("pennant rollout confirm --cluster relabelled"))
			}
			Expect(a.changed()).To(Equal(3))
		}
		label("relabelled", "typo", apps...)
		expectWaiting()
		label("relabelled", "x", apps...)
		for _, app := range apps {
			Eventually(entry("relabelled", app)).Should(inState(fleetv1.StateReady))
			Eventually(current(appNamed(app))).Should(beReady())
		}

		stopHub()
		label("relabelled", "typo", apps...)
		startHub()
		expectWaiting()

		confirmCluster("relabelled", inFull)
		Eventually(a.changed).Should(Equal(6))
	})

	It("counts a Cluster's edits in quick succession together, across a restart of the hub", func() {
		a, apps := labelled("trimmed")
		label("trimmed", "typo", apps[:2]...)
		Eventually(entry("trimmed", apps[0])).Should(BeNil())
		Eventually(entry("trimmed", apps[1])).Should(BeNil())

		stopHub()
		startHub()
		label("trimmed", "typo", apps[2])
		Eventually(current(appNamed(apps[2]))).Should(beUnconfirmed("--cluster trimmed"))
		Expect(a.runs(apps[2])()).NotTo(BeEmpty())
	})

	cordoned := inState(fleetv1.StateRemoving, HaveField("Reason", fleetv1.ReasonRemovalCordoned))

	It("is held by the hub's cordon, even once confirmed, until the cordon is lifted", func() {
		a := running("frozen")
		patch(clusterNamed("frozen"), `{"spec": {"cordons": [{"reason": "incident"}]}}`)
		Eventually(entry("frozen", "frozen")).Should(inState(fleetv1.StateHeld))
		apply("frozen", settings("{names: [elsewhere]}", "one"))
		confirmApp("frozen", inFull)
		Eventually(entry("frozen", "frozen")).Should(cordoned)
		Expect(a.changed()).To(Equal(1))

		patch(clusterNamed("frozen"), `{"spec": {"cordons": null}}`)
		Eventually(a.runs("frozen")).Should(BeEmpty())
	})

	It("is held by the site's cordon, even for a deleted App, until the cluster is decommissioned", func() {
		a := running("hotfixed")
		a.change(func() { a.cordoned = true })
		Eventually(entry("hotfixed", "hotfixed")).Should(inState(fleetv1.StateHeld))
		remove(appNamed("hotfixed"))
		gone(appNamed("hotfixed"))
		Expect(entry("hotfixed", "hotfixed")()).To(cordoned)
		Expect(a.changed()).To(Equal(1))

		patch(clusterNamed("hotfixed"), `{"spec": {"decommission": {}}}`)
		Eventually(a.runs("hotfixed")).Should(BeEmpty())
	})
})
