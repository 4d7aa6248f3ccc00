package git

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source/fault"
	"pennant.dev/pennant/hub/internal/source/remote"
)

// httpSession speaks Git's smart HTTP protocol.
type httpSession struct {
	client *http.Client
	base   *url.URL
	bodies []io.Closer
}

func openHTTP(_ context.Context, repository Repository) (session, error) {
	base, err := url.Parse(repository.URL)
	if err != nil {
		return nil, fault.New(fleetv1.ReasonInvalidSpec, "url is not a valid URL; write it as https://host/path")
	}
	client, err := remote.NewClient(base, repository.Access)
	return &httpSession{client: client, base: base}, err
}

func (s *httpSession) references(ctx context.Context) (io.Reader, error) {
	location := s.base.JoinPath("info/refs")
	location.RawQuery = "service=git-upload-pack"
	response, err := s.do(ctx, http.MethodGet, location, nil) //nolint:bodyclose // close does
	if err != nil {
		return nil, err
	}
	// A repository that has moved redirects this request only.
	moved := response.Request.URL
	s.base = &url.URL{Scheme: moved.Scheme, Host: moved.Host, Path: strings.TrimSuffix(moved.Path, "/info/refs")}
	return response.Body, nil
}

func (s *httpSession) send(ctx context.Context, request []byte) (io.Reader, error) {
	response, err := s.do(ctx, http.MethodPost, s.base.JoinPath("git-upload-pack"), request) //nolint:bodyclose // close does
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (s *httpSession) do(ctx context.Context, method string, location *url.URL, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, location.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// Some hosts serve Git only to clients whose name starts so.
	request.Header.Set("User-Agent", "git/pennant")
	if body != nil {
		request.Header.Set("Content-Type", "application/x-git-upload-pack-request")
		request.Header.Set("Accept", "application/x-git-upload-pack-result")
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	s.bodies = append(s.bodies, response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, remote.StatusError(remote.Redact(s.base), response.StatusCode)
	}
	return response, nil
}

func (s *httpSession) close() {
	for _, body := range s.bodies {
		body.Close()
	}
	s.client.CloseIdleConnections()
}
