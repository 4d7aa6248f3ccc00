package apiserver

import (
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

// CheckReadyOnForbidden returns a config that turns 403 Forbidden into 503 while the API server is not ready. A server that
// has just started forbids everything until it has loaded its RBAC roles, and that must not be reported as an App's failure.
func CheckReadyOnForbidden(config *rest.Config) (*rest.Config, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("reading the API server's address: %w", err)
	}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &readyzTransport{next: next, readyz: server.JoinPath("readyz").String()}
	})
	return config, nil
}

type readyzTransport struct {
	next   http.RoundTripper
	readyz string
}

func (t *readyzTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusForbidden {
		return response, err
	}
	if err := t.ready(request); err != nil {
		_ = response.Body.Close() // the response is discarded
		return nil, err
	}
	return response, nil
}

// ready checks /readyz with the agent's own credentials, without the denied request's impersonation.
func (t *readyzTransport) ready(denied *http.Request) error {
	request, err := http.NewRequestWithContext(denied.Context(), http.MethodGet, t.readyz, nil)
	if err != nil {
		return err
	}
	request.Header["Authorization"] = denied.Header["Authorization"]
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// Every user may read this path, once the roles are known.
	if response.StatusCode == http.StatusForbidden || response.StatusCode >= http.StatusInternalServerError {
		return apierrors.NewServiceUnavailable("the API server is not ready")
	}
	return nil
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (t *readyzTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
