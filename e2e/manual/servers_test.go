//go:build kind

package manual

import (
	"encoding/base64"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/gliderlabs/ssh"
	"github.com/google/go-containerregistry/pkg/registry"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// serve returns the address of a server that lasts as long as the node of the suite that starts it.
func serve(host string, handler http.Handler) string {
	GinkgoHelper()
	server := &httptest.Server{Listener: listen(host), Config: &http.Server{Handler: handler}}
	server.Start()
	DeferCleanup(server.Close)
	return server.Listener.Addr().String()
}

func listen(host string) net.Listener {
	GinkgoHelper()
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	Expect(err).NotTo(HaveOccurred())
	return listener
}

// gateway returns this machine's address on the clusters' network.
func gateway() string {
	GinkgoHelper()
	route, err := net.Dial("udp", net.JoinHostPort(clusters["hub"].IP, "9")) // sends nothing
	Expect(err).NotTo(HaveOccurred())
	defer route.Close()
	return route.LocalAddr().(*net.UDPAddr).IP.String()
}

func imageRegistry() http.Handler {
	return registry.New(registry.Logger(log.New(io.Discard, "", 0)))
}

// serveSSH returns the port of a server that has a host key to show.
func serveSSH() int {
	listener, server := listen("127.0.0.1"), &ssh.Server{Handler: func(ssh.Session) {}}
	go func() { _ = server.Serve(listener) }() // it ends with an error when it is closed
	DeferCleanup(server.Close)
	return listener.Addr().(*net.TCPAddr).Port
}

// proxy lets whoever has its login through to one address.
type proxy struct {
	login, target string
	tunnels       atomic.Int32
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Host != p.target ||
		request.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte(p.login)) {
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	far, err := net.Dial("tcp", p.target)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer far.Close()
	near, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	p.tunnels.Add(1)
	// The agent notices whatever goes wrong with a tunnel.
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(near, far) }()
	_, _ = io.Copy(far, near)
}
