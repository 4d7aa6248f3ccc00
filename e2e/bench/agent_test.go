//go:build bench

package bench

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
)

var _ = Describe("One cluster with a real agent", Ordered, ContinueOnFailure, func() {
	var s *oneSite
	BeforeAll(func(ctx context.Context) { s = startOneSite(ctx) })

	It("holds little memory with nothing to run", Label("agentMemory", "agentAnonymous"), func(ctx context.Context) {
		idle := s.memoryAtRest(ctx)
		record("agentMemory", mebibytes(idle.Resident))
		record("agentAnonymous", mebibytes(idle.Anonymous))
		note("agentMemory: %s", describeMemory(idle))
	})

	It("applies a change, reports it and repairs drift", Label("apply", "ready", "drift"), func(ctx context.Context) {
		e := s.startEdits(ctx)
		var upgrades, applied, ready, repaired []time.Duration
		for round := range warmUp + rounds {
			upgrades = append(upgrades, e.helmUpgrade(ctx, round))
			Expect(s.workers()).To(BeNumerically(">", 0), "apply is measured with a warm worker")
			untilApplied, untilReady := e.edit(ctx, round)
			applied, ready = append(applied, untilApplied), append(ready, untilReady)
			repaired = append(repaired, e.drift(ctx, round))
		}
		baseline := median(upgrades[warmUp:])
		compare("apply", median(applied[warmUp:]), baseline)
		compare("ready", median(ready[warmUp:]), baseline)
		compare("drift", median(repaired[warmUp:]), baseline)
		s.Remove(ctx, e.app.Name)
	})

	const releases = 100
	installed := false
	// install creates the Apps one by one, as kubectl would, and times them until all are Ready on the hub.
	install := func(ctx context.Context) time.Duration {
		template, apps := s.newApp(ctx, ""), watchOf[*fleetv1.App](ctx, s.hub, &fleetv1.AppList{})
		waiting, began := sets.New[string](), afterPause()
		for i := range releases {
			app := template.DeepCopy()
			app.Name = fmt.Sprint("app-", i)
			app.Spec.Chart.Values.Raw = fmt.Appendf(nil, `{"text":%q}`, app.Name)
			Expect(s.hub.Create(ctx, app)).To(Succeed())
			waiting.Insert(app.Name)
		}
		ended := apps.until(func(app *fleetv1.App) bool { return isReady(app) && waiting.Delete(app.Name).Len() == 0 })

		var settings corev1.ConfigMapList
		Expect(s.edge.List(ctx, &settings, client.MatchingLabels{"app.kubernetes.io/managed-by": "Helm"})).To(Succeed())
		for i := range releases {
			Expect(settings.Items).To(ContainElement(HaveField("Data", HaveKeyWithValue("text", fmt.Sprint("app-", i)))))
		}
		installed = true
		return ended.Sub(began)
	}

	It("installs 100 new Apps", Label("releases100"), func(ctx context.Context) {
		before := s.cpu()
		took := install(ctx)
		note("releases100: the hub, the agent and its workers together used %s of CPU", s.cpu()-before)
		time.Sleep(settling)
		began := time.Now()
		for i := range releases {
			name := fmt.Sprint("helm-", i)
			s.helm(ctx, "install", name, s.chart, "--namespace", name, "--create-namespace", "--set", "text="+name)
		}
		compare("releases100", took, time.Since(began))
	})

	It("holds little memory with 100 releases, in any size of cluster",
		Label("agentMemory100", "agentAnonymous100"), func(ctx context.Context) {
			if !installed {
				install(ctx)
			}
			alone := s.memoryAtRest(ctx)
			s.crowd(ctx, 10_000)
			crowded := s.memoryAtRest(ctx)

			By("restarting the agent, so that its watches begin by listing that cluster")
			Expect(s.Kill(ctx, edgeName)).To(Succeed())
			Expect(s.Start(ctx, edgeName)).To(Succeed())
			apps := watchOf[*fleetv1.App](ctx, s.hub, &fleetv1.AppList{})
			app := &fleetv1.App{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "app-0"}}
			Expect(s.hub.Patch(ctx, app, mergePatch(`{"spec":{"chart":{"values":{"text":"restarted"}}}}`))).To(Succeed())
			apps.until(func(seen *fleetv1.App) bool {
				return seen.UID == app.UID && seen.Generation == app.Generation && isReady(seen)
			})
			restarted := s.memoryAtRest(ctx)
			Eventually(ctx, s.workers).Should(BeZero())
			workerless := s.memoryAtRest(ctx)

			Expect(s.Crashes(ctx, fleet.Hub)).To(BeZero())
			Expect(s.Crashes(ctx, edgeName)).To(BeZero())
			record("agentMemory100", mebibytes(max(alone.Resident, crowded.Resident, restarted.Resident)))
			record("agentAnonymous100", mebibytes(max(alone.Anonymous, crowded.Anonymous, restarted.Anonymous)))
			note("agentMemory100, alone: %s", describeMemory(alone))
			note("agentMemory100, beside 10,000 Secrets and 10,000 pods: %s", describeMemory(crowded))
			note("agentMemory100, restarted beside them: %s", describeMemory(restarted))
			note("agentMemory100, once the idle worker has exited: %s", describeMemory(workerless))
		})
})

var _ = Describe("One cluster whose agent has no worker running", func() {
	It("applies a change", Label("applyCold"), func(ctx context.Context) {
		s := startOneSite(ctx, "--worker-idle-timeout=1s")
		e := s.startEdits(ctx)
		var upgrades, applied []time.Duration
		for round := range warmUp + rounds {
			upgrades = append(upgrades, e.helmUpgrade(ctx, round))
			Eventually(ctx, s.workers).Should(BeZero())
			untilApplied, _ := e.edit(ctx, round)
			applied = append(applied, untilApplied)
		}
		compare("applyCold", median(applied[warmUp:]), median(upgrades[warmUp:]))
	})
})

func isReady(app *fleetv1.App) bool {
	return app.Status.ObservedGeneration == app.Generation && app.Status.Summary != nil &&
		*app.Status.Summary == fleetv1.Summary{Selected: 1, Ready: 1} &&
		meta.IsStatusConditionTrue(app.Status.Conditions, fleetv1.ConditionReady)
}

func mergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

// afterPause lets the last measurement's stragglers finish, such as an event being stored, and returns the time.
func afterPause() time.Time {
	time.Sleep(150 * time.Millisecond)
	return time.Now()
}
