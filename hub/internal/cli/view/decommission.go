package view

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/rollout/removal"
)

// Decommission is what decommissioning a cluster will do to each App on it.
type Decommission struct {
	cluster         string
	silent, abandon bool
	// removed and kept are rows: the App, its fate, and the detail.
	removed, kept [][]string
	losesData     bool
}

// PlanDecommission lists the removals in the order of apps. With abandon there are none.
func PlanDecommission(cluster *fleetv1.Cluster, apps []fleetv1.App, deleteData, abandon bool) *Decommission {
	d := &Decommission{cluster: cluster.Name, silent: !cluster.Status.Reachable(), abandon: abandon}
	planned := map[agentv1.AppReference]bool{}
	for i := range apps {
		if entry := cluster.Status.App(apps[i].Reference()); entry != nil {
			d.add(entry, &apps[i].Spec.Content, *cmp.Or(apps[i].Spec.Removal, &fleetv1.Removal{}), deleteData)
			planned[entry.AppReference] = true
		}
	}
	for i, entry := range cluster.Status.Apps {
		if !planned[entry.AppReference] {
			d.add(&cluster.Status.Apps[i], nil, fleetv1.Removal{}, deleteData)
		}
	}
	return d
}

func (d *Decommission) add(entry *fleetv1.ClusterApp, content *fleetv1.Content, policy fleetv1.Removal, deleteData bool) {
	name := entry.String()
	if entry.Claim != nil && entry.Claim.Removal != nil {
		// The App has left already, on the terms that it had then.
		policy = fleetv1.Removal{DeleteData: entry.Claim.Removal.DeleteData}
	}
	switch {
	case entry.Claim == nil && entry.Digest == "":
	case d.abandon:
		d.kept = append(d.kept, []string{name, "left", cmp.Or(formatVersions(entry.Revision, entry.Versions), "not known to be installed")})
	case entry.Claim == nil:
		d.kept = append(d.kept, []string{name, "kept", "no App claims it; 'pennant delete --unclaimed' removes it"})
	case policy.Policy == fleetv1.RemovalKeep:
		d.kept = append(d.kept, []string{name, "kept", "its removal.policy is Keep"})
	default:
		deleteData = deleteData || policy.DeleteData
		d.removed = append(d.removed, []string{name, "uninstalled", removal.Describe(content, deleteData)})
		d.losesData = d.losesData || deleteData || removal.DeletesResources(content)
	}
}

// Write prints the plan.
func (d *Decommission) Write(w io.Writer) {
	if len(d.removed)+len(d.kept) == 0 {
		print.Linef(w, "%s has no Apps.", d.cluster)
		return
	}
	print.Table(w, slices.Concat([][]string{{"APP", "WILL BE", "DETAIL"}}, d.removed, d.kept))
	if d.silent && !d.abandon {
		print.Linef(w, "%s is out of reach, so the removal waits for its return. If it will not return, use --abandon.", d.cluster)
	}
}

// Effect describes the plan for a prompt.
func (d *Decommission) Effect() string {
	if len(d.removed) == 0 {
		return fmt.Sprintf("revoke %s, leaving %s on it", d.cluster, Count(len(d.kept), "App"))
	}
	data := ""
	if d.losesData {
		data = ", deleting data"
	}
	return fmt.Sprintf("uninstall %s from %s%s, and revoke it", Count(len(d.removed), "App"), d.cluster, data)
}

// Decommissioning says what a decommission still waits for, or "" once no App claims the cluster.
func Decommissioning(cluster *fleetv1.Cluster) string {
	if cluster.Status.ObservedGeneration < cluster.Generation {
		return "waiting for the hub"
	}
	var remaining, blockers []string
	for _, entry := range cluster.Status.Apps {
		if entry.Claim == nil {
			continue
		}
		remaining = append(remaining, entry.String())
		if blocker := removalBlocker(&entry); blocker != "" && entry.Reason != agentv1.ReasonDependantsRemain {
			blockers = append(blockers, entry.String()+": "+blocker)
		}
	}
	switch {
	case len(remaining) == 0:
		return ""
	case !cluster.Status.Reachable():
		return fmt.Sprintf("%s is out of reach, and still has %s", cluster.Name, Summarize(remaining))
	}
	return clauses(append([]string{"removing " + Summarize(remaining)}, blockers[:min(len(blockers), namesShown)]...)...)
}

// LeftOn names what a cluster was last known to run, or is "".
func LeftOn(cluster *fleetv1.Cluster) string {
	var left []string
	for _, entry := range cluster.Status.Apps {
		if entry.Digest != "" {
			left = append(left, entry.String())
		}
	}
	return join(", ", left...)
}

// removalBlocker is what an agent says of a removal that is under way, or "".
func removalBlocker(entry *fleetv1.ClusterApp) string {
	if entry.Claim.Removal == nil || entry.Reason == fleetv1.ReasonRemoving {
		return ""
	}
	return entry.Message
}

// UninstallEffect describes, for a prompt, the removal of an App from some clusters.
func UninstallEffect(app *fleetv1.App, clusters string) string {
	effect := fmt.Sprintf("uninstall %s from %s", app.Name, clusters)
	switch {
	case app.Spec.Removal != nil && app.Spec.Removal.DeleteData:
		return effect + ", and delete its data"
	case removal.DeletesResources(&app.Spec.Content):
		return effect + ", and delete its resources that have keep: false"
	}
	return effect
}
