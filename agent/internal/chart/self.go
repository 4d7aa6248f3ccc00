package chart

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pennant.dev/pennant/agent/internal/helm"
	"pennant.dev/pennant/agent/internal/installation"
	"pennant.dev/pennant/agent/internal/self"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// The agent's own release has actions of its own. Each upgrade of it is on trial until
// the new pod has taken over. All is kept in its history, so either pod can carry on.
const (
	// try waits for the new pod, and accepts or rejects its revision.
	try action = "Try"
	// revert puts back what ran before a rejected revision.
	revert action = "Revert"
	// decline leaves the release as it is, and says why.
	decline action = "Decline"
)

// hubRecheck is how soon an upgrade that waits for the hub looks again.
const hubRecheck = 5 * time.Second

func isSelf(keeper *installation.Keeper, spec *agentv1.ChartSpec) bool {
	return spec.TargetNamespace == keeper.Namespace && spec.ReleaseName == keeper.Release
}

// nextForSelf returns the action that the agent's own release calls for, or "" if it is that of any other.
func (s situation) nextForSelf() action {
	latest, ours := s.history.Latest(), s.owned() && !s.contended
	switch {
	case ours && latest.Status == helm.Failed && latest.Rejected != "":
		return revert
	case ours && latest.Status == helm.Deployed && latest.Input != "" && !latest.Judged:
		return try
	case s.spec.Remove != nil && !s.contended:
		return retire
	case s.spec.Remove != nil:
		return wait
	case !s.history.Running() || latest.Status == helm.Uninstalling:
		return decline
	case s.state() == outdated && latest.Rejected == attemptOf(s.spec):
		return decline
	}
	return ""
}

func (p *pass) try(ctx context.Context, s situation) (changed bool, err error) {
	deployment, err := self.Read(ctx, p.client, p.keeper.Namespace)
	if err != nil {
		return false, err
	}
	latest, timeout := s.history.Latest(), s.spec.Timeout.Or(helm.DefaultTimeout)
	switch {
	case deployment.HandedOver():
		return true, p.release.Accept(ctx, latest)
	case s.spec.Remove != nil || latest.Input != inputOf(s.spec):
		// The next upgrade starts from the revision that is known to work.
		return true, p.release.Reject(ctx, latest, latest.Input, "The upgrade was withdrawn before the new agent took over")
	case s.now.Sub(latest.Created) >= timeout:
		return true, p.release.Reject(ctx, latest, attemptOf(s.spec), fmt.Sprintf(
			"The upgrade was undone after %s, since the new agent %s", timeout, deployment.Obstacle(ctx, p.client)))
	}
	p.notApplied(&installation.Hold{
		Status: metav1.ConditionUnknown, Reason: agentv1.ReasonInstalling, RecheckIn: poll,
		Message: fmt.Sprintf("The new agent has %s to reach the hub, and the old agent keeps running until then", timeout),
	})
	return false, nil
}

// revert heeds no cordon or window: the upgrade that it ends was let through.
func (p *pass) revert(ctx context.Context, s situation) (changed bool, err error) {
	log.FromContext(ctx).Info("Undoing an upgrade of the agent", "revision", s.history.Latest().Revision)
	p.memory.attempts = attempts{}
	return true, p.release.Revert(ctx, s.history)
}

func (p *pass) decline(ctx context.Context, s situation) error {
	latest := s.history.Latest()
	if latest.Status != helm.Deployed {
		p.notApplied(&installation.Hold{
			Status: metav1.ConditionFalse, Reason: agentv1.ReasonRefused, RecheckIn: conflictRecheck,
			Message: "The agent's own Helm release is not deployed, and an agent never installs itself; install it with 'pennant join'",
		})
		return nil
	}
	details, err := p.release.Details(ctx, latest)
	if err == nil {
		p.notApplied(&installation.Hold{Status: metav1.ConditionFalse, Reason: agentv1.ReasonReverted, Message: details.Description})
	}
	return err
}

// awaitHub holds an upgrade of the agent that could only fail its trial.
func (p *pass) awaitHub(s situation) *installation.Hold {
	if !s.self || p.keeper.HubInReach() {
		return nil
	}
	return &installation.Hold{
		Status: metav1.ConditionUnknown, Reason: agentv1.ReasonPending, RecheckIn: hubRecheck,
		Message: "The agent upgrades itself only while it is connected to the hub",
	}
}

// guardSelf makes a request for the agent's own release keep the site's values, and the agent.
func guardSelf(ctx context.Context, keeper *installation.Keeper, release *helm.Release, s situation, request *helm.Request) error {
	good, deployed := s.history.LastGood()
	if !s.self || !deployed {
		return nil
	}
	current, err := release.Details(ctx, good)
	if err != nil {
		return err
	}
	deployment, err := self.Read(ctx, keeper.Own, keeper.Namespace)
	if err != nil {
		return err
	}
	fetch := request.Fetch
	request.Fetch = func(ctx context.Context) (helm.Content, error) {
		content, err := fetch(ctx)
		if err == nil {
			content.Values, err = self.Values(content.Values, current.Values, good.Input != "")
		}
		return content, err
	}
	request.Vet = func(objects []*unstructured.Unstructured) error {
		if err := deployment.Vet(objects); err != nil {
			message := "This is the agent's own release, and nothing was changed: " + err.Error()
			return &helm.Error{Reason: agentv1.ReasonRefused, Message: message}
		}
		return nil
	}
	return nil
}
