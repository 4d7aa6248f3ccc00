package chaos

import (
	"context"
	"fmt"
	"strings"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// onTrial completes the spec of tried. Its rollout allows every cluster to fail, so only the agents can undo a bad version.
func onTrial(spec *fleetv1.AppSpec) {
	spec.Rollout = &fleetv1.Rollout{MaxFailures: 1000, Timeout: new(agentv1.Duration("1m"))}
	spec.Health = &agentv1.HealthPolicy{GracePeriod: new(agentv1.Duration("1s"))}
	spec.HealthChecks = []agentv1.HealthCheck{{
		Kind: "ConfigMap", Healthy: `self.metadata.name != "crashing"`, Progressing: "false",
	}}
}

// editTried follows a bad version with a good one at any time. A bad one waits until every cluster has a good one to go back to.
func (s *soak) editTried(ctx context.Context, supersede bool) {
	if last := s.editLog.of(tried).latest(); last.bad && supersede || s.settledOnHub(ctx, tried) == nil {
		s.editLog.enter(tried, edition{clusters: s.Members, bad: !last.bad})
	}
}

// revertedEverywhere says whether the hub knows that every agent has undone the App's latest revision, and why.
func (s *soak) revertedEverywhere(ctx context.Context, app *fleetv1.App, e edition) error {
	rollout := app.Status.Rollout
	if !holds(app, e) || rollout == nil || rollout.Generation != app.Generation {
		return fmt.Errorf("the rollout of version %d has not begun: %+v", e.version, rollout)
	}
	for _, member := range s.Members {
		status, err := s.Fleet.ClusterStatus(ctx, member)
		if err != nil {
			return err
		}
		entry := status.App(agentv1.AppReference{Namespace: app.Namespace, Name: app.Name})
		if entry == nil || entry.Revision != rollout.Target || entry.State != fleetv1.StateFailed ||
			entry.Reason != agentv1.ReasonReverted || !strings.Contains(entry.Message, "crashing") ||
			!strings.HasSuffix(entry.Message, "healthy again") {
			return fmt.Errorf("%s has not reverted version %d: %+v", member, e.version, entry)
		}
	}
	return nil
}
