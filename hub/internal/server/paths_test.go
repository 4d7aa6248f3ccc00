package server_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"pennant.dev/pennant/messaging"
	msgclient "pennant.dev/pennant/messaging/client"
)

// What may lie between an agent and the hub. All of it is on loopback, and leads only to the suite's hub.

// dials gives an agent a new session, as if it had restarted with other settings.
func (a *agent) dials(network messaging.Network, addresses ...string) {
	a.cut()
	endpoint := a.token.Endpoint
	endpoint.Addresses, endpoint.Network = addresses, network
	a.session = msgclient.NewSession(endpoint, msgclient.Identity{Cluster: a.name, Key: a.key}, a)
	a.heal()
}

// isServed expects a change to reach an agent, and its report to come back.
func (a *agent) isServed() {
	GinkgoHelper()
	value := rand.Text()
	apply(a.name, settings("{names: ["+a.name+"]}", value))
	Eventually(a.runs(a.name)).Should(ContainSubstring(value))
	Eventually(current(appNamed(a.name))).Should(beReady())
}

func freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	return listener.Addr().String()
}

// wireTo returns an address whose connections lead to the hub. Bytes cross as carry lets them, which
// is called for each direction of the n'th connection. When either call returns, both ends are closed.
func wireTo(carry func(n int, to io.Writer, from io.Reader)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(listener.Close)
	hub := options.Listen
	go func() {
		for n := 0; ; n++ {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", hub)
			if err != nil {
				_ = near.Close()
				continue
			}
			bridge(near, far, func(to io.Writer, from io.Reader) { carry(n, to, from) })
		}
	}()
	return "wss://" + listener.Addr().String()
}

func bridge(near, far net.Conn, carry func(to io.Writer, from io.Reader)) {
	for _, way := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			defer near.Close()
			defer far.Close()
			carry(way[0], way[1])
		}()
	}
}

func faithfully(to io.Writer, from io.Reader) { _, _ = io.Copy(to, from) }

// proxy is an HTTP proxy that takes the password "open/sesame", and connects every target to the hub.
type proxy struct {
	*httptest.Server
	target atomic.Value
}

func startProxy(start func(*httptest.Server)) *proxy {
	p, hub := &proxy{}, options.Listen
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		request.Header["Authorization"] = request.Header["Proxy-Authorization"]
		if user, password, _ := request.BasicAuth(); request.Method != http.MethodConnect || user != "shop" || password != "open/sesame" {
			http.Error(w, "not "+password, http.StatusProxyAuthRequired)
			return
		}
		p.target.Store(request.Host)
		far, err := net.Dial("tcp", hub)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		if near, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n")
			bridge(near, far, faithfully)
		}
	}))
	start(p.Server)
	DeferCleanup(p.Close)
	return p
}

// startIngress ends TLS under a CA of its own, and passes what is below a path on to the hub.
func startIngress(prefix string, hub messaging.Endpoint) (ingress *httptest.Server, address string) {
	onward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: options.Listen})
	onward.Transport = &http.Transport{TLSClientConfig: hub.TLSConfig("127.0.0.1")}
	routes := http.NewServeMux()
	routes.Handle(prefix, onward)
	ingress = httptest.NewTLSServer(routes)
	DeferCleanup(ingress.Close)
	return ingress, strings.Replace(ingress.URL, "https", "wss", 1)
}

func pemOf(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// loopbackCertificate returns one that is its own CA, and its PEM files.
func loopbackCertificate() (pair tls.Certificate, certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{{127, 0, 0, 1}},
	}
	template.Subject.CommonName = "loopback"
	public, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	Expect(err).NotTo(HaveOccurred())
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	Expect(err).NotTo(HaveOccurred())
	return tls.Certificate{Certificate: [][]byte{public}, PrivateKey: private}, pemOf("CERTIFICATE", public), pemOf("PRIVATE KEY", secret)
}
