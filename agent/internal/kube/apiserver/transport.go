// Package apiserver handles an unreliable API server: it cancels calls that hang, and detects outages.
package apiserver

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"time"

	"k8s.io/client-go/rest"
)

const (
	// ProbeTimeout limits the calls that tell whether the API server answers, and those that keep the Lease.
	ProbeTimeout = 10 * time.Second
	// CallTimeout limits every other call but a watch. It is the API server's own limit, and leaves room for slow admission webhooks.
	CallTimeout = time.Minute
)

// WithTimeout returns a config that cancels each call after timeout, except for watches. rest.Config.Timeout would end watches too.
func WithTimeout(config *rest.Config, timeout time.Duration) *rest.Config {
	return limit(config, func(request *http.Request) (context.Context, context.CancelFunc) {
		if watch, _ := strconv.ParseBool(request.URL.Query().Get("watch")); watch {
			return context.WithCancel(request.Context())
		}
		return context.WithTimeout(request.Context(), timeout)
	})
}

// Fence returns a config whose calls all fail once ctx has ended. It stops even
// code that takes no context, such as Helm, from writing after a Lease is lost.
func Fence(ctx context.Context, config *rest.Config) *rest.Config {
	return limit(config, func(request *http.Request) (context.Context, context.CancelFunc) {
		fenced, cancel := context.WithCancel(request.Context())
		if ctx.Err() != nil {
			cancel()
		}
		stop := context.AfterFunc(ctx, cancel)
		return fenced, func() { stop(); cancel() }
	})
}

// lifetime gives a request the context that it is to run under.
type lifetime func(*http.Request) (context.Context, context.CancelFunc)

func limit(config *rest.Config, lifetime lifetime) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &transport{next: next, lifetime: lifetime} })
	return config
}

type transport struct {
	next     http.RoundTripper
	lifetime lifetime
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := t.lifetime(request)
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = &body{ReadCloser: response.Body, cancel: cancel}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

// body keeps a call's context alive until the response has been read.
type body struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b *body) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
