package remote

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"pennant.dev/pennant/hub/internal/source/fault"
	"pennant.dev/pennant/messaging"
)

// patience is how long a server may stay silent.
const patience = 30 * time.Second

// Dial opens a connection that fails once the server has been silent for too long.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

type impatientConn struct{ net.Conn }

func (c impatientConn) Read(buffer []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(patience)) // if it is closed, Read says so
	return c.Conn.Read(buffer)
}

func (c impatientConn) Write(buffer []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(patience))
	return c.Conn.Write(buffer)
}

// NewClient returns a client that shows its credentials to the scheme, host and
// port of home alone, wherever an index or a redirect leads. Call
// CloseIdleConnections when done with it.
func NewClient(home *url.URL, credentials Credentials) (*http.Client, error) {
	config, err := credentials.tlsConfig()
	if err != nil {
		return nil, err
	}
	own := &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		DialContext:     Dial,
		TLSClientConfig: config,
		// Some servers label an archive as gzip encoding, and it must stay packed.
		DisableCompression: true,
	}
	others := own.Clone()
	others.TLSClientConfig.Certificates = nil
	return &http.Client{Transport: &router{home: origin(home), authorization: credentials.authorization(), own: own, others: others}}, nil
}

type router struct {
	home          string
	authorization string
	own, others   *http.Transport
}

func (r *router) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", cmp.Or(request.Header.Get("User-Agent"), "pennant/"+messaging.Version))
	if origin(request.URL) == r.home {
		if r.authorization != "" {
			request.Header.Set("Authorization", r.authorization)
		}
		return checkThrottled(r.own.RoundTrip(request))
	}
	if redirect := request.Response; redirect != nil {
		if redirect.Request.URL.Scheme == "https" && request.URL.Scheme != "https" {
			return nil, fault.FetchFailed("%s redirects from HTTPS to plain HTTP, which is refused; fix the server", redirect.Request.URL.Host)
		}
		request.Header.Del("Authorization")
	}
	return checkThrottled(r.others.RoundTrip(request))
}

func (r *router) CloseIdleConnections() {
	r.own.CloseIdleConnections()
	r.others.CloseIdleConnections()
}

func origin(location *url.URL) string {
	port := cmp.Or(location.Port(), map[string]string{"http": "80", "https": "443"}[location.Scheme])
	return location.Scheme + "://" + net.JoinHostPort(strings.ToLower(location.Hostname()), port)
}

// Limit returns a reader that fails with tooLarge once more than limit bytes have come.
func Limit(reader io.Reader, limit int64, tooLarge error) io.Reader {
	return &limited{LimitedReader: io.LimitedReader{R: reader, N: limit + 1}, tooLarge: tooLarge}
}

type limited struct {
	io.LimitedReader
	tooLarge error
}

func (l *limited) Read(buffer []byte) (int, error) {
	n, err := l.LimitedReader.Read(buffer)
	if l.N <= 0 {
		return n, l.tooLarge
	}
	return n, err
}
