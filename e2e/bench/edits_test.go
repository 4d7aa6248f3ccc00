//go:build bench

package bench

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// The warm-up rounds fill Helm's discovery cache, and the histories that both sides then have to prune.
const warmUp, rounds = 10, 25

// edits times changes to two releases of the same chart: one that the helm command installed, and one of an App.
type edits struct {
	site     *oneSite
	app      *fleetv1.App
	apps     sightings[*fleetv1.App]
	settings sightings[*corev1.ConfigMap]
}

func (s *oneSite) startEdits(ctx context.Context) *edits {
	GinkgoHelper()
	s.helm(ctx, "install", "by-helm", s.chart, "--namespace", "by-helm", "--create-namespace")
	e := &edits{site: s, app: s.newApp(ctx, "edited")}
	Expect(s.hub.Create(ctx, e.app)).To(Succeed())
	e.apps = watchOf[*fleetv1.App](ctx, s.hub, &fleetv1.AppList{})
	e.settings = watchOf[*corev1.ConfigMap](ctx, s.edge, &corev1.ConfigMapList{}, client.InNamespace(e.app.Name))
	e.apps.until(isReady)
	return e
}

func (e *edits) helmUpgrade(ctx context.Context, round int) time.Duration {
	GinkgoHelper()
	began := afterPause()
	e.site.helm(ctx, "upgrade", "by-helm", e.site.chart, "--namespace", "by-helm", "--set", "text="+textOf(round))
	return time.Since(began)
}

// edit changes the App, and returns how long it took until the cluster had the change, and until the hub called the App Ready.
func (e *edits) edit(ctx context.Context, round int) (applied, ready time.Duration) {
	GinkgoHelper()
	began := afterPause()
	Expect(e.site.hub.Patch(ctx, e.app, mergePatch(`{"spec":{"chart":{"values":{"text":%q}}}}`, textOf(round)))).To(Succeed())
	applied = e.settings.until(hasText(textOf(round))).Sub(began)
	ready = e.apps.until(func(seen *fleetv1.App) bool { return seen.Generation == e.app.Generation && isReady(seen) }).Sub(began)
	return applied, ready
}

// drift edits the App's ConfigMap by hand, and returns how long it took until that was undone.
func (e *edits) drift(ctx context.Context, round int) time.Duration {
	GinkgoHelper()
	setting := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: e.app.Name, Name: e.app.Name}}
	began := afterPause()
	Expect(e.site.edge.Patch(ctx, setting, mergePatch(`{"data":{"text":"by hand"}}`))).To(Succeed())
	e.settings.until(hasText("by hand"))
	return e.settings.until(hasText(textOf(round))).Sub(began)
}

func textOf(round int) string { return fmt.Sprint("text-", round) }

func hasText(text string) func(*corev1.ConfigMap) bool {
	return func(setting *corev1.ConfigMap) bool { return setting.Data["text"] == text }
}
