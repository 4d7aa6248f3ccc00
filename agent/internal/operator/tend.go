package operator

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pennant.dev/pennant/agent/internal/drift"
	"pennant.dev/pennant/agent/internal/health"
	"pennant.dev/pennant/agent/internal/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// tend looks after content that is complete: it repairs drift unless there is a hold, and judges health.
func (p *pass) tend(ctx context.Context, b *blueprint, operator standing, hold *installation.Hold) error {
	p.watcher.Track(p.key, p.operator.Spec.Digest, b.refs)
	var drifted string
	if hold == nil {
		var err error
		if drifted, err = p.repair(ctx, b); err != nil {
			return err
		}
	}
	runs := p.followJobs(ctx, b, p.watcher.Read(ctx, p.key)[:len(b.objects)])
	criteria := health.Criteria{
		Checks: p.operator.Spec.HealthChecks, Probes: b.probes, Unchecked: b.unchecked, Jobs: runs, Redact: p.redactor(ctx, b),
	}
	verdict := p.checker.Check(ctx, p.operator, criteria)
	for _, own := range []metav1.Condition{verdict.Healthy, verdict.Progressing} {
		p.SetAll(worse(own, meta.FindStatusCondition(operator.conditions, own.Type)))
	}
	p.Recheck(verdict.RecheckIn)

	switch release := meta.FindStatusCondition(operator.conditions, agentv1.ConditionInstalled); {
	case hold != nil:
		p.Hold(hold)
		p.Recheck(hold.RecheckIn)
	case p.operator.Spec.Release != nil && (release == nil || release.Status != metav1.ConditionTrue):
		p.Hold(operator.awaited)
	case drifted != "":
		p.Set(agentv1.ConditionInstalled, metav1.ConditionTrue, agentv1.ReasonDrifted, drifted)
	case release != nil && release.Reason == agentv1.ReasonDrifted:
		p.Set(agentv1.ConditionInstalled, metav1.ConditionTrue, agentv1.ReasonDrifted, release.Message)
	default:
		p.Set(agentv1.ConditionInstalled, metav1.ConditionTrue, agentv1.ReasonInstalled,
			fmt.Sprintf("The operator runs in namespace %s, and its resources are applied", p.operator.Spec.OperatorNamespace))
	}

	if operator.versions != (agentv1.Versions{}) {
		p.operator.Status.Versions = operator.versions
	}
	// What cannot be read is in the verdict, and the last outputs stand meanwhile.
	if resources, err := p.sight(ctx, b); err == nil {
		p.operator.Status.Outputs = outputsOf(resources)
	}
	return nil
}

// repair puts the resources right, and describes the drift that remains.
func (p *pass) repair(ctx context.Context, b *blueprint) (string, error) {
	outcome, err := b.guard.Check(ctx, drift.Subject{
		Client: p.client, Live: p.watcher.Read(ctx, p.key)[:len(b.objects)], Optional: slices.Collect(maps.Keys(b.jobs)),
		Manifest: func(context.Context) ([]*unstructured.Unstructured, error) { return b.objects, nil },
		Redact:   p.redactor(ctx, b),
	}, p.keeper.Clock.Now())
	if len(outcome.Repaired) > 0 {
		p.watcher.Refresh(p.key)
		p.Repaired(outcome.Repaired)
	}
	p.Recheck(outcome.RecheckIn)
	return outcome.Message, err
}

// worse chooses between a verdict on the resources and the same on the operator's Chart, if there is one.
func worse(resources metav1.Condition, chart *metav1.Condition) metav1.Condition {
	gravity := map[string]int{
		agentv1.ReasonDegraded: 1, agentv1.ReasonNotCreated: 2, agentv1.ReasonPending: 2, agentv1.ReasonUnreadable: 2,
		agentv1.ReasonStarting: 3, agentv1.ReasonUpdating: 3, agentv1.ReasonUnhealthy: 4, agentv1.ReasonStuck: 4,
	}
	if chart != nil && gravity[chart.Reason] > gravity[resources.Reason] {
		return *chart
	}
	return resources
}
