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

// blindness fails every list and watch of one resource, until it is cured.
type blindness struct {
	resource string
	cured    atomic.Bool
	refused  atomic.Int32
}

type blindTransport struct {
	*blindness
	next http.RoundTripper
}

func (t blindTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet && path.Base(request.URL.Path) == t.resource && !t.cured.Load() {
		t.refused.Add(1)
		return nil, errors.New("the list was lost")
	}
	return t.next.RoundTrip(request)
}

var _ = DescribeTable("A hub whose list calls fail removes and upgrades nothing, and recovers",
	func(resource string) {
		name := "blind-to-" + resource
		a, blind, config := running(name), &blindness{resource: resource}, rest.CopyConfig(api.Config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return blindTransport{blind, next} })

		stopHub()
		startHubOn(config)
		DeferCleanup(blind.cured.Store, true)
		Eventually(blind.refused.Load).Should(BeNumerically(">=", 2))
		Expect(entry(name, name)()).To(inState(fleetv1.StateReady, HaveField("Claim", Not(BeNil()))))

		blind.cured.Store(true)
		apply(name, settings("{names: ["+name+"]}", "two"))
		Eventually(a.runs(name)).Should(ContainSubstring("two"))
		Expect(a.changed()).To(Equal(2))
	},
	Entry("for Apps", "apps"),
	Entry("for revisions", "apprevisions"),
)
