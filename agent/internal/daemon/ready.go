package daemon

import (
	"context"

	"pennant.dev/pennant/agent/internal/self"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

func (a *Agent) hubConnected() bool { return a.link.Link().State == agentv1.LinkConnected }

// checkTakeover says why this pod must not become Ready yet, or returns "". During a rollout, becoming Ready stops the
// previous agent, so the new agent must first have reached the hub. At other times, readiness does not depend on the hub.
func (a *Agent) checkTakeover(ctx context.Context) string {
	if !a.mayTakeOver.Load() && !a.hubConnected() {
		deployment, err := self.Read(ctx, a.reader, a.options.Namespace)
		if err != nil {
			return err.Error()
		}
		if deployment.RollingOut() {
			return "the agent has not reached the hub, so the previous agent keeps running"
		}
	}
	a.mayTakeOver.Store(true)
	return ""
}
