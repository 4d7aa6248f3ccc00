package helm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging/worker"
)

const (
	// shortestRenderTimeout leaves time to start a worker, however short the App's timeout for hooks is.
	shortestRenderTimeout = 10 * time.Second
	// maxResponse limits what one lookup can read.
	maxResponse = 32 << 20
)

// renderRequest starts a render. The worker then sends any number of apiRequests, each answered by an apiResponse, and then a result.
type renderRequest struct {
	Blobs
	Name, Namespace string
	Revision        int
	IsUpgrade       bool
	CRDs            agentv1.CRDPolicy
	Patches         []agentv1.Patch
	// MaxSize limits renderResult.Size.
	MaxSize int64
}

// workerMessage has one of its fields set.
type workerMessage struct {
	Get    *apiRequest
	Result *renderResult
}

// apiRequest is a read from the API server, for discovery or a template's lookup. The worker makes no connection of its own.
type apiRequest struct{ URI, Accept string }

type apiResponse struct {
	Status      int
	ContentType string
	Body        []byte
}

type renderResult struct {
	// Failure has been redacted. If it is set, nothing else is.
	Failure *Error
	// Revision is JSON, with the chart, values, manifest, hooks and notes.
	Revision []byte
	// CRDs are the standalone CRDs, as YAML documents.
	CRDs []byte
	// Size is about how many bytes all that takes in memory, unpacked.
	Size int64
}

// render has a worker render the request's content.
func (d *deployOperation) render(ctx context.Context) (result *renderResult, err error) {
	request := renderRequest{
		Name: d.name, Namespace: d.namespace, Revision: 1, CRDs: d.request.CRDs, Patches: d.request.Patches,
		MaxSize: d.cluster.budget.Largest(),
	}
	if d.action != install {
		request.Revision, request.IsUpgrade = d.history.Latest().Revision+1, true
	}
	timeout := max(d.request.timeout(), shortestRenderTimeout)
	err = d.cluster.workers.Run(ctx, timeout, func(ctx context.Context, conn *worker.Conn) (err error) {
		request := request
		if request.Blobs, err = d.request.Fetch(ctx); err != nil {
			return fetchError{err}
		}
		result, err = d.cluster.exchange(ctx, conn, request)
		return err
	})

	crash, crashed := errors.AsType[*worker.CrashError](err)
	switch {
	case errors.Is(err, worker.ErrOutOfMemory):
		return nil, limitExceeded("rendering needs more than %d MiB of memory; look for a template that makes a huge list or string, "+
			"or raise resources.limits.memory of the agent", d.cluster.workers.MemoryLimit>>20)
	case errors.Is(err, worker.ErrTimeout):
		return nil, limitExceeded("rendering did not finish within %s; look for a template that loops, or raise timeout", timeout)
	case crashed:
		message := "rendering failed: " + crash.Error() + "; check that 'helm template' can render the chart"
		return nil, &Error{Reason: agentv1.ReasonChartInvalid, Message: message}
	case err != nil:
		return nil, err
	case result.Failure != nil:
		return nil, result.Failure
	}
	return result, nil
}

func limitExceeded(format string, args ...any) *Error {
	return &Error{Reason: agentv1.ReasonLimitExceeded, Message: fmt.Sprintf(format, args...)}
}

func (c *Cluster) exchange(ctx context.Context, conn *worker.Conn, request renderRequest) (*renderResult, error) {
	if err := worker.Send(conn, request); err != nil {
		return nil, err
	}
	for {
		message, err := worker.Receive[workerMessage](conn)
		if err != nil || message.Get == nil {
			return message.Result, err
		}
		response, err := c.forward(ctx, message.Get)
		if err == nil {
			err = worker.Send(conn, response)
		}
		if err != nil {
			return nil, err
		}
	}
}

// forward makes a worker's read, and impersonates the account in the context.
func (c *Cluster) forward(ctx context.Context, get *apiRequest) (apiResponse, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(c.config.Host, "/")+get.URI, nil)
	if err != nil {
		return apiResponse{}, err
	}
	request.Header.Set("Accept", get.Accept)
	response, err := c.http.Do(request)
	if err != nil {
		// Unwrap drops the URL, which can contain a secret value that the template passed to lookup.
		return apiResponse{}, fmt.Errorf("reading from the cluster for a template: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponse+1))
	if len(body) > maxResponse {
		return apiResponse{}, limitExceeded("a lookup returns more than %d MiB; give it a namespace or a name", maxResponse>>20)
	}
	return apiResponse{Status: response.StatusCode, ContentType: response.Header.Get("Content-Type"), Body: body}, err
}
