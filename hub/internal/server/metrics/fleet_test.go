package metrics

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

func TestMetrics(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Metrics")
}

var now = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

func clusterWith(trueConditions ...string) fleetv1.Cluster {
	var cluster fleetv1.Cluster
	for _, kind := range trueConditions {
		cluster.Status.Conditions = append(cluster.Status.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue})
	}
	return cluster
}

func silentFor(age time.Duration) fleetv1.Cluster {
	return fleetv1.Cluster{Status: fleetv1.ClusterStatus{LastSeen: new(metav1.NewTime(now.Add(-age)))}}
}

// seriesOf returns each value by its metric's name and its one label.
func seriesOf(clusters ...fleetv1.Cluster) map[string]float64 {
	GinkgoHelper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { describeClusters(out, clusters, now) }))
	families, err := registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	series := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			series[family.GetName()+" "+metric.GetLabel()[0].GetValue()] = metric.GetGauge().GetValue()
		}
	}
	return series
}

var _ = Describe("The metrics of clusters", func() {
	It("count each cluster in one state, and a silent one by how long it has been", func() {
		revoked := silentFor(48 * time.Hour)
		revoked.Status.Conditions = []metav1.Condition{{Type: "Connected", Status: metav1.ConditionFalse, Reason: fleetv1.ReasonRevoked}}
		Expect(seriesOf(revoked,
			clusterWith("Connected", "APIAvailable", "Ready"), clusterWith("Connected", "APIAvailable"),
			clusterWith("Connected"), clusterWith(),
			silentFor(time.Minute), silentFor(10*time.Minute), silentFor(2*time.Hour), silentFor(48*time.Hour),
		)).To(Equal(map[string]float64{
			"pennant_clusters ready": 1, "pennant_clusters not_ready": 1, "pennant_clusters api_unavailable": 1,
			"pennant_clusters not_joined": 1, "pennant_clusters silent": 4,
			"pennant_clusters revoked": 1, "pennant_clusters awaiting_acceptance": 0, "pennant_clusters identity_conflict": 0,
			"pennant_silent_clusters 5m": 3, "pennant_silent_clusters 1h": 2, "pennant_silent_clusters 24h": 1,
		}))
	})

	It("are zeros, and not gaps, for an empty fleet", func() {
		Expect(seriesOf()).To(And(HaveLen(11), HaveEach(BeZero())))
	})

	It("stay few for 10,000 clusters, whatever their agents call themselves", func() {
		clusters := make([]fleetv1.Cluster, 10_000)
		for i := range clusters {
			clusters[i].Status.AgentVersion = fmt.Sprint("build-", max(i, 99))
		}
		Expect(seriesOf(clusters...)).To(And(
			HaveLen(11+11), HaveKeyWithValue("pennant_agents build-99", 100.0), HaveKeyWithValue("pennant_agents other", 9891.0)))
	})
})

var _ = DescribeTable("pennant_app_source_failing", func(latest *fleetv1.Latest, want float64) {
	app := &fleetv1.App{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Status: fleetv1.AppStatus{Latest: latest}}
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { describeApp(out, app) }))
	Expect(registry.Gather()).To(ContainElement(And(
		HaveField("GetName()", "pennant_app_source_failing"), HaveField("Metric", ConsistOf(HaveField("Gauge.GetValue()", want))))))
},
	Entry("is 0 before the first fetch", nil, 0.0),
	Entry("is 0 while the source answers", &fleetv1.Latest{Generation: 2, Revision: 1}, 0.0),
	Entry("is 1 while a revision stands and checks fail",
		&fleetv1.Latest{Generation: 2, Revision: 1, Reason: fleetv1.ReasonFetchFailed}, 1.0),
	Entry("is 0 once the App has been edited", &fleetv1.Latest{Generation: 1, Reason: fleetv1.ReasonFetchFailed}, 0.0),
)
