package operator

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pennant.dev/pennant/agent/internal/controller/installation"
	"pennant.dev/pennant/agent/internal/drift"
	"pennant.dev/pennant/agent/internal/health"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// reconcileCompleted repairs drift, unless there is a blocker, and checks health.
func (r *reconciliation) reconcileCompleted(
	ctx context.Context, c *compiledSpec, operator operatorState, blocker *installation.Blocker,
) error {
	r.watcher.Track(r.key, r.operator.Spec.Digest, c.refs)
	var drifted string
	if blocker == nil {
		var err error
		drifted, err = r.repairDrift(ctx, c)
		if err != nil {
			return err
		}
	}
	runs := r.followJobs(ctx, c, r.watcher.Read(ctx, r.key)[:len(c.objects)])
	criteria := health.Criteria{
		Checks: r.operator.Spec.HealthChecks, Probes: c.probes, Unchecked: c.unchecked, Jobs: runs, Redact: r.redactor(ctx, c),
	}
	verdict := r.checker.Check(ctx, r.operator, criteria)
	for _, own := range []metav1.Condition{verdict.Healthy, verdict.Progressing} {
		r.SetAll(worseCondition(own, meta.FindStatusCondition(operator.conditions, own.Type)))
	}
	r.Recheck(verdict.RecheckIn)

	release := meta.FindStatusCondition(operator.conditions, agentv1.ConditionInstalled)
	switch {
	case blocker != nil:
		r.Block(blocker)
		r.Recheck(blocker.RecheckIn)
	case r.operator.Spec.Release != nil && (release == nil || release.Status != metav1.ConditionTrue):
		r.Block(operator.blocker)
	case drifted != "":
		r.Set(agentv1.ConditionInstalled, metav1.ConditionTrue, agentv1.ReasonDrifted, drifted)
	case release != nil && release.Reason == agentv1.ReasonDrifted:
		r.Set(agentv1.ConditionInstalled, metav1.ConditionTrue, agentv1.ReasonDrifted, release.Message)
	default:
		r.Set(agentv1.ConditionInstalled, metav1.ConditionTrue, agentv1.ReasonInstalled,
			fmt.Sprintf("The operator runs in namespace %s, and its resources are applied", r.operator.Spec.OperatorNamespace))
	}

	if operator.versions != (agentv1.Versions{}) {
		r.operator.Status.Versions = operator.versions
	}
	// The health conditions already report an unreadable resource. The last outputs stay until it can be read.
	if resources, err := r.observe(ctx, c); err == nil {
		r.operator.Status.Outputs = outputsOf(resources)
	}
	return nil
}

// repairDrift restores the resources, and describes the drift that remains.
func (r *reconciliation) repairDrift(ctx context.Context, c *compiledSpec) (string, error) {
	outcome, err := c.guard.Check(ctx, drift.Target{
		Client: r.client, Live: r.watcher.Read(ctx, r.key)[:len(c.objects)], Optional: slices.Collect(maps.Keys(c.jobs)),
		Manifest: func(context.Context) ([]*unstructured.Unstructured, error) { return c.objects, nil },
		Redact:   r.redactor(ctx, c),
	}, r.installations.Clock.Now())
	if len(outcome.Repaired) > 0 {
		r.watcher.Refresh(r.key)
		r.RecordRepairs(outcome.Repaired)
	}
	r.Recheck(outcome.RecheckIn)
	return outcome.Message, err
}

// worseCondition returns the more severe of a condition of the resources and the same condition of the Chart, which may be nil.
func worseCondition(resources metav1.Condition, chart *metav1.Condition) metav1.Condition {
	severity := map[string]int{
		agentv1.ReasonDegraded: 1, agentv1.ReasonNotCreated: 2, agentv1.ReasonPending: 2, agentv1.ReasonUnreadable: 2,
		agentv1.ReasonStarting: 3, agentv1.ReasonUpdating: 3, agentv1.ReasonUnhealthy: 4, agentv1.ReasonStuck: 4,
	}
	if chart != nil && severity[chart.Reason] > severity[resources.Reason] {
		return *chart
	}
	return resources
}
