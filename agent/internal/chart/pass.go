package chart

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/health"
	"pennant.dev/pennant/agent/internal/helm"
	"pennant.dev/pennant/agent/internal/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

const (
	// conflictRecheck is how often a release that is someone else's is looked at.
	conflictRecheck = 10 * time.Second
	// poll is how often something that should end soon is looked at.
	poll = time.Second
	// brief is how long an install or upgrade may take without being announced.
	brief = time.Second
)

// pass is one reconcile of one Chart.
type pass struct {
	*reconciler
	*installation.Pass

	chart   *agentv1.Chart
	key     client.ObjectKey
	memory  *memory
	release *helm.Release
	// prepared is set once the namespace and the copied Secrets have been seen to.
	prepared bool
}

// run takes actions until one leaves the release as it found it. Every action
// that changes it leads to another state, or is paced by attempts.
func (p *pass) run(ctx context.Context) (err error) {
	spec := &p.chart.Spec
	if p.release, err = p.cluster.Release(spec.TargetNamespace, spec.ReleaseName); err != nil {
		return err
	}
	defer func() { p.Kept(ctx, p.release.TakeKept()) }()
	key := client.ObjectKey{Namespace: spec.TargetNamespace, Name: spec.ReleaseName}
	_, contended := p.acting.LoadOrStore(key, nil)
	if !contended {
		defer p.acting.Delete(key)
	}
	for changed := true; changed; {
		s, err := p.observe(ctx, contended)
		if err != nil {
			return err
		}
		if changed, err = p.act(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) observe(ctx context.Context, contended bool) (situation, error) {
	history, err := p.release.History(installation.Surveying(ctx, p.chart))
	spec := &p.chart.Spec
	s := situation{spec: spec, history: history, contended: contended, self: isSelf(p.keeper, spec), now: p.keeper.Clock.Now()}
	if err != nil || s.owned() || history.Owner() == (helm.Owner{}) {
		return s, err
	}
	var charts agentv1.ChartList
	if err := p.client.List(ctx, &charts, client.InNamespace(p.keeper.Namespace)); err != nil {
		return s, fmt.Errorf("listing Charts: %w", err)
	}
	s.ownerPresent = slices.ContainsFunc(charts.Items, func(other agentv1.Chart) bool {
		sameRelease := other.Spec.TargetNamespace == spec.TargetNamespace && other.Spec.ReleaseName == spec.ReleaseName
		return sameRelease && ownerOf(&other.Spec) == history.Owner()
	})
	return s, nil
}

// act takes the next action, and says whether that changed the release's history.
func (p *pass) act(ctx context.Context, s situation) (changed bool, err error) {
	switch next := s.next(); next {
	case tend:
		return false, p.tend(ctx, s)
	case deploy:
		return p.deploy(ctx, s)
	case unlock:
		return p.unlock(ctx, s)
	case try:
		return p.try(ctx, s)
	case revert:
		return p.revert(ctx, s)
	case decline:
		return false, p.decline(ctx, s)
	case refuse:
		p.notApplied(conflict(s))
		return false, nil
	case wait:
		p.wait(s)
		return false, nil
	default:
		return p.remove(ctx, s, next)
	}
}

func (p *pass) unlock(ctx context.Context, s situation) (changed bool, err error) {
	if hold := p.keeper.Cordoned(p.chart, false); hold != nil {
		p.notApplied(hold)
		return false, nil
	}
	return true, p.release.Unlock(ctx, s.history.Latest())
}

func (p *pass) wait(s situation) {
	// A second claimant holds the release only for the moment it takes to refuse it.
	if s.contended {
		p.Recheck(poll)
		return
	}
	p.notApplied(&installation.Hold{
		Status: metav1.ConditionUnknown, Reason: agentv1.ReasonPending, RecheckIn: poll,
		Message: fmt.Sprintf("Another Helm client is creating revision %d of the release; the agent waits up to %s for it to finish",
			s.history.Latest().Revision, s.spec.Timeout.Or(helm.DefaultTimeout)),
	})
}

func conflict(s situation) *installation.Hold {
	const advice = "set adopt: Release to take it over, or use another releaseName"
	owner := s.history.Owner()
	problem := "exists and no App owns it; " + advice
	if s.ownerPresent {
		problem = fmt.Sprintf("belongs to App %s; use another releaseName or targetNamespace", owner)
	} else if owner != (helm.Owner{}) {
		problem = fmt.Sprintf("was left by App %s; %s", owner, advice)
	}
	return &installation.Hold{
		Status: metav1.ConditionFalse, Reason: agentv1.ReasonConflict, RecheckIn: conflictRecheck,
		Message: fmt.Sprintf("Helm release %s/%s %s", s.spec.TargetNamespace, s.spec.ReleaseName, problem),
	}
}

// announce says that an action is starting, since its hooks can take minutes. A retry leaves the last failure on show.
func (p *pass) announce(ctx context.Context, reason, message string) error {
	if p.memory.attempts.failed() {
		return nil
	}
	p.notApplied(&installation.Hold{Status: metav1.ConditionUnknown, Reason: reason, Message: message})
	return p.Save(ctx)
}

// announceIfSlow announces an action that outlasts brief, and so spares most a write and a report.
// The pass must leave its status alone until it has called end.
func (p *pass) announceIfSlow(ctx context.Context, reason, message string) (end func()) {
	announced := make(chan struct{})
	timer := time.AfterFunc(brief, func() {
		defer close(announced)
		_ = p.announce(ctx, reason, message) // Reconcile saves again when it ends
	})
	return func() {
		if !timer.Stop() {
			<-announced
		}
	}
}

// attempt counts an action that has ended. A failure that Helm explained is news for the status, not an error.
func (p *pass) attempt(err error) error {
	failure, explained := errors.AsType[*helm.Error](err)
	if err != nil && !explained {
		return err
	}
	p.memory.attempts = p.memory.attempts.after(failure, p.keeper.Clock.Now())
	p.checker.Forget(p.key) // its results describe the objects before this action
	return nil
}

// notApplied says why the wanted content is not in place, and so has no health to speak of.
func (p *pass) notApplied(hold *installation.Hold) {
	p.Hold(hold)
	p.Recheck(hold.RecheckIn)
	verdict := health.NotCreated()
	verdict.Healthy.Message = "Health is judged only while this content is installed"
	verdict.Progressing.Message = verdict.Healthy.Message
	p.judge(verdict)
}

func (p *pass) judge(verdict health.Verdict) {
	p.SetAll(verdict.Healthy, verdict.Progressing)
	p.Recheck(verdict.RecheckIn)
}
