package agenttest

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Writes records the requests that change something, dry runs aside.
type Writes struct {
	mu       sync.Mutex
	requests []string
}

// Recording returns the same cluster, with a record of what is written through
// it, managers included.
func (c *Cluster) Recording() (*Cluster, *Writes) {
	GinkgoHelper()
	writes := &Writes{}
	config := Intercept(c.Config, func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if IsWrite(request) {
			writes.mu.Lock()
			writes.requests = append(writes.requests, request.Method+" "+request.URL.Path)
			writes.mu.Unlock()
		}
		return next.RoundTrip(request)
	})
	recorded, err := client.New(config, client.Options{Scheme: c.Scheme()})
	Expect(err).NotTo(HaveOccurred())
	return &Cluster{Client: recorded, Config: config}, writes
}

// List returns the writes so far, each as "METHOD /path".
func (w *Writes) List() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.requests)
}

// IsWrite says whether a request changes something, other than to keep the agent's Lease.
func IsWrite(request *http.Request) bool {
	return request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") && !strings.Contains(request.URL.Path, "/leases")
}

// Intercept returns a copy of a config whose requests go through handle. next leads to the API server.
func Intercept(config *rest.Config, handle func(request *http.Request, next http.RoundTripper) (*http.Response, error)) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) { return handle(request, next) })
	})
	return config
}
