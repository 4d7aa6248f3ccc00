package installation

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("The checks of dependsOn", func() {
	names := []string{"a", "b", "c", "d", "e", "f"}
	app := func(namespace, name string, dependencies ...string) agentv1.Installation {
		chart := &agentv1.Chart{}
		chart.Spec.App, chart.Spec.Digest = agentv1.AppReference{Namespace: namespace, Name: name}, "v1"
		for _, dependency := range dependencies {
			chart.Spec.DependsOn = append(chart.Spec.DependsOn, agentv1.Dependency{Name: dependency})
		}
		return chart
	}
	makeReady := func(object agentv1.Installation) {
		*object.Observed() = agentv1.InstallationStatus{Digest: object.Assigned().Digest, Conditions: []metav1.Condition{
			{Type: agentv1.ConditionInstalled, Status: metav1.ConditionTrue},
			{Type: agentv1.ConditionHealthy, Status: metav1.ConditionTrue},
			{Type: agentv1.ConditionProgressing, Status: metav1.ConditionFalse},
		}}
	}
	graphs := rapid.Custom(func(t *rapid.T) (all []agentv1.Installation) {
		for _, name := range names {
			all = append(all, app("default", name, rapid.SliceOfN(rapid.SampledFrom(names), 0, 2).Draw(t, name)...))
		}
		return all
	})
	const seeds = 300

	It("do not take readiness on earlier content, or an App of another namespace, for the dependency", func() {
		web, db, namesake := app("default", "web", "db"), app("default", "db"), app("other", "db")
		makeReady(db)
		makeReady(namesake)
		Expect(dependencyBlocker(web, []agentv1.Installation{db}, false)).To(BeNil())
		Expect(dependencyBlocker(web, []agentv1.Installation{namesake}, false)).To(HaveField("Reason", agentv1.ReasonDependencyNotSelected))

		db.Assigned().Digest = "v2"
		Expect(dependencyBlocker(web, []agentv1.Installation{db, namesake}, false)).
			To(HaveField("Reason", agentv1.ReasonDependencyNotReady))
	})

	It("name dependencies in order, up to a cap", func() {
		web := app("default", "web", "g", "f", "e", "d", "c", "b", "a")
		Expect(dependencyBlocker(web, nil, false).Message).To(ContainSubstring("Apps a, b, c, d, e and 2 more"))
	})

	It("install any graph in order, as far as its cycles allow", func() {
		for seed := range seeds {
			all := graphs.Example(seed)
			for range all {
				for _, object := range all {
					if dependencyBlocker(object, all, false) == nil {
						makeReady(object)
					}
				}
			}
			apps := graphOf(all[0], all)
			for name, object := range apps {
				behindCycle := slices.ContainsFunc(names,
					func(other string) bool { return apps.path(name, other) != nil && apps.path(other, other) != nil })
				Expect(agentv1.Ready(object)).To(Equal(!behindCycle), "seed %d, App %s", seed, name)
			}
		}
	})

	It("remove all of any graph, cycles included", func() {
		for seed := range seeds {
			all := graphs.Example(seed)
			for _, object := range all {
				object.Assigned().Remove = &agentv1.Removal{}
			}
			for len(all) > 0 {
				next := slices.IndexFunc(all, func(object agentv1.Installation) bool { return dependantBlocker(object, all) == nil })
				Expect(next).NotTo(Equal(-1), "seed %d is deadlocked", seed)
				all = slices.Delete(all, next, next+1)
			}
		}
	})
})
