package chart

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pennant.dev/pennant/agent/internal/helm"
	"pennant.dev/pennant/agent/internal/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

const (
	// shownObjects is how many objects a message names.
	shownObjects = 5
	// longestSweep is the longest wait between looks at objects that are slow to go.
	longestSweep = 30 * time.Second
)

// remove takes one of the actions of a removal, unless something holds it back.
func (p *pass) remove(ctx context.Context, s situation, next action) (changed bool, err error) {
	if next == retire {
		return false, p.Retire(ctx)
	}
	hold, err := p.keeper.PrepareRemoval(ctx, p.chart)
	if err != nil {
		return false, err
	}
	if hold == nil && p.memory.attempts.failed() {
		hold = p.memory.attempts.hold(s.now)
		if hold != nil && hold.Status == metav1.ConditionUnknown {
			hold.Reason = agentv1.ReasonUninstalling
		}
	}
	if hold != nil {
		p.notApplied(hold)
		return false, nil
	}

	p.checker.Forget(p.key)
	p.memory.inventory = nil
	switch next {
	case abandon:
		ours := slices.DeleteFunc(s.history, func(record helm.Record) bool { return record.Owner != ownerOf(s.spec) })
		return true, p.release.Forget(ctx, ours)
	case sweep:
		return p.sweep(ctx, s)
	default:
		// Data is left to a new pass, in case the removal is cancelled while hooks run.
		p.Recheck(time.Nanosecond)
		return false, p.uninstall(ctx, s)
	}
}

func (p *pass) uninstall(ctx context.Context, s situation) error {
	const message = "Helm is running the release's delete hooks and deleting its objects"
	if err := p.announce(ctx, agentv1.ReasonUninstalling, message); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Uninstalling", "state", s.state())
	err := timed("uninstall", func() error { return p.release.Uninstall(ctx, s.history, s.spec.Timeout, p.stillDeletesData) })
	return p.attempt(err)
}

// stillDeletesData says whether the removal has deleteData, both as the pass found it and now.
func (p *pass) stillDeletesData(ctx context.Context) (bool, error) {
	if !p.chart.Spec.Remove.DeleteData {
		return false, nil
	}
	var live agentv1.Chart
	if err := p.keeper.Own.Get(ctx, p.key, &live); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return live.UID == p.chart.UID && live.Spec.Remove != nil && live.Spec.Remove.DeleteData, nil
}

func (p *pass) sweep(ctx context.Context, s situation) (changed bool, err error) {
	left, err := p.release.Sweep(ctx, s.history, s.spec.Remove.DeleteData)
	if err != nil || len(left) == 0 {
		return true, p.attempt(err)
	}
	if hidden := len(left) - shownObjects; hidden > 0 {
		left = append(left[:shownObjects], fmt.Sprintf("and %d more", hidden))
	}
	if p.memory.attempts.count == 0 {
		p.memory.attempts = attempts{}.after(nil, s.now)
	}
	waited := s.now.Sub(p.memory.attempts.last)
	p.notApplied(&installation.Hold{
		Status: metav1.ConditionUnknown, Reason: agentv1.ReasonUninstalling, RecheckIn: min(max(waited/4, poll), longestSweep),
		Message: fmt.Sprintf("Waiting for %s to be deleted; if an object stays, look at its finalizers", strings.Join(left, ", ")),
	})
	return false, nil
}
