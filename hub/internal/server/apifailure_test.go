package server_test

import (
	"errors"
	"net/http"
	"path"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// failingTransport fails the requests that a function picks, and passes on the rest.
type failingTransport struct {
	fails func(*http.Request) bool
	next  http.RoundTripper
}

func (t failingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.fails(request) {
		return nil, errors.New("no route to host")
	}
	return t.next.RoundTrip(request)
}

// restartHubFailing restarts the hub with a connection to its API server on which some requests fail.
func restartHubFailing(fails func(*http.Request) bool) {
	config := rest.CopyConfig(api.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return failingTransport{fails, next} })
	stopHub()
	startHubOn(config)
}

var _ = It("A hub that cannot reach its API server at first waits for it", func() {
	var requests atomic.Int32
	restartHubFailing(func(*http.Request) bool { return requests.Add(1) <= 3 })
	running("awaited")
	Expect(requests.Load()).To(BeNumerically(">", 3))
})

var _ = DescribeTable("A hub whose list calls fail removes and upgrades nothing, and recovers",
	func(resource string) {
		name := "blind-to-" + resource
		a := running(name)
		var recovered atomic.Bool
		var failures atomic.Int32
		restartHubFailing(func(request *http.Request) bool {
			fails := request.Method == http.MethodGet && path.Base(request.URL.Path) == resource && !recovered.Load()
			if fails {
				failures.Add(1)
			}
			return fails
		})
		DeferCleanup(recovered.Store, true)
		Eventually(failures.Load).Should(BeNumerically(">=", 2))
		Expect(entry(name, name)()).To(inState(fleetv1.StateReady, HaveField("Claim", Not(BeNil()))))

		recovered.Store(true)
		apply(name, settings("{names: ["+name+"]}", "two"))
		Eventually(a.runs(name)).Should(ContainSubstring("two"))
		Expect(a.changed()).To(Equal(2))
	},
	Entry("for Apps", "apps"),
	Entry("for revisions", "apprevisions"),
)
