package metrics

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// versionsShown bounds a label whose values come from agents.
const versionsShown = 10

// rejectedStates maps the reasons for which the hub rejects an agent to states. Such a cluster does not count as silent.
var rejectedStates = map[string]string{
	fleetv1.ReasonAwaitingAcceptance: "awaiting_acceptance",
	fleetv1.ReasonRevoked:            "revoked",
	fleetv1.ReasonIdentityConflict:   "identity_conflict",
}

var silenceThresholds = map[string]time.Duration{"5m": 5 * time.Minute, "1h": time.Hour, "24h": 24 * time.Hour}

var (
	clustersByState = prometheus.NewDesc("pennant_clusters", "Clusters by state.", []string{"state"}, nil)
	silentClusters  = prometheus.NewDesc("pennant_silent_clusters", "Clusters that have been silent for longer than a time.",
		[]string{"longer_than"}, nil)
	agentsByVersion = prometheus.NewDesc("pennant_agents", "Agents by version: the ten commonest, and other.", []string{"version"}, nil)

	appReady    = appDesc("pennant_app_ready", "1 if the App is Ready.")
	appStalled  = appDesc("pennant_app_stalled", "1 if the App goes no further as it stands.")
	appSource   = appDesc("pennant_app_source_failing", "1 if the hub cannot get the App's source, or check it for newer content.")
	appClusters = appDesc("pennant_app_clusters", "The clusters that the App selects, by its state on them.", "state")
	appRevision = appDesc("pennant_app_revision", "The revision that clusters move to.")
	appPhase    = appDesc("pennant_app_rollout_phase", "Always 1, with the phase of the App's rollout.", "phase")
)

// appDesc avoids the label "namespace", which Prometheus gives to the pod that it scrapes.
func appDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"app_namespace", "app_name"}, labels...), nil)
}

// fleet reads the stored statuses at each scrape, so nothing is kept up to date
// in between, and the series of a deleted App go with it.
type fleet struct{ Options }

// Describe implements prometheus.Collector.
func (fleet) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		clustersByState, silentClusters, agentsByVersion, appReady, appStalled, appSource, appClusters, appRevision, appPhase,
	} {
		descs <- desc
	}
}

// Collect implements prometheus.Collector.
func (f fleet) Collect(out chan<- prometheus.Metric) {
	if !f.leading() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var clusters fleetv1.ClusterList
	var apps fleetv1.AppList
	err := errors.Join(f.Cache.List(ctx, &clusters, client.UnsafeDisableDeepCopy), f.Cache.List(ctx, &apps, client.UnsafeDisableDeepCopy))
	if err != nil {
		out <- prometheus.NewInvalidMetric(clustersByState, err)
		return
	}
	describeClusters(out, clusters.Items, f.Clock.Now())
	for i := range apps.Items {
		describeApp(out, &apps.Items[i])
	}
}

func describeClusters(out chan<- prometheus.Metric, clusters []fleetv1.Cluster, now time.Time) {
	counted := countClusters(clusters, now)
	for desc, counts := range map[*prometheus.Desc]map[string]int{
		clustersByState: counted.states, silentClusters: counted.silent, agentsByVersion: commonest(counted.versions),
	} {
		for label, count := range counts {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(count), label)
		}
	}
}

type clusterCounts struct{ states, silent, versions map[string]int }

// countClusters gives every state a count, so that an alert or a graph sees a zero and not a gap.
func countClusters(clusters []fleetv1.Cluster, now time.Time) clusterCounts {
	counts := clusterCounts{
		states: map[string]int{"ready": 0, "not_ready": 0, "api_unavailable": 0, "silent": 0, "not_joined": 0},
		silent: map[string]int{}, versions: map[string]int{},
	}
	for _, state := range rejectedStates {
		counts.states[state] = 0
	}
	for label := range silenceThresholds {
		counts.silent[label] = 0
	}
	for i := range clusters {
		status := &clusters[i].Status
		state := stateOf(status)
		counts.states[state]++
		if status.AgentVersion != "" {
			counts.versions[status.AgentVersion]++
		}
		if state != "silent" {
			continue
		}
		for label, threshold := range silenceThresholds {
			if now.Sub(status.LastSeen.Time) > threshold {
				counts.silent[label]++
			}
		}
	}
	return counts
}

func stateOf(status *fleetv1.ClusterStatus) string {
	connected := meta.FindStatusCondition(status.Conditions, fleetv1.ConditionConnected)
	switch {
	case connected != nil && rejectedStates[connected.Reason] != "":
		return rejectedStates[connected.Reason]
	case status.LastSeen != nil:
		return "silent"
	case !meta.IsStatusConditionTrue(status.Conditions, fleetv1.ConditionConnected):
		return "not_joined"
	case !status.Reachable():
		return "api_unavailable"
	case meta.IsStatusConditionTrue(status.Conditions, fleetv1.ConditionReady):
		return "ready"
	default:
		return "not_ready"
	}
}

func commonest(versions map[string]int) map[string]int {
	ranked := slices.SortedFunc(maps.Keys(versions), func(a, b string) int { return cmp.Or(versions[b]-versions[a], cmp.Compare(a, b)) })
	shown := map[string]int{}
	for rank, version := range ranked {
		label := version
		if rank >= versionsShown {
			label = "other"
		}
		shown[label] += versions[version]
	}
	return shown
}

func describeApp(out chan<- prometheus.Metric, app *fleetv1.App) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{app.Namespace, app.Name}, labels...)...)
	}
	status := &app.Status
	gauge(appReady, boolToFloat(meta.IsStatusConditionTrue(status.Conditions, fleetv1.ConditionReady)))
	gauge(appStalled, boolToFloat(meta.IsStatusConditionTrue(status.Conditions, fleetv1.ConditionStalled)))
	gauge(appSource, boolToFloat(app.SourceFailing()))
	if summary := status.Summary; summary != nil {
		for state, count := range map[string]int32{
			"ready": summary.Ready, "progressing": summary.Progressing, "failed": summary.Failed,
			"held": summary.Held, "unknown": summary.Unknown,
		} {
			gauge(appClusters, float64(count), state)
		}
	}
	if rollout := status.Rollout; rollout != nil {
		gauge(appRevision, float64(rollout.Target))
		gauge(appPhase, 1, string(cmp.Or(rollout.Phase, fleetv1.PhaseProgressing)))
	}
}
