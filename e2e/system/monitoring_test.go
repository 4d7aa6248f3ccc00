package system

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/user"
)

var (
	sample     = regexp.MustCompile(`(?m)^(\w+)(\{.*\})? \S+$`)
	labelName  = regexp.MustCompile(`(\w+)[!=]~?=?"`)
	grouping   = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)`)
	notMetrics = regexp.MustCompile(`\b(?:by|on|group_left) \([^)]*\)|\{[^}]*\}|\[[^]]*\]|\w+\(`)
	metricName = regexp.MustCompile(`\b[a-z]+(?:_[a-z]+)+\b`)
)

func captured(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// servedBy returns the names of a program's metrics, each with those of its labels.
func servedBy(ctx context.Context, program string) map[string]sets.Set[string] {
	GinkgoHelper()
	text, err := u.Metrics(ctx, program)
	Expect(err).NotTo(HaveOccurred())
	served := map[string]sets.Set[string]{}
	for _, match := range sample.FindAllStringSubmatch(text, -1) {
		served[match[1]] = served[match[1]].Union(sets.New(captured(labelName, match[2])...))
	}
	return served
}

// queriesIn returns the PromQL in a chart's rule file or dashboard.
func queriesIn(path string) (queries []string) {
	GinkgoHelper()
	type holder struct {
		Expr                           string
		Groups, Rules, Panels, Targets []holder
	}
	text, err := os.ReadFile(filepath.Join(root, "charts", path))
	Expect(err).NotTo(HaveOccurred())
	var file holder
	Expect(yaml.Unmarshal(text, &file)).To(Succeed())
	for _, group := range slices.Concat(file.Groups, file.Panels) {
		for _, query := range slices.Concat(group.Rules, group.Targets) {
			queries = append(queries, query.Expr)
		}
	}
	Expect(queries).NotTo(BeEmpty())
	return queries
}

var _ = Describe("A fleet that is being monitored", Ordered, func() {
	const watched = `{app_name="watched",app_namespace="default"`
	BeforeAll(func(ctx context.Context) {
		u.Apply(ctx, "watched", onEdge1+user.Setting("watched", "fine"), "--wait")
		DeferCleanup(u.Remove, "watched")
	})

	It("counts its clusters and each App's on the hub, and names no cluster there", func(ctx context.Context) {
		Eventually(ctx, u.Metrics).WithArguments(fleet.Hub).Should(And(
			ContainSubstring("\npennant_hub_leader 1\n"),
			ContainSubstring("\npennant_clusters{state=\"ready\"} 2\n"),
			ContainSubstring("\npennant_app_ready"+watched+"} 1\n"),
			ContainSubstring("\npennant_app_clusters"+watched+",state=\"ready\"} 1\n"),
			MatchRegexp(`pennant_hub_requests_total\{result="OK",verb="heartbeat"\} [1-9]`),
			MatchRegexp(`controller_runtime_reconcile_time_seconds_count\{controller="app"\} [1-9]`),
			Not(ContainSubstring("edge-")),
		))
	})

	It("tells of an App, of Helm and of drift on the agent", func(ctx context.Context) {
		Expect(u.Cluster("edge-1").Delete(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "watched", Name: "watched"}})).
			To(Succeed())
		Eventually(ctx, u.Metrics).WithArguments("edge-1").Should(And(
			ContainSubstring("\npennant_agent_connected 1\n"),
			ContainSubstring("\npennant_agent_app_ready"+watched+"} 1\n"),
			MatchRegexp(`pennant_agent_helm_duration_seconds_count\{action="deploy",result="OK"\} [1-9]`),
			MatchRegexp(`\npennant_agent_drift_repairs_total [1-9]`),
			MatchRegexp(`controller_runtime_reconcile_time_seconds_count\{controller="chart"\} [1-9]`),
		))
	})

	DescribeTable("serves every metric and label that is named in", func(ctx context.Context, program, file string) {
		served := servedBy(ctx, program)
		for _, query := range queriesIn(file) {
			names := metricName.FindAllString(notMetrics.ReplaceAllString(query, " "), -1)
			Expect(names).NotTo(BeEmpty(), query)
			labels := sets.New("job", "instance") // Prometheus adds these
			for _, name := range names {
				Expect(slices.Sorted(maps.Keys(served))).To(ContainElement(name), query)
				labels = labels.Union(served[name])
			}
			used := strings.Fields(strings.ReplaceAll(strings.Join(captured(grouping, query), " "), ",", " "))
			Expect(sets.List(labels)).
				To(ContainElements(slices.Compact(slices.Sorted(slices.Values(append(used, captured(labelName, query)...))))), query)
		}
	},
		Entry("the hub's alerts", fleet.Hub, "pennant-hub/files/alerts.yaml"),
		Entry("the hub's dashboard", fleet.Hub, "pennant-hub/files/dashboard.json"),
		Entry("the agent's alerts", "edge-1", "pennant-agent/files/alerts.yaml"),
	)

	It("serves the metrics that the manual lists, and no others of its own", func(ctx context.Context) {
		manual, err := os.ReadFile(filepath.Join(root, "docs", "monitoring.md"))
		Expect(err).NotTo(HaveOccurred())
		var served []string
		for _, program := range []string{fleet.Hub, "edge-1"} {
			text, err := u.Metrics(ctx, program)
			Expect(err).NotTo(HaveOccurred())
			served = append(served, captured(regexp.MustCompile(`# TYPE (pennant_\w+)`), text)...)
		}
		Expect(served).To(ConsistOf(captured(regexp.MustCompile("(?m)^\\| `(pennant_\\w+)`"), string(manual))))
	})

	It("logs nothing but lines of JSON, its events among them", func(ctx context.Context) {
		for _, program := range []string{fleet.Hub, "edge-1"} {
			type entry struct{ Time, Level, Msg, Reason, Name string }
			logs, err := u.Logs(ctx, program)
			Expect(err).NotTo(HaveOccurred())
			var entries []entry
			for line := range strings.Lines(logs[:strings.LastIndex(logs, "\n")+1]) {
				var e entry
				Expect(json.Unmarshal([]byte(line), &e)).To(Succeed(), line)
				Expect([]string{e.Time, e.Level}).NotTo(ContainElement(""), line)
				entries = append(entries, e)
			}
			Expect(entries).To(ContainElement(And(HaveField("Msg", "Event"),
				HaveField("Reason", "Ready"), HaveField("Name", ContainSubstring("watched")))))
		}
	})

	It("drops an App's series with the App", func(ctx context.Context) {
		u.Apply(ctx, "brief", onEdge1+user.Setting("brief", "here"), "--wait")
		for _, program := range []string{fleet.Hub, "edge-1"} {
			Expect(u.Metrics(ctx, program)).To(ContainSubstring(`"brief"`))
		}
		u.Remove(ctx, "brief")
		for _, program := range []string{fleet.Hub, "edge-1"} {
			Eventually(ctx, u.Metrics).WithArguments(program).ShouldNot(ContainSubstring(`"brief"`))
		}
	})
})
