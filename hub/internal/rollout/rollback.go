package rollout

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// isRollback says whether giving the cluster this content puts an earlier revision back, as opposed to upgrading it.
// An edit that restores an earlier spec is an upgrade, as it is with Helm.
func (in *Input) isRollback(want agentv1.Stamp) bool {
	reported := in.Reported
	switch {
	case !in.hasApp():
		return false
	case reported.Digest == want.Digest:
		return reported.Rollback
	case reported.Revision == want.Revision: // rendered again, as for a rotated Secret
		return reported.Rollback && reported.Installed != metav1.ConditionTrue
	case want.Pinned:
		return want.Revision < reported.Revision
	case want.Revision != in.Intent.Stable:
		return false
	default:
		return slices.Contains(in.Intent.Rejected, reported.Revision) || in.Intent.RolledBack && want.Revision < reported.Revision
	}
}

// describeRollback says in a rolled-back status which clusters run the target again, and which do not.
func (e editor) describeRollback(app *fleetv1.App, clusters []Observation) {
	if e.Phase != fleetv1.PhaseRolledBack {
		e.Cause, e.NotRolledBack = "", 0
		return
	}
	// Once every cluster has been back, a workload that changes is only scaling or restarting.
	finished := e.NotRolledBack == 0 && e.Message != ""
	var behind, unknown Group
	for i := range clusters {
		cluster := &clusters[i]
		switch entry := cluster.Entry; {
		case !cluster.Selected() || entry.Digest == "":
		case !app.Is(entry.AppUID) || entry.Revision != e.Target ||
			entry.Installed != metav1.ConditionTrue || entry.Progressing == metav1.ConditionTrue && !finished:
			behind = append(behind, cluster)
		// It may have taken the rejected revision after its last report.
		case !cluster.Reachable && entry.Serial != e.Serial:
			unknown = append(unknown, cluster)
		}
	}
	e.NotRolledBack = int32(len(behind) + len(unknown))
	if e.Cause == "" {
		return
	}

	var states []string
	if len(behind) > 0 {
		states = append(states, fmt.Sprintf("%s not back on revision %d (%s)", clustersAre(behind), e.Target, behind.Names()))
	}
	if len(unknown) > 0 {
		states = append(states, fmt.Sprintf("%s out of reach, last seen on revision %d (%s)",
			clustersAre(unknown), e.Target, unknown.Names()))
	}
	if len(states) == 0 {
		states = []string{fmt.Sprintf("Clusters are back on revision %d", e.Target)}
	}
	e.Message = fmt.Sprintf("%s. %s; edit the App, or resume the rollout to try the spec again", e.Cause, strings.Join(states, ", and "))
}

func clustersAre(clusters Group) string {
	if len(clusters) == 1 {
		return "1 cluster is"
	}
	return fmt.Sprintf("%d clusters are", len(clusters))
}
