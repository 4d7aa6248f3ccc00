package server_test

import (
	"crypto/rand"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
	msgclient "pennant.dev/pennant/messaging/client"
)

// offerChart offers an agent a chart of at least some size, and returns its digest. The agent
// is left stalled, since the hub serves a chart only to one that has yet to take it.
func (a *agent) offerChart(app string, size int) string {
	GinkgoHelper()
	// Helm keeps no subchart in a release's record, so that is where a chart that installs has its bulk.
	bulk := sourcetest.Chart("bulk", "1.0.0")
	for ; size > 0; size -= 1 << 20 {
		noise := make([]byte, min(size, 1<<20))
		_, _ = rand.Read(noise)
		bulk[fmt.Sprint("files/", size)] = string(noise)
	}
	archive := sourcetest.Chart(app, "1.0.0").With(bulk.In("charts/bulk")).Archive()
	digest, err := blob.Store{Client: api.Client, Owner: blob.Hub, Namespace: "default"}.Put(ctx, archive)
	Expect(err).NotTo(HaveOccurred())
	a.change(func() { a.stalled = true })
	apply(app, fmt.Sprintf("{clusters: {names: [%s]}, chart: {digest: %q}}", a.name, digest))
	Eventually(a.offered).Should(ContainElement(HaveField("Content", ContainSubstring(digest))))
	return digest
}

var _ = Describe("An agent on a real network", Ordered, ContinueOnFailure, func() {
	var site *agent
	BeforeAll(func() { site = join("far-site", nil) })

	// attempt returns why a connection failed. One that gets through is refused by the hub instead.
	attempt := func(network messaging.Network, addresses ...string) error {
		token := messaging.Token{Endpoint: site.token.Endpoint, ID: "unknown", Secret: "unknown"}
		token.Addresses, token.Network = addresses, network
		_, err := msgclient.Enrol(ctx, token, newKey(), "uid", "")
		return err
	}
	caFile := func(server *httptest.Server) string {
		return filepath.Join(sourcetest.Files{"ca.crt": pemOf("CERTIFICATE", server.Certificate().Raw)}.Folder(), "ca.crt")
	}

	Context("behind a proxy that wants a password", func() {
		// The name is in the hub's certificate. Only the proxy is dialled, and it ignores the name.
		const host = "pennant-hub.pennant-system.svc"
		login := func(password string) string {
			return sourcetest.Files{"username": "shop", "password": password + "\n"}.Folder()
		}
		BeforeEach(func() {
			GinkgoT().Setenv("NO_PROXY", "")
			GinkgoT().Setenv("no_proxy", "")
		})

		It("is served through it, and leaves the hub's name to the proxy", func() {
			proxy := startProxy((*httptest.Server).Start)
			site.dials(messaging.Network{Proxy: proxy.URL, ProxyCredentials: login("open/sesame")}, "wss://"+host)
			DeferCleanup(site.cut)

			site.isServed()
			Expect(proxy.target.Load()).To(Equal(host + ":443"))
		})

		It("takes the proxy and the password from HTTPS_PROXY, and a proxy's own TLS from the extra CAs", func() {
			proxy := startProxy((*httptest.Server).StartTLS)
			GinkgoT().Setenv("HTTPS_PROXY", strings.Replace(proxy.URL, "//", "//shop:open%2Fsesame@", 1))

			Expect(attempt(messaging.Network{}, "wss://"+host)).To(MatchError(ContainSubstring("unknown authority")))
			Expect(messaging.CodeOf(attempt(messaging.Network{CAFile: caFile(proxy.Server)}, "wss://"+host))).
				To(Equal(messaging.CodeTokenInvalid))
		})

		It("says that the password is missing or wrong, and never quotes it", func() {
			proxy := startProxy((*httptest.Server).Start)
			Expect(attempt(messaging.Network{Proxy: proxy.URL}, "wss://"+host)).To(MatchError(ContainSubstring("--proxy-secret")))
			Expect(attempt(messaging.Network{Proxy: proxy.URL, ProxyCredentials: login("hunter2")}, "wss://"+host)).
				To(MatchError(And(ContainSubstring("refused the user name and password"), Not(ContainSubstring("hunter2")))))
		})
	})

	Context("behind an ingress that ends TLS, under a path", func() {
		It("is served once it trusts the ingress's CA", func() {
			ingress, address := startIngress("/fleet/hub", site.token.Endpoint)
			Expect(attempt(messaging.Network{}, address+"/fleet/hub")).To(MatchError(ContainSubstring("something on the way ends TLS")))

			site.dials(messaging.Network{CAFile: caFile(ingress)}, address+"/fleet/hub")
			DeferCleanup(site.cut)
			site.isServed()
		})

		It("still knows the hub's own CA, and trusts no third one", func() {
			ingress, address := startIngress("/", site.token.Endpoint)
			Expect(messaging.CodeOf(attempt(messaging.Network{CAFile: caFile(ingress)}, options.Addresses...))).
				To(Equal(messaging.CodeTokenInvalid))

			_, other, _ := loopbackCertificate()
			network := messaging.Network{CAFile: filepath.Join(sourcetest.Files{"ca.crt": other}.Folder(), "ca.crt")}
			Expect(attempt(network, address)).To(MatchError(ContainSubstring("nor do the extra CAs vouch for it")))
		})

		It("says so when the path is wrong", func() {
			ingress, address := startIngress("/fleet/hub", site.token.Endpoint)
			Expect(attempt(messaging.Network{CAFile: caFile(ingress)}, address+"/fleet")).
				To(MatchError(ContainSubstring("check the address's path")))
		})
	})

	It("passes over an address that hangs up and one that says nothing, well within their timeouts", func() {
		closed := wireTo(func(int, io.Writer, io.Reader) {})
		mute := wireTo(func(_ int, _ io.Writer, from io.Reader) { faithfully(io.Discard, from) })
		began := time.Now()
		site.dials(messaging.Network{}, closed, mute, options.Addresses[0])

		site.isServed()
		Expect(time.Since(began)).To(BeNumerically("<", 20*time.Second))
	})

	It("gives up a half-open link, which neither end has closed, for the next address", func() {
		var dead atomic.Bool
		var redialled atomic.Int32
		first := wireTo(func(_ int, to io.Writer, from io.Reader) {
			faithfully(writerFunc(func(data []byte) (int, error) {
				if dead.Load() {
					return len(data), nil
				}
				return to.Write(data)
			}), from)
		})
		second := wireTo(func(_ int, to io.Writer, from io.Reader) { redialled.Add(1); faithfully(to, from) })
		site.dials(messaging.Network{}, first, second)
		DeferCleanup(site.cut)
		site.isServed()
		Expect(redialled.Load()).To(BeZero())

		dead.Store(true)
		site.isServed()
		Expect(redialled.Load()).NotTo(BeZero())
	})

	DescribeTable("over a link of 4 MiB/s that keeps dropping", func(ctx SpecContext, app string, size, leastLife, mostLife int) {
		site.dials(messaging.Network{}, options.Addresses...)
		digest := site.offerChart(app, size)

		var carried, links atomic.Int64
		site.dials(messaging.Network{}, wireTo(func(n int, to io.Writer, from io.Reader) {
			links.Store(int64(n + 1))
			life := leastLife + mathrand.New(mathrand.NewPCG(1, uint64(n))).IntN(mostLife-leastLife)
			faithfully(writerFunc(func(data []byte) (int, error) {
				carried.Add(int64(len(data)))
				time.Sleep(time.Duration(len(data)) * time.Second / (4 << 20))
				return to.Write(data)
			}), io.LimitReader(from, int64(life)))
		}))
		DeferCleanup(site.cut)

		Expect(site.session.Fetch(ctx, reference(app), digest)).To(WithTransform(blob.Digest, Equal(digest)))
		Expect(links.Load()).To(BeNumerically(">", size/mostLife))
		Expect(carried.Load()).To(BeNumerically("<", size*3/2+512<<10), "it resumes, and does not start again")
		site.change(func() { site.stalled = false })
		Eventually(entry(site.name, app)).Should(inState(fleetv1.StateReady))
	},
		Entry("gets a 10 MiB chart", SpecTimeout(3*time.Minute), "heavy", 10<<20, 300<<10, 1500<<10),
		Entry("gets a chart though no link lasts for one whole chunk", SpecTimeout(3*time.Minute), "light", 200<<10, 40<<10, 100<<10),
	)
})

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }
