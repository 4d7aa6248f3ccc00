package server_test

import (
	"context"
	"errors"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/server"
)

// failingTransport fails the requests that a function picks, and passes on the rest.
type failingTransport struct {
	fails func(*http.Request) bool
	err   error
	next  http.RoundTripper
}

func (t failingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.fails(request) {
		return nil, t.err
	}
	return t.next.RoundTrip(request)
}

func failingConfig(err error, fails func(*http.Request) bool) *rest.Config {
	config := rest.CopyConfig(api.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return failingTransport{fails, err, next} })
	return config
}

// restartHubFailing restarts the hub with a connection to its API server on which some requests fail.
func restartHubFailing(fails func(*http.Request) bool) {
	stopHub()
	startHubOn(failingConfig(errors.New("no route to host"), fails))
}

var _ = It("A hub that cannot reach its API server at first waits for it", func() {
	var requests atomic.Int32
	restartHubFailing(func(*http.Request) bool { return requests.Add(1) <= 3 })
	running("awaited")
	Expect(requests.Load()).To(BeNumerically(">", 3))
})

var _ = It("A hub whose watches are refused at its start stops, and says why", func() {
	// Teams' namespaces, of which other specs may have left some, have caches and a time limit of their own.
	config := failingConfig(syscall.ECONNREFUSED, func(request *http.Request) bool {
		return request.URL.Query().Has("watch") && !strings.Contains(request.URL.Path, "/namespaces/")
	})
	stopHub()
	DeferCleanup(startHub)
	impatient := options
	impatient.CacheSyncTimeout = time.Second
	limited, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	Expect(server.Run(limited, config, impatient)).To(MatchError(ContainSubstring("did not list the hub's objects within 1s")))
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
