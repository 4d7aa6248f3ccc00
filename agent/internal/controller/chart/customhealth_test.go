package chart_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

func gracePeriod(period agentv1.Duration) option {
	return func(spec *agentv1.ChartSpec) { spec.Health = &agentv1.HealthPolicy{GracePeriod: &period} }
}

func (a *app) healthy() metav1.Condition     { return a.condition(agentv1.ConditionHealthy) }
func (a *app) progressing() metav1.Condition { return a.condition(agentv1.ConditionProgressing) }

func (a *app) ready() bool {
	object := a.get()
	statuses := map[string]metav1.ConditionStatus{}
	for _, c := range object.Status.Conditions {
		statuses[c.Type] = c.Status
	}
	return object.Status.ObservedGeneration == object.Generation && statuses[agentv1.ConditionInstalled] == metav1.ConditionTrue &&
		statuses[agentv1.ConditionHealthy] == metav1.ConditionTrue && statuses[agentv1.ConditionProgressing] == metav1.ConditionFalse
}

// report replaces the object's status, as its controller would.
func (o object) report(status string) {
	GinkgoHelper()
	patch, err := yaml.YAMLToJSON(fmt.Appendf(nil, "[{op: add, path: /status, value: {%s}}]", status))
	Expect(err).NotTo(HaveOccurred())
	Expect(cluster.Status().Patch(ctx, o.blank(), client.RawPatch(types.JSONPatchType, patch))).To(Succeed())
}

var _ = Describe("An App with a custom resource", func() {
	withAgent()

	withWidget := func(subresources, spec string) option {
		return chartOf(files{
			"crds/widgets.yaml":     strings.Replace(widgetCRD("v1"), "served:", "subresources: {"+subresources+"}, served:", 1),
			"templates/widget.yaml": widget("w", "v1", spec),
		})
	}
	const withStatus = "status: {}"

	It("is not ready while the resource reports failure in its own way", func() {
		web := create("web", withWidget(withStatus, "size: 1"), gracePeriod("1ms")).expectInstalled()

		for status, words := range map[string]string{
			`parents: [{conditions: [{type: Accepted, status: "False", reason: Invalid}]}]`: "Accepted=False (Invalid) in status.parents",
			`conditions: [{type: Synced, status: "False", message: no key fits}]`:           "Synced=False: no key fits",
			`conditions: [{type: NotReady, status: "True"}]`:                                "NotReady=True",
			`conditions: [{type: Available, status: "False"}]`:                              "Available=False",
			`health: red`: "status.health is red",
		} {
			widgetNamed("w").report("phase: Running")
			Eventually(web.ready).Should(BeTrue())

			widgetNamed("w").report(status)
			Eventually(web.healthy).Should(say(metav1.ConditionFalse, agentv1.ReasonUnhealthy, "Widget "+target+"/w", words))
		}
	})

	It("waits for a first status, and for a Ready condition of the new spec", func() {
		web := create("web", withWidget(withStatus, "size: 1"), gracePeriod("1h")).expectInstalled()
		Expect(web.progressing()).To(say(metav1.ConditionTrue, agentv1.ReasonUpdating, "has no status yet"))
		widgetNamed("w").report(`conditions: [{type: Ready, status: "True", observedGeneration: 1}]`)
		Eventually(web.ready).Should(BeTrue())

		web.change(withWidget(withStatus, "size: 2")).expectInstalled()
		Expect(web.progressing()).To(say(metav1.ConditionTrue, agentv1.ReasonUpdating, "is waiting for its controller"))
		widgetNamed("w").report(`conditions: [{type: Ready, status: "True", observedGeneration: 2}]`)
		Eventually(web.ready).Should(BeTrue())
	})

	It("settles if no status comes, and does not wait again after a restart or a change", func() {
		web := create("web", withWidget(withStatus, "size: 1"), gracePeriod("1s"))
		Eventually(web.ready).Should(BeTrue())

		agent.stop()
		web.change(withWidget(withStatus, "size: 2"))
		agent.start()
		Expect(web.expectInstalled().ready()).To(BeTrue())
	})

	It("does not wait for a kind that has no status subresource", func() {
		Expect(create("web", withWidget("", "size: 1"), gracePeriod("1h")).expectInstalled().ready()).To(BeTrue())
	})
})
