package apiserver_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"pennant.dev/pennant/agent/internal/kube/apiserver"
)

func TestAPIServer(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "API server")
}

var _ = Describe("With a server that hangs", func() {
	var (
		server        *httptest.Server
		config        *rest.Config
		arrived, open atomic.Int32
	)
	const timeout = 200 * time.Millisecond
	BeforeEach(func() {
		arrived.Store(0)
		server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			open.Add(1)
			defer open.Add(-1)
			arrived.Add(1)
			if request.URL.Path == "/midway" {
				w.(http.Flusher).Flush()
			}
			<-request.Context().Done()
		}))
		DeferCleanup(server.Close)
		DeferCleanup(server.CloseClientConnections)
		config = &rest.Config{Host: server.URL}
	})
	get := func(config *rest.Config, path string) <-chan error {
		client, err := rest.HTTPClientFor(config)
		Expect(err).NotTo(HaveOccurred())
		result := make(chan error, 1)
		go func() {
			response, err := client.Get(config.Host + path)
			if err == nil {
				defer response.Body.Close()
				_, err = io.ReadAll(response.Body)
			}
			result <- err
		}()
		return result
	}

	DescribeTable("a call is cancelled, leaving nothing open,",
		func(path string) {
			Eventually(get(apiserver.WithTimeout(config, timeout), path)).Should(Receive(MatchError(context.DeadlineExceeded)))
			Eventually(open.Load).Should(BeZero())
		},
		Entry("before the response", "/"),
		Entry("in the middle of the response", "/midway"),
	)

	It("a watch lasts until its fence falls, after which no call is sent", func() {
		held, lose := context.WithCancel(context.Background())
		defer lose()
		fenced := apiserver.Fence(held, apiserver.WithTimeout(config, timeout))
		watch := get(fenced, "/midway?watch=true")
		Eventually(arrived.Load).Should(BeEquivalentTo(1))
		Consistently(watch, 3*timeout).ShouldNot(Receive())

		lose()
		Eventually(watch).Should(Receive(MatchError(context.Canceled)))
		Eventually(get(fenced, "/")).Should(Receive(MatchError(context.Canceled)))
		Expect(arrived.Load()).To(BeEquivalentTo(1))
	})

	It("the probe tells that from a server that has gone", func(ctx SpecContext) {
		probe, err := apiserver.NewProbe(apiserver.WithTimeout(config, timeout))
		Expect(err).NotTo(HaveOccurred())
		Expect(probe.AwaitOutage(ctx)).To(Equal("calls to the API server time out"))

		server.Close()
		probe, err = apiserver.NewProbe(config)
		Expect(err).NotTo(HaveOccurred())
		Expect(probe.AwaitOutage(ctx)).To(Equal("the API server refuses connections"))
	}, SpecTimeout(time.Minute))
})
