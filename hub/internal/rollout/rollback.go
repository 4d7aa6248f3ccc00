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
func (s *Situation) isRollback(want agentv1.Stamp) bool {
	held := s.Held
	switch {
	case !s.own():
		return false
	case held.Digest == want.Digest:
		return held.Rollback
	case held.Revision == want.Revision: // rendered again, as for a rotated Secret
		return held.Rollback && held.Installed != metav1.ConditionTrue
	case want.Pinned:
		return want.Revision < held.Revision
	case want.Revision != s.Intent.Stable:
		return false
	default:
		return slices.Contains(s.Intent.Rejected, held.Revision) || s.Intent.RolledBack && want.Revision < held.Revision
	}
}

// describeRollback says in a rolled-back status which clusters run the target again, and which do not.
func (c course) describeRollback(app *fleetv1.App, members []Member) {
	if c.Phase != fleetv1.PhaseRolledBack {
		c.Cause, c.NotRolledBack = "", 0
		return
	}
	// Once every cluster has been back, a workload that changes is only scaling or restarting.
	finished := c.NotRolledBack == 0 && c.Message != ""
	var behind, unknown []Member
	for _, member := range members {
		switch entry := member.Entry; {
		case !member.Selected() || entry.Digest == "":
		case !app.Is(entry.AppUID) || entry.Revision != c.Target ||
			entry.Installed != metav1.ConditionTrue || entry.Progressing == metav1.ConditionTrue && !finished:
			behind = append(behind, member)
		// It may have taken the rejected revision after its last report.
		case !member.Reachable && entry.Serial != c.Serial:
			unknown = append(unknown, member)
		}
	}
	c.NotRolledBack = int32(len(behind) + len(unknown))
	if c.Cause == "" {
		return
	}

	var states []string
	if len(behind) > 0 {
		states = append(states, fmt.Sprintf("%s not back on revision %d (%s)", clustersAre(behind), c.Target, Names(behind)))
	}
	if len(unknown) > 0 {
		states = append(states, fmt.Sprintf("%s out of reach, last seen on revision %d (%s)", clustersAre(unknown), c.Target, Names(unknown)))
	}
	if len(states) == 0 {
		states = []string{fmt.Sprintf("Clusters are back on revision %d", c.Target)}
	}
	c.Message = fmt.Sprintf("%s. %s; edit the App, or resume the rollout to try the spec again", c.Cause, strings.Join(states, ", and "))
}

func clustersAre(members []Member) string {
	if len(members) == 1 {
		return "1 cluster is"
	}
	return fmt.Sprintf("%d clusters are", len(members))
}
