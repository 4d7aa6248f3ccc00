package daemon

import (
	"cmp"
	"context"
	"io"
	"net/http"

	"pennant.dev/pennant/agent/internal/controller/chart/self"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// Health serves /healthz, /readyz and /metrics. /healthz never fails, because a restart would fix none
// of the agent's problems. /readyz depends on the hub only during an upgrade of the agent.
func (a *Agent) Health() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		status := a.uplink.Status()
		problem := cmp.Or(status.APIError, status.BootstrapError)
		if problem == "" && status.Leading && !status.Bootstrapped {
			problem = "the agent's CRDs are not established yet"
		}
		if problem == "" {
			problem = a.checkTakeover(r.Context())
		}
		if problem != "" {
			http.Error(w, problem, http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.Handle("GET /metrics", a.metrics())
	return mux
}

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
