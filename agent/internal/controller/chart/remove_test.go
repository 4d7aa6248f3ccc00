package chart_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

func claim(name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s, labels: {app: db} },
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } } }`, name)
}

func claimNamed(name string) object { return object{"v1", "PersistentVolumeClaim", name} }

var _ = Describe("Removing", func() {
	withAgent()
	const hold, release = "metadata: {finalizers: [example.com/hold]}", "metadata: {finalizers: null}"

	It("leaves the release running when only the Chart is deleted", func() {
		web := create("web", chartOf(greeter)).expectInstalled()
		agent.takeWrites()

		Expect(cluster.Delete(ctx, web.get())).To(Succeed())

		Consistently(agent.takeWrites, briefly).Should(BeEmpty())
		Expect(history("web")).To(HaveExactElements("1 deployed"))
	})

	It("waits for the objects to go, and finishes after a restart", func() {
		web := create("web", chartOf(greeter)).expectInstalled()
		configMapNamed("web").edit("someone", hold)

		web.change(removal(false)).expect(metav1.ConditionUnknown, agentv1.ReasonUninstalling, "Waiting for ConfigMap "+target+"/web")
		agent.stop()
		configMapNamed("web").edit("someone", release)
		agent.start()

		web.expectGone()
		Expect(history("web")).To(BeEmpty())
	})

	It("installs again when a removal is cancelled half way", func() {
		web := create("web", chartOf(greeter)).expectInstalled()
		configMapNamed("web").edit("someone", hold)
		web.change(removal(false)).expect(metav1.ConditionUnknown, agentv1.ReasonUninstalling, "Waiting for")

		web.change(func(spec *agentv1.ChartSpec) { spec.Remove = nil }).expectInstalled()
		configMapNamed("web").edit("someone", release)

		Eventually(configMapNamed("web").exists).Should(BeTrue())
	})

	It("runs delete hooks before it deletes anything", func() {
		web := create("web", chartOf(greeter.with("templates/hook.yaml", hookJob("pre-delete", "")))).expectInstalled()

		web.change(removal(false))
		Eventually(theHook.exists).Should(BeTrue())
		Expect(configMapNamed("web").exists()).To(BeTrue())
		completeHook(nil)

		web.expectGone()
		Expect(configMapNamed("web").exists()).To(BeFalse())
	})

	It("deletes no data if the removal is cancelled while a hook runs", func() {
		f := files{"templates/hook.yaml": hookJob("pre-delete", ""), "templates/claim.yaml": claim("data")}
		web := create("web", chartOf(f)).expectInstalled().change(removal(true))
		Eventually(theHook.exists).Should(BeTrue())

		web.change(func(spec *agentv1.ChartSpec) { spec.Remove = nil })
		completeHook(nil)

		web.expectInstalled()
		Expect(claimNamed("data").exists()).To(BeTrue())
	})

	It("lets custom resources go before the controller that they need", func() {
		web := create("web", manifests(widgetCRD("v1"), withoutData(widget("web", "v1", "")), deployment(""))).expectInstalled()
		widgetNamed("web").edit("web", hold)

		web.change(removal(false))
		Eventually(widgetNamed("web").exists).Should(BeFalse())
		Consistently(theDeployment.exists, briefly).Should(BeTrue())
		widgetNamed("web").edit("web", release)

		web.expectGone()
	})

	It("clears away a first install that failed", func() {
		web := create("web", chartOf(greeter.with("templates/service.yaml", service)), values(`{"port":99999}`)).
			expectFailure(agentv1.ReasonInstallFailed)
		Expect(configMapNamed("web").exists()).To(BeTrue())

		web.change(removal(false)).expectGone()

		Expect(configMapNamed("web").exists()).To(BeFalse())
		Expect(history("web")).To(BeEmpty())
	})

	It("keeps CRDs, claims and namespaces, on upgrade and on uninstall", func() {
		namespace := object{"v1", "Namespace", target + "-own"}
		data := greeter.with("templates/crd.yaml", widgetCRD("v1")).with("templates/claim.yaml", claim("data")).
			with("templates/namespace.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: "+namespace.name+"} }")
		kept := func() []bool { return []bool{theCRD().exists(), claimNamed("data").exists(), namespace.exists()} }
		web := create("web", chartOf(data)).expectInstalled()

		web.change(chartOf(greeter)).expectInstalled()
		Expect(kept()).To(HaveEach(BeTrue()))

		web.change(chartOf(data)).expectInstalled().change(removal(false)).expectGone()
		Expect(kept()).To(HaveEach(BeTrue()))
		Expect(configMapNamed("web").exists()).To(BeFalse())
	})

	It("deletes its own data with deleteData, and nobody else's", func() {
		put(claim("disk-db-0"))
		put(claim("disk-db-other-0"))
		web := create("web", chartOf(files{
			"crds/widget.yaml":     widgetCRD("v1"),
			"templates/claim.yaml": claim("data"),
			"templates/keep.yaml":  withPolicy("{apiVersion: v1, kind: ConfigMap, metadata: {name: keep} }", "keep"),
			"templates/db.yaml": `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db} },
  template: {metadata: {labels: {app: db} }, spec: {containers: [{name: db, image: db}]} },
  volumeClaimTemplates: [` + claim("disk") + `]} }`,
		})).expectInstalled()

		web.change(removal(true))
		for _, name := range []string{"data", "disk-db-0"} {
			Eventually(claimNamed(name).exists).Should(BeFalse())
			claimNamed(name).edit("kube-controller-manager", release)
		}

		web.expectGone()
		Expect(theCRD().exists()).To(BeFalse())
		Expect(claimNamed("disk-db-other-0").exists()).To(BeTrue())
		Expect(configMapNamed("keep").exists()).To(BeTrue())
	})

	It("keeps a CRD that it did not create, or that another release uses, even with deleteData", func() {
		first := create("first", manifests(widgetCRD("v1"))).expectInstalled()
		second := create("second", manifests(widgetCRD("v1", "v2"), widget("second", "v1", ""))).expectInstalled()

		first.change(removal(true)).expectGone()
		Expect(widgetNamed("second").exists()).To(BeTrue())

		second.change(removal(true)).expectGone()
		Expect(theCRD().exists()).To(BeTrue())
	})
})
