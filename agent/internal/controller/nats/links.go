package nats

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/agent/internal/controller/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// links are a cluster's leaf links that are up. A server does not say which remote a link belongs to, so they are counted.
type links struct {
	// Dialled is how many links to remotes each ready server has, at least.
	Dialled int `json:"dialled,omitempty"`
	// Accepted says that some site is linked to the listener.
	Accepted bool `json:"accepted,omitempty"`
}

// links returns what the ready servers report. If none does, no link counts as up and known is false.
func (g group) links() (up links, known bool) {
	var counts []int
	for _, s := range g.where(func(s *server) bool { return s.ready && s.leaves != nil }) {
		dialled := 0
		for _, link := range s.leaves.Links {
			if link.Dialled {
				dialled++
			} else {
				up.Accepted = true
			}
		}
		counts = append(counts, dialled)
	}
	if len(counts) > 0 {
		up.Dialled = slices.Min(counts)
	}
	return up, len(counts) > 0
}

// linksToRestore returns the links that must be up after a change, for the change to count as ready.
// They are those that were up before it, so a link that was down anyway fails nothing.
func linksToRestore(servers group, last record, want settings, rollback bool) links {
	if rollback {
		return links{}
	}
	up, _ := servers.links()
	// A change that replaces one which broke a link must mend the link. That does not hold for the listener,
	// where the last site may have been shut out on purpose.
	dialled := max(up.Dialled, last.AwaitedLinks.Dialled)
	// Each remote that the change takes out may be one of those that were up.
	remotes := len(want.remoteHosts())
	dialled -= max(last.Remotes-remotes, 0)
	return links{Dialled: min(max(dialled, 0), remotes), Accepted: up.Accepted && want.listener != nil}
}

// missingFrom describes the awaited links that are not up. It is empty if there are none.
func (awaited links) missingFrom(up links, want settings) string {
	switch {
	case up.Dialled < awaited.Dialled:
		return fmt.Sprintf("a leaf link that was up before this change is down; check nats.leafNodes.remotes (%s) and their Secrets",
			installation.ListNames(want.remoteHosts()))
	case awaited.Accepted && !up.Accepted:
		return "no site has linked again since this change; check nats.leafNodes.listener and its Secrets"
	}
	return ""
}

// linkStatus returns the LeafLinks condition and the leafLinks output of a cluster that dials these hosts.
func (g group) linkStatus(hosts []string) (condition metav1.Condition, output string) {
	condition.Type = agentv1.ConditionLeafLinks
	up, known := g.links()
	output = fmt.Sprintf("%d/%d up", min(up.Dialled, len(hosts)), len(hosts))
	switch {
	case !known:
		condition.Status, condition.Reason, output = metav1.ConditionUnknown, agentv1.ReasonServersUnreachable, "unknown"
		condition.Message = "No ready server can be asked about its leaf links"
	case up.Dialled >= len(hosts):
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, agentv1.ReasonLeafLinksUp, "Every leaf link is up"
	case len(hosts) == 1:
		condition.Status, condition.Reason = metav1.ConditionFalse, agentv1.ReasonLeafLinkDown
		condition.Message = fmt.Sprintf("The leaf link to %s is down; the servers' logs say why", hosts[0])
	default:
		condition.Status, condition.Reason = metav1.ConditionFalse, agentv1.ReasonLeafLinkDown
		condition.Message = fmt.Sprintf("Of the leaf links to %s, %d of %d are up; the servers' logs say which, and why",
			installation.ListNames(hosts), up.Dialled, len(hosts))
	}
	return condition, output
}
