package view

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/content/expression"
	"pennant.dev/pennant/hub/internal/content/placement"
)

// sharedReasons are reasons whose advice is about Apps or clusters. For a request, the message says enough.
var sharedReasons = []string{
	fleetv1.ReasonNotGranted, fleetv1.ReasonInvalidSpec, fleetv1.ReasonLimitExceeded, fleetv1.ReasonSelectorFailed,
	fleetv1.ReasonAwaitingApproval, agentv1.ReasonAccessRevoked,
}

// ExplainRequest says why an AccessRequest cannot be used, and what to do, in a line or a few.
func ExplainRequest(request *fleetv1.AccessRequest) string {
	ready := meta.FindStatusCondition(request.Status.Conditions, fleetv1.ConditionReady)
	switch revoker := request.Annotations[fleetv1.AnnotationRevokedBy]; {
	case revoker != "" && !request.Status.Phase.Over():
		return fmt.Sprintf("request %s was revoked by %s", request.Name, revoker)
	case ready == nil:
		return fmt.Sprintf("the hub has not looked at request %s yet; if this lasts, check that it is running", request.Name)
	}
	state := string(request.Status.Phase)
	if ready.Reason != state {
		state += " (" + ready.Reason + ")"
	}
	lines := []string{fmt.Sprintf("request %s is %s: %s", request.Name, state, ready.Message)}
	if !slices.Contains(sharedReasons, ready.Reason) {
		subject := scope{app: agentv1.AppReference{Namespace: request.Namespace, Name: request.Name}, cluster: request.Spec.Cluster}
		finding := subject.finding("", "", ready.Reason, "")
		lines = append(lines, finding.Do)
		for _, command := range finding.Run {
			lines = append(lines, "  "+command)
		}
	}
	return join("\n", lines...)
}

// SuggestAccess adds the command that asks for a shell, wherever a template covers a workload that a finding names.
func (e *Explanation) SuggestAccess(templates []fleetv1.AccessTemplate, clusterNamed func(string) *fleetv1.Cluster) {
	for i := range e.Findings[:min(len(e.Findings), findingsShown)] {
		finding := &e.Findings[i]
		for _, template := range templates {
			n := slices.IndexFunc(finding.Why, func(line string) bool { return strings.Contains(line, template.Spec.Target.String()+" ") })
			if n < 0 || !covers(&template, clusterNamed(finding.cluster)) {
				continue
			}
			command := fmt.Sprintf("pennant access request %s -n %s --cluster %s", template.Name, template.Namespace, finding.cluster)
			if pod := podName.FindStringSubmatch(finding.Why[n]); pod != nil && template.Spec.Mode != agentv1.AccessClone {
				command += " --pod " + pod[1]
			}
			finding.Run = append(finding.Run, command+" --reason WHY")
		}
	}
}

func covers(template *fleetv1.AccessTemplate, cluster *fleetv1.Cluster) bool {
	// One that is not Ready for want of its target on other clusters may well work on this one.
	ready := meta.FindStatusCondition(template.Status.Conditions, fleetv1.ConditionReady)
	if cluster == nil || ready == nil || ready.Status == metav1.ConditionFalse && ready.Reason != agentv1.ReasonTargetNotFound {
		return false
	}
	selector, err := placement.Compile("", template.Spec.Clusters)
	if err != nil {
		return false
	}
	picked, _ := selector.Matches(expression.Of(cluster, cluster.Status.Facts)) // the template's own status reports an error
	return picked
}
