package impersonate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/agent/internal/kube/podsecurity"
)

// writeNamespace sends an actor's write of a Namespace, unless it would weaken the namespace's Pod Security.
// A dry run shows the result, whatever kind of patch the request holds.
func (t transport) writeNamespace(actor *Actor, request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(cmp.Or[io.Reader](request.Body, http.NoBody))
	closeBody(request)
	if err != nil {
		return nil, err
	}
	request.Body = nil

	var before *corev1.Namespace
	if request.Method != http.MethodPost {
		read := withBody(request, nil)
		read.Method, read.URL.RawQuery = http.MethodGet, ""
		stored, failure, err := t.namespaceFrom(read)
		if stored == nil {
			return failure, err
		}
		before = stored
	}
	dryRun := withBody(request, body)
	query := dryRun.URL.Query()
	query.Set("dryRun", metav1.DryRunAll)
	dryRun.URL.RawQuery = query.Encode()
	after, failure, err := t.namespaceFrom(dryRun)
	if after == nil {
		return failure, err
	}

	if level := actor.Grant.PodSecurityLevel(); podsecurity.Weakens(before, after, level) {
		return forbid(request,
			fmt.Sprintf("forbidden: User %q cannot weaken the Pod Security of namespace %s; keep the labels that it has, "+
				"and give a new namespace %s=%s", actor.username(), after.Name, podsecurity.LabelEnforce, level))
	}
	return t.next.RoundTrip(withBody(request, body))
}

// namespaceFrom returns the Namespace that a request is answered with, or else the response that reports its failure.
func (t transport) namespaceFrom(request *http.Request) (*corev1.Namespace, *http.Response, error) {
	request.Header.Set("Accept", "application/json")
	response, err := t.next.RoundTrip(request)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		return nil, response, err
	}
	defer response.Body.Close()
	namespace := &corev1.Namespace{}
	if err := json.NewDecoder(response.Body).Decode(namespace); err != nil {
		return nil, nil, fmt.Errorf("decoding a Namespace: %w", err)
	}
	return namespace, nil, nil
}

func withBody(request *http.Request, body []byte) *http.Request {
	request = request.Clone(request.Context())
	request.Body, request.GetBody, request.ContentLength = nil, nil, int64(len(body))
	if len(body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	return request
}
