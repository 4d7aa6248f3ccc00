package daemon

import (
	"cmp"
	"io"
	"net/http"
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
