package view

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/hub/internal/state/hubhold"
	"pennant.dev/pennant/messaging"
)

// Cluster is a cluster across its Apps.
type Cluster struct {
	Name            string            `json:"name"`
	Labels          map[string]string `json:"labels,omitempty"`
	State           State             `json:"state"`
	Silence         *Silence          `json:"silence,omitempty"`
	Reason          string            `json:"reason,omitempty"`
	Message         string            `json:"message,omitempty"`
	Decommissioning bool              `json:"decommissioning,omitempty"`
	// Apps counts those in every namespace, and ReadyApps those known to be ready.
	Apps              int    `json:"apps"`
	ReadyApps         int    `json:"readyApps"`
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	AgentVersion      string `json:"agentVersion,omitempty"`
}

func newCluster(cluster *fleetv1.Cluster) Cluster {
	status := &cluster.Status
	c := Cluster{Name: cluster.Name, Labels: cluster.Labels, Silence: silenceOf(cluster), AgentVersion: status.AgentVersion}
	c.Decommissioning = cluster.Spec.Decommission != nil
	if status.Facts != nil {
		c.KubernetesVersion = status.Facts.KubernetesVersion
	}
	var waiting []string
	for _, entry := range status.Apps {
		if rollout.OnlyWaits(&entry) {
			waiting = append(waiting, entry.String())
		}
		if entry.State != fleetv1.StateUnclaimed {
			c.Apps++
		}
		if entry.State == fleetv1.StateReady && c.Silence == nil {
			c.ReadyApps++
		}
	}
	switch ready := meta.FindStatusCondition(status.Conditions, fleetv1.ConditionReady); {
	case c.Silence != nil:
		c.State = stateUnknown
	case ready == nil:
		c.State = statePending
	case ready.Status == metav1.ConditionTrue:
		c.State, c.Message = stateReady, prefixed("awaits a change of ", Summarize(waiting))
	default:
		c.State, c.Reason, c.Message = stateNotReady, ready.Reason, withoutCommand(ready.Message)
	}
	return c
}

// Describe says what is wrong with the cluster, if anything.
func (c Cluster) Describe(now time.Time) string {
	detail := cmp.Or(c.Message, c.Reason)
	if c.Silence != nil {
		detail = c.Silence.describe(now)
	}
	if c.Decommissioning {
		return clauses("being decommissioned", detail)
	}
	return detail
}

// Status summarizes the fleet. Each list has the worst first.
type Status struct {
	Clusters      []Cluster      `json:"clusters"`
	Apps          []App          `json:"apps"`
	Installations []Installation `json:"installations"`
	// HubVersion is set by whoever can see it.
	HubVersion string `json:"hubVersion,omitempty"`
	// HubHeld is true of a restored hub that waits for `pennant restore --confirm`.
	HubHeld bool `json:"hubHeld,omitempty"`

	// namespace is that of the Apps, or "" for all.
	namespace string
	elsewhere int
}

// WithoutClusters marks a status as that of a user who may not see the clusters, which is not the same as there being none.
func (s *Status) WithoutClusters() *Status {
	s.Clusters, s.Installations = nil, nil
	return s
}

// Worst returns the App that most needs explaining, or else the cluster, or else neither.
func (s *Status) Worst() (app *agentv1.AppReference, cluster string) {
	if len(s.Apps) > 0 && s.Apps[0].State != stateUnknown && s.Apps[0].State.compare(stateHeld) <= 0 {
		return &s.Apps[0].AppReference, ""
	}
	if i := slices.IndexFunc(s.Apps, func(a App) bool { return a.waits() || a.SourceFailure != "" }); i >= 0 {
		return &s.Apps[i].AppReference, ""
	}
	if len(s.Clusters) > 0 && s.Clusters[0].State != stateReady {
		return nil, s.Clusters[0].Name
	}
	return nil, ""
}

// Write prints the clusters, the Apps, and each App on a cluster where it is not simply Ready.
func (s *Status) Write(w io.Writer, now time.Time, wide bool) {
	p := statusPrinter{Status: s, w: w, now: now, wide: wide}
	if s.HubHeld {
		fmt.Fprintf(w, "%s.\n\n", hubhold.Explanation)
	}
	p.clusters()
	fmt.Fprintln(w)
	p.apps()
	p.installations()
}

type statusPrinter struct {
	*Status
	w    io.Writer
	now  time.Time
	wide bool
}

func (p statusPrinter) clusters() {
	switch {
	case p.Clusters == nil:
		print.Linef(p.w, "You may not list clusters, which takes the role pennant-cluster-viewer.")
		return
	case len(p.Clusters) == 0:
		print.Linef(p.w, "No clusters.")
		return
	}
	var problems []string
	rows := [][]string{{"CLUSTER", "STATE", "APPS READY", "KUBERNETES", "AGENT", "LABELS", "DETAIL"}}
	for _, c := range p.Clusters {
		problems = append(problems, c.problem())
		ready := strconv.Itoa(c.ReadyApps)
		if c.Silence != nil {
			ready = "?"
		}
		rows = append(rows, []string{
			c.Name, string(c.State), fmt.Sprintf("%s/%d", ready, c.Apps), c.KubernetesVersion, c.AgentVersion,
			labels.Set(c.Labels).String(), c.Describe(p.now),
		})
	}
	skew, firstHidden := p.Skew(), 4
	if skew != "" {
		firstHidden++
	}
	if !p.wide {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], firstHidden, 6)
		}
	}
	p.table(rows, 1, problems)
	if skew != "" {
		print.Linef(p.w, "%s. 'pennant upgrade' brings agents up to date.", skew)
	}
}

func (p statusPrinter) apps() {
	rows := [][]string{{"APP", "STATE", "REVISION", "CLUSTERS", "DETAIL"}}
	for _, a := range p.Apps {
		rows = append(rows, []string{p.name(a.AppReference), string(a.State), number(a.Revision), a.Tally(), a.Describe()})
	}
	if len(p.Apps) > 0 {
		p.table(rows, 1, nil)
	} else {
		print.Linef(p.w, "No Apps%s.", prefixed(" in namespace ", p.namespace))
	}
	if p.elsewhere > 0 {
		print.Linef(p.w, "The clusters also run %s of other namespaces; -A shows all.", Count(p.elsewhere, "App"))
	}
}

func (p statusPrinter) installations() {
	rows := [][]string{{"APP", "ON CLUSTER", "STATE", "DETAIL"}}
	var problems []string
	for _, i := range p.Installations {
		if i.plainReady() && !p.wide {
			continue
		}
		detail := cmp.Or(withoutAdvice(i.cause()), i.describeInstalled())
		if p.wide || i.Silence != nil || i.Reason == fleetv1.ReasonHeldForWindow {
			detail = i.Describe(p.now)
		}
		rows, problems = append(rows, []string{p.name(i.App), i.Cluster, string(i.State), detail}), append(problems, i.problem())
	}
	if len(rows) > 1 {
		fmt.Fprintln(p.w)
		p.table(rows, 2, problems)
	}
}

// table prints a header and rows, whole or as a summary.
func (p statusPrinter) table(rows [][]string, stateColumn int, problems []string) {
	if p.wide {
		print.Table(p.w, rows)
	} else {
		summaryTable{header: rows[0], rows: rows[1:], stateColumn: stateColumn, problems: problems}.write(p.w)
	}
}

func (p statusPrinter) name(app agentv1.AppReference) string {
	if p.namespace == "" {
		return app.String()
	}
	return app.Name
}

func number(n int64) string {
	if n == 0 {
		return "-"
	}
	return strconv.FormatInt(n, 10)
}

// versionsShown keeps the line short in a fleet that has been neglected.
const versionsShown = 4

// Skew says which versions run, if the agents differ from each other or from the hub. Otherwise it is "".
func (s *Status) Skew() string {
	clusters := map[string]int{}
	for _, c := range s.Clusters {
		if c.AgentVersion != "" {
			clusters[c.AgentVersion]++
		}
	}
	if len(clusters) == 0 || len(clusters) == 1 && (s.HubVersion == "" || clusters[s.HubVersion] > 0) {
		return ""
	}
	var parts []string
	for _, version := range slices.Sorted(maps.Keys(clusters)) {
		parts = append(parts, version+" on "+Count(clusters[version], "cluster"))
	}
	return join("; ", "Version skew: agents run "+messaging.SummarizeAfter(parts, versionsShown), prefixed("the hub runs ", s.HubVersion))
}
