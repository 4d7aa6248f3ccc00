package helm

import (
	"context"
	"fmt"
	"net/http"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/storage"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"pennant.dev/pennant/agent/internal/impersonate"
	"pennant.dev/pennant/agent/internal/redact"
)

// session is one action on a release. It stands between Helm and the cluster,
// as Helm's kube.Interface and its source of clients.
//
// Helm is never given a context, since it goes on working after one is
// cancelled. Instead the session's requests start to fail, so Helm stops by
// itself and leaves a pending release for the next holder of the Lease.
type session struct {
	*Release
	// Interface is Helm's own client, for all that the session does not override.
	kube.Interface

	ctx     context.Context
	cancel  context.CancelFunc
	endTurn func()
	config  *rest.Config
	http    *http.Client
	records *records

	// unfinished holds the objects of each revision that failed since the last good one.
	unfinished []kube.ResourceList
	// foreseen are the kinds that the CRDs of a preview would define.
	foreseen map[schema.GroupVersionKind]bool
	// secrets is the text to keep out of errors.
	secrets redact.Redactor
	// cause is the error behind the one that Helm returns, which it often flattens.
	cause error
}

func (r *Release) open(ctx context.Context) (*session, error) {
	endTurn, err := r.cluster.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{Release: r, Interface: &kube.Client{Log: discard}, endTurn: endTurn}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.config = r.cluster.config(s)
	s.http = &http.Client{Transport: s, Timeout: requestTimeout}
	core, err := corev1.NewForConfigAndClient(s.config, s.http)
	if err != nil {
		s.close()
		return nil, fmt.Errorf("preparing a client: %w", err)
	}
	s.records = newRecords(s, core.Secrets(r.namespace))
	return s, nil
}

func (s *session) close() {
	s.cancel()
	s.endTurn()
}

// configuration is made anew for each action, as Helm writes to it without locks.
func (s *session) configuration() *action.Configuration {
	return &action.Configuration{RESTClientGetter: s, KubeClient: s, Releases: storage.Init(s.records), Log: discard}
}

// because notes the cause of an error on its way into Helm.
func (s *session) because(err error) error {
	if err != nil {
		s.cause = err
	}
	return err
}

// RoundTrip ends a request when the session does, and makes it as whoever the session acts for.
func (s *session) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := s.ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(impersonate.As(request.Context(), impersonate.From(s.ctx)))
	context.AfterFunc(s.ctx, cancel)
	return s.cluster.transport.RoundTrip(request.WithContext(ctx))
}

// IsReachable saves a request: the caller has just read the release's history.
func (s *session) IsReachable() error { return nil }

func (s *session) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(s.config), nil }

func (s *session) ToRESTMapper() (meta.RESTMapper, error) { return s.cluster.mapper, nil }

func (s *session) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return s.cluster.discovery, nil
}

func discard(string, ...any) {}
