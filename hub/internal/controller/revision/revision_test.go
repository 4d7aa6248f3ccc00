package revision

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
)

var _ = Describe("revisions", func() {
	BeforeEach(setUp)
	become := func(app *fleetv1.App, name string, number int64) {
		GinkgoHelper()
		edit(app, func(spec *fleetv1.AppSpec) { spec.Content = inline(name) })
		latestOf(app).Should(beRevision(number))
	}

	It("freezes an App's content under its control, whatever its name", func() {
		app := create(strings.Repeat("long.", 50)+"app", fleetv1.Content{NATS: &fleetv1.NATS{}})
		latestOf(app).Should(beRevision(1))
		revision := revisionOf(app, 1)
		Expect(metav1.IsControlledBy(revision, app)).To(BeTrue())
		Expect(revision.Spec).To(And(HaveField("App", app.Name), HaveField("Content", app.Spec.Content), HaveField("Artifacts", BeEmpty())))
	})

	It("makes one for each content, and goes back to an earlier one", func() {
		app := create("site", inline("a"))
		latestOf(app).Should(beRevision(1))
		become(app, "b", 2)
		become(app, "a", 1)
		become(app, "c", 3)
	})

	It("makes none for a change to placement, comments or layout", func() {
		repository.Publish("web", "1.0.0")
		content := web("1.0.0")
		content.Chart.Values = values(`{"a": 1, "b": null}`)
		chart, site := create("web", content), create("site", inline("a"))
		latestOf(chart).Should(beRevision(1))
		latestOf(site).Should(beRevision(1))

		edit(chart, func(spec *fleetv1.AppSpec) {
			spec.Clusters = fleetv1.ClusterSelector{Names: []string{"edge-1"}}
			spec.Chart.Values = values(`"b: ~ # dropped\r\na: 1\r\n"`)
			checkedEverySecond(spec.Content)
		})
		edit(site, func(spec *fleetv1.AppSpec) { spec.Manifests.Inline = "# Notes\n---\n" + sourcetest.ConfigMap("a") })
		latestOf(chart).Should(beRevision(1))
		latestOf(site).Should(beRevision(1))
	})

	It("makes none of content that cannot be compiled", func() {
		app := create("site", inline("a"))
		latestOf(app).Should(beRevision(1))
		edit(app, func(spec *fleetv1.AppSpec) { spec.Content = inline(`"${{ cluster. }}"`) })
		latestOf(app).Should(report(0, fleetv1.ReasonInvalidSpec, "spec.manifests.inline"))
		Expect(numbersOf(app)).To(ConsistOf(1))
		become(app, "a", 1)
	})

	It("keeps the five newest and those in use, and leaves the rest of the status alone", func() {
		app := create("site", inline("v1"))
		latestOf(app).Should(beRevision(1))
		rollout := func(fields string) {
			patch := `{"status": {"rollout": {"serial": 1, "generation": 1, ` + fields + `}}}`
			Expect(server.Client.Status().Patch(ctx, app, client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
		}
		for number := int64(2); number <= 10; number++ {
			become(app, fmt.Sprint("v", number), number)
			if number == 4 {
				rollout(`"target": 4, "stable": 2, "previous": 1, "running": [3]`)
			}
		}
		Eventually(numbersOf).WithArguments(app).Should(ConsistOf(1, 2, 3, 4, 6, 7, 8, 9, 10))

		become(app, "v3", 3)
		rollout(`"target": 10, "stable": 10, "previous": 9, "running": null`)
		Eventually(numbersOf).WithArguments(app).Should(ConsistOf(3, 6, 7, 8, 9, 10))
	})

	It("makes a deleted one anew, under a number that no cluster knows", func() {
		app := create("site", inline("a"))
		latestOf(app).Should(beRevision(1))
		// An answer to an edit shows that the hub's cache has caught up with its own status.
		edit(app, func(spec *fleetv1.AppSpec) { spec.Clusters = fleetv1.ClusterSelector{Names: []string{"edge-1"}} })
		latestOf(app).Should(beRevision(1))
		Expect(server.Client.Delete(ctx, revisionOf(app, 1))).To(Succeed())
		latestOf(app).Should(beRevision(2))
	})

	It("replaces those of an earlier App of the same name, with the same digest for the same content", func() {
		first := create("site", inline("a"))
		latestOf(first).Should(beRevision(1))
		become(first, "b", 2)
		digest := revisionOf(first, 2).Spec.Digest
		Expect(server.Client.Delete(ctx, first)).To(Succeed())

		second := create("site", inline("b"))
		latestOf(second).Should(beRevision(1))
		Expect(numbersOf(second)).To(ConsistOf(1))
		Expect(metav1.IsControlledBy(revisionOf(second, 1), second)).To(BeTrue())
		Expect(revisionOf(second, 1).Spec.Digest).To(Equal(digest))
	})

	It("passes over an App that is not granted, or is being deleted", func() {
		stopHub()
		leaving := create("leaving", inline("a"))
		leaving.Finalizers = []string{"example.com/hold"}
		Expect(server.Client.Update(ctx, leaving)).To(Succeed())
		Expect(server.Client.Delete(ctx, leaving)).To(Succeed())
		outsider := &fleetv1.App{ObjectMeta: metav1.ObjectMeta{Namespace: newNamespace(), Name: "outsider"}, Spec: leaving.Spec}
		Expect(server.Client.Create(ctx, outsider)).To(Succeed())
		startHub(outsider.Namespace)

		witness := create("witness", inline("a"))
		latestOf(witness).Should(beRevision(1))
		become(witness, "b", 2)
		Expect(numbersOf(leaving)).To(BeEmpty())
		Expect(numbersOf(outsider)).To(BeEmpty())
	})
})
