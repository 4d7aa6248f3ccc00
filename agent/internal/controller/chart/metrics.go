package chart

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var helmTime = promauto.With(metrics.Registry).NewHistogramVec(prometheus.HistogramOpts{
	Name: "pennant_agent_helm_duration_seconds", Help: "The time that Helm takes to deploy or uninstall a release, with its hooks.",
	Buckets: prometheus.ExponentialBuckets(0.1, 3, 9),
}, []string{"action", "result"})

// timed runs one of Helm's actions, and measures it.
func timed(action string, run func() error) error {
	began, result := time.Now(), "OK"
	err := run()
	if err != nil {
		result = "Error"
	}
	helmTime.WithLabelValues(action, result).Observe(time.Since(began).Seconds())
	return err
}
