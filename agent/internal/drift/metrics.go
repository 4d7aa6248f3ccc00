package drift

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var repairsTotal = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
	Name: "pennant_agent_drift_repairs_total",
	Help: "Objects of a chart, manifests or an operator that were put back after something else changed them.",
})
