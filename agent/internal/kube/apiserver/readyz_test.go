package apiserver_test

import (
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"pennant.dev/pennant/agent/internal/kube/apiserver"
)

// A real server is in these states for less than a second, which only the chaos soak meets.
var _ = DescribeTable("A denial",
	func(ctx SpecContext, readyz int, want func(error) bool) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			asAgent := request.Header.Get("Authorization") == "Bearer agent" && request.Header.Get("Impersonate-User") == ""
			if request.URL.Path == "/prefix/readyz" && asAgent {
				w.WriteHeader(readyz)
			} else {
				w.WriteHeader(http.StatusForbidden)
			}
		}))
		DeferCleanup(server.Close)
		config, err := apiserver.CheckReadyOnForbidden(&rest.Config{
			Host: server.URL + "/prefix", BearerToken: "agent", Impersonate: rest.ImpersonationConfig{UserName: "team"},
		})
		Expect(err).NotTo(HaveOccurred())
		probe, err := apiserver.NewProbe(config)
		Expect(err).NotTo(HaveOccurred())

		Expect(probe.ClusterUID(ctx)).Error().To(Satisfy(want))
	},
	Entry("stands if the server is ready", http.StatusOK, apierrors.IsForbidden),
	Entry("stands behind a proxy that does not tell", http.StatusNotFound, apierrors.IsForbidden),
	Entry("is an outage if the server has read no roles yet", http.StatusForbidden, apierrors.IsServiceUnavailable),
	Entry("is an outage if the server has read only some", http.StatusInternalServerError, apierrors.IsServiceUnavailable),
)
