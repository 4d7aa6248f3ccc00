//go:build bench

package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	realChartName                    = "kube-prometheus-stack"
	realChartWarmUp, realChartRounds = 2, 7
)

// realChartValues sets a label that most of the chart's objects carry. It turns off the admission webhooks,
// because their hooks are Jobs, and waiting for those would time the simulated nodes.
func realChartValues(round int) []byte {
	const operator = `{"admissionWebhooks":{"enabled":false},"tls":{"enabled":false}}`
	return fmt.Appendf(nil, `{"commonLabels":{"bench":%q},"prometheusOperator":%s}`, textOf(round), operator)
}

var _ = Describe("One cluster with a real chart", func() {
	It("upgrades the release", Label("realChart"), func(ctx context.Context) {
		dir := os.Getenv("CORPUS_DIR")
		if dir == "" {
			note("realChart was skipped: set DIR to a folder that holds the chart %s", realChartName)
			Skip("DIR is not set")
		}
		chart := filepath.Join(dir, realChartName)
		Expect(filepath.Join(chart, "Chart.yaml")).To(BeARegularFile(), "DIR must hold the chart's folder, %s", realChartName)
		s := startOneSite(ctx)
		s.chart = chart

		app := s.newApp(ctx, "edited")
		app.Spec.Chart.Values.Raw = realChartValues(0)
		Expect(s.hub.Create(ctx, app)).To(Succeed())
		records := watchOf[*corev1.Secret](ctx, s.edge, &corev1.SecretList{},
			client.MatchingLabels{"owner": "helm", "name": app.Name, "status": "deployed"})
		deployed := func(revision int) time.Time {
			return records.until(func(record *corev1.Secret) bool { return record.Labels["version"] == strconv.Itoa(revision) })
		}
		deployed(1)

		valuesFile := filepath.Join(GinkgoT().TempDir(), "values.json")
		helm := func(verb string, round int) time.Duration {
			Expect(os.WriteFile(valuesFile, realChartValues(round), 0o600)).To(Succeed())
			time.Sleep(settling)
			began := time.Now()
			s.helm(ctx, verb, "by-helm", chart, "--namespace", "by-helm", "--create-namespace", "--values", valuesFile)
			return time.Since(began)
		}
		helm("install", 0)

		var upgrades, applied []time.Duration
		for round := 1; round <= realChartWarmUp+realChartRounds; round++ {
			upgrades = append(upgrades, helm("upgrade", round))
			time.Sleep(settling)
			began := time.Now()
			Expect(s.hub.Patch(ctx, app, mergePatch(`{"spec":{"chart":{"values":%s}}}`, realChartValues(round)))).To(Succeed())
			applied = append(applied, deployed(round+1).Sub(began))
		}
		compare("realChart", median(applied[realChartWarmUp:]), median(upgrades[realChartWarmUp:]))

		manifest, err := s.edge.Helm(ctx, "get", "manifest", app.Name, "--namespace", app.Name)
		Expect(err).NotTo(HaveOccurred())
		note("realChart: the release has %d objects", strings.Count(manifest, "\nkind: "))
		note("realChart, afterwards: %s", describeMemory(s.memoryAtRest(ctx)))
	})
})
