package chart

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"pennant.dev/pennant/agent/internal/drift"
	"pennant.dev/pennant/agent/internal/health"
	"pennant.dev/pennant/agent/internal/helm"
	"pennant.dev/pennant/agent/internal/installation"
	"pennant.dev/pennant/agent/internal/redact"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// inventory is the little that is kept of a deployed revision.
type inventory struct {
	record         types.UID
	versions       agentv1.Versions
	refs, optional []watch.Ref
	jobs           map[watch.Ref]expiringJob
	policy         agentv1.Drift
	guard          *drift.Guard
	redacted       redact.Cache
}

// tend looks after a release that is up to date: it repairs drift and judges health.
func (p *pass) tend(ctx context.Context, s situation) (err error) {
	var hold *installation.Hold
	if !p.prepared {
		if hold, err = p.keeper.Prepare(ctx, p.chart, true); err != nil {
			return err
		}
	}
	drifted, err := p.guard(ctx, s.history.Latest())
	if err != nil {
		return err
	}
	p.judge(p.check(ctx, s.history.Latest()))
	switch {
	case hold != nil:
		p.Hold(hold)
		p.Recheck(hold.RecheckIn)
	case drifted != "":
		p.Set(agentv1.ConditionInstalled, metav1.ConditionTrue, agentv1.ReasonDrifted, drifted)
	default:
		deployed := fmt.Sprintf("Revision %d of Helm release %s is deployed", s.history.Latest().Revision, s.spec.ReleaseName)
		p.Set(agentv1.ConditionInstalled, metav1.ConditionTrue, agentv1.ReasonInstalled,
			strings.Join(append([]string{deployed}, s.history.Latest().Warnings()...), ". "))
	}
	return nil
}

// tendPredecessor looks after what runs for as long as the wanted content waits.
// Only its ill health is shown, since good health would vouch for that content.
func (p *pass) tendPredecessor(ctx context.Context, record helm.Record) error {
	if _, err := p.guard(ctx, record); err != nil {
		return err
	}
	verdict := p.check(ctx, record)
	if healthy := verdict.Healthy; healthy.Status == metav1.ConditionFalse {
		p.Set(agentv1.ConditionHealthy, healthy.Status, healthy.Reason, "In the previous revision, which still runs: "+healthy.Message)
	}
	p.Recheck(verdict.RecheckIn)
	return nil
}

// check judges the objects that guard tracks.
func (p *pass) check(ctx context.Context, record helm.Record) health.Verdict {
	deployed := &lazyContents{release: p.release, record: record}
	defer deployed.close()
	return p.checker.Check(ctx, p.chart, health.Criteria{
		Checks: p.chart.Spec.HealthChecks, Optional: p.memory.inventory.optional, Jobs: p.checkedJobs(), Redact: p.redactor(ctx, deployed.get),
	})
}

// guard watches the objects of a deployed revision and repairs them. It describes the drift that remains.
func (p *pass) guard(ctx context.Context, record helm.Record) (string, error) {
	deployed := &lazyContents{release: p.release, record: record}
	defer deployed.close()
	manifest := func(ctx context.Context) ([]*unstructured.Unstructured, error) {
		contents, err := deployed.get(ctx)
		if err != nil {
			return nil, err
		}
		return contents.Objects, nil
	}
	if p.memory.inventory == nil || p.memory.inventory.record != record.UID {
		contents, err := deployed.get(ctx)
		if err != nil {
			return "", err
		}
		p.memory.inventory = inventoryOf(record, contents)
	}
	held := p.memory.inventory
	policy := ptr.Deref(p.chart.Spec.Drift, agentv1.Drift{})
	if isSelf(p.keeper, &p.chart.Spec) {
		// Repairs would stop people from scaling the agent down, and could replace its pod without a trial.
		policy.Mode = agentv1.DriftOff
	}
	if cordon := p.keeper.Cordoned(p.chart, true); cordon != nil {
		policy.Mode = agentv1.DriftOff
		p.Recheck(cordon.RecheckIn)
	}
	if held.guard == nil || !reflect.DeepEqual(held.policy, policy) {
		held.policy, held.guard = policy, drift.NewGuard(policy)
	}
	p.chart.Status.Versions = held.versions
	p.watcher.Track(p.key, string(record.UID), held.refs)

	subject := drift.Subject{
		Client: p.release.Client, Live: p.watcher.Read(ctx, p.key), Manifest: manifest, Optional: held.optional,
		Redact: p.redactor(ctx, deployed.get),
	}
	p.followJobs(ctx, record, subject.Live)
	report, err := held.guard.Check(ctx, subject, p.keeper.Clock.Now())
	if len(report.Repaired) > 0 {
		p.watcher.Refresh(p.key)
		p.Repaired(report.Repaired)
	}
	p.Recheck(report.RecheckIn)
	return report.Message, err
}

func inventoryOf(record helm.Record, contents *helm.Contents) *inventory {
	held := &inventory{record: record.UID, versions: contents.Versions, jobs: map[watch.Ref]expiringJob{}}
	for _, object := range contents.Objects {
		held.refs = append(held.refs, watch.RefTo(object))
		if health.Expires(object) {
			held.jobs[watch.RefTo(object)] = expiringJobOf(object)
		}
		if health.Optional(object) {
			held.optional = append(held.optional, watch.RefTo(object))
		}
	}
	return held
}
