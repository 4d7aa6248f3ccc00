package access

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// unreadyShown keeps a template's status small on a fleet of any size.
const unreadyShown = 20

// verifyTarget returns nil if a cluster is known to have a workload now.
func verifyTarget(target agentv1.AccessTarget, cluster *fleetv1.Cluster, report messaging.AccessReport) *denial {
	i := slices.IndexFunc(report.Targets, func(seen messaging.TargetReport) bool { return seen.AccessTarget == target })
	switch {
	case !cluster.Status.Reachable():
		return unreachable(cluster)
	case i < 0 && len(report.Targets) >= messaging.MaxTargets:
		return denyf(fleetv1.ReasonLimitExceeded,
			"Templates name over %d workloads on %s, which is the limit; delete some", messaging.MaxTargets, cluster.Name)
	case i < 0:
		return denyf(fleetv1.ReasonTargetUnverified,
			"The agent of %s has not looked for %s yet; if this lasts, upgrade it", cluster.Name, target)
	case report.Targets[i].Unreadable != "":
		return denyf(fleetv1.ReasonTargetUnverified, "The agent of %s cannot read %s: %s",
			cluster.Name, target, report.Targets[i].Unreadable)
	case !report.Targets[i].Found:
		return denyf(agentv1.ReasonTargetNotFound, "Cluster %s has no %s", cluster.Name, target)
	}
	return nil
}

func unreachable(cluster *fleetv1.Cluster) *denial {
	reason := fleetv1.ReasonSilent
	if meta.IsStatusConditionTrue(cluster.Status.Conditions, fleetv1.ConditionConnected) {
		reason = fleetv1.ReasonAPIUnavailable
	}
	return denyf(reason, "Cluster %s is out of reach; run 'pennant explain --cluster %[1]s'", cluster.Name)
}

// targetStates groups the clusters that a template selects by whether they have its target.
type targetStates struct {
	ready int
	// Each of these is sorted by cluster.
	missing, unverified, silent, ungranted []fleetv1.UnreadyTarget
}

func targetStatesOf(t *template, clusters []fleetv1.Cluster, reportOf func(cluster string) messaging.AccessReport) targetStates {
	var s targetStates
	for i := range clusters {
		cluster := &clusters[i]
		why := t.checkCluster(cluster)
		if why == nil {
			why = verifyTarget(t.Spec.Target, cluster, reportOf(cluster.Name))
		}
		if why == nil {
			s.ready++
			continue
		}
		entry := fleetv1.UnreadyTarget{Cluster: cluster.Name, Reason: why.reason, Message: why.message}
		switch why.reason {
		case fleetv1.ReasonClusterNotSelected:
		case fleetv1.ReasonNotGranted:
			s.ungranted = append(s.ungranted, entry)
		case agentv1.ReasonTargetNotFound:
			s.missing = append(s.missing, entry)
		case fleetv1.ReasonSilent, fleetv1.ReasonAPIUnavailable:
			s.silent = append(s.silent, entry)
		default:
			s.unverified = append(s.unverified, entry)
		}
	}
	for _, entries := range [][]fleetv1.UnreadyTarget{s.missing, s.unverified, s.silent, s.ungranted} {
		slices.SortFunc(entries, func(a, b fleetv1.UnreadyTarget) int { return strings.Compare(a.Cluster, b.Cluster) })
	}
	return s
}

// status returns what a template's status should be, given the one that it has.
func (s targetStates) status(t *template, stored fleetv1.AccessTemplateStatus, now time.Time) fleetv1.AccessTemplateStatus {
	status := fleetv1.AccessTemplateStatus{ObservedGeneration: t.Generation, Conditions: slices.Clone(stored.Conditions)}
	setReady(&status.Conditions, t.Generation, now, s.readiness(t))
	if t.invalid == nil {
		unready := slices.Concat(s.missing, s.unverified, s.silent)
		status.Unready = unready[:min(len(unready), unreadyShown)]
		status.Summary = &fleetv1.TargetSummary{
			Selected: int32(s.ready + len(unready)), Ready: int32(s.ready),
			Missing: int32(len(s.missing)), Unknown: int32(len(s.unverified) + len(s.silent)),
		}
	}
	return status
}

func (s targetStates) readiness(t *template) metav1.Condition {
	condition := func(status metav1.ConditionStatus, reason, format string, args ...any) metav1.Condition {
		return metav1.Condition{Status: status, Reason: reason, Message: messaging.Truncate(fmt.Sprintf(format, args...))}
	}
	target, invalid := t.Spec.Target, cmp.Or(t.invalid, t.checkClone())
	granted := s.ready + len(s.missing) + len(s.unverified) + len(s.silent)
	switch {
	case invalid != nil:
		return condition(metav1.ConditionFalse, invalid.reason, "%s", invalid.message)
	// As with an App, a selector picks only among the granted clusters, whereas a cluster that is named must be granted.
	case len(s.ungranted) > 0 && (len(t.Spec.Clusters.Names) > 0 || granted == 0):
		return condition(metav1.ConditionFalse, s.ungranted[0].Reason, "%s", s.ungranted[0].Message)
	case len(s.missing) > 0:
		return condition(metav1.ConditionFalse, agentv1.ReasonTargetNotFound,
			"There is no %s on %s, so nothing is granted there; correct spec.target or spec.clusters", target, names(s.missing))
	case len(s.unverified) > 0:
		return condition(metav1.ConditionUnknown, s.unverified[0].Reason, "%s", s.unverified[0].Message)
	case s.ready == 0 && len(s.silent) > 0:
		return condition(metav1.ConditionUnknown, fleetv1.ReasonAllClustersSilent, "Out of reach: %s", names(s.silent))
	case len(s.silent) > 0:
		return condition(metav1.ConditionTrue, fleetv1.ReasonSomeClustersSilent,
			"Every cluster within reach has %s; out of reach: %s", target, names(s.silent))
	case s.ready == 0:
		return condition(metav1.ConditionTrue, fleetv1.ReasonNoClustersSelected, "spec.clusters selects no cluster")
	}
	return condition(metav1.ConditionTrue, fleetv1.ReasonReady, "Every selected cluster has %s", target)
}

func names(entries []fleetv1.UnreadyTarget) string {
	clusters := make([]string, len(entries))
	for i, entry := range entries {
		clusters[i] = entry.Cluster
	}
	return messaging.Summarize(clusters)
}
