package daemon_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"pennant.dev/pennant/agent/internal/agenttest"
	"pennant.dev/pennant/agent/internal/agenttest/scripted"
	"pennant.dev/pennant/agent/internal/controller/installation"
	"pennant.dev/pennant/agent/internal/daemon"
	"pennant.dev/pennant/agent/internal/daemon/lease"
	"pennant.dev/pennant/messaging"
)

// process is an agent whose one controller only notes that it is running.
type process struct {
	agent *daemon.Agent
	stop  func()
	// writer is the client of the running manager, or nil.
	writer atomic.Pointer[client.Client]
	// cutOff fails every call to the API server.
	cutOff atomic.Bool
	// barred makes calls about CRDs as a user who has no rights.
	barred atomic.Bool
}

func startProcess(namespace, holder string) *process {
	GinkgoHelper()
	return new(process).start(namespace, holder)
}

func (p *process) start(namespace, holder string) *process {
	GinkgoHelper()
	config := agenttest.Intercept(cluster.Config, p.injectFaults)
	controller := func(mgr manager.Manager, _ *installation.Manager) error {
		return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			p.writer.Store(new(mgr.GetClient()))
			defer p.writer.Store(nil)
			<-ctx.Done()
			return nil
		}))
	}
	var err error
	p.agent, err = daemon.New(config, daemon.Options{
		Namespace: namespace, TokenSecret: tokenSecret, Holder: holder,
		Controllers: []daemon.Controller{controller}, Clock: clock.RealClock{},
	})
	Expect(err).NotTo(HaveOccurred())
	p.stop = new(journal).run(p.agent.Run)
	return p
}

func (p *process) leading() bool { return p.writer.Load() != nil }

func (p *process) probe(path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	p.agent.Health().ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response
}

func (p *process) injectFaults(request *http.Request, next http.RoundTripper) (*http.Response, error) {
	if p.cutOff.Load() {
		return nil, syscall.ECONNREFUSED
	}
	if p.barred.Load() && strings.Contains(request.URL.Path, "/customresourcedefinitions") {
		request = request.Clone(request.Context())
		request.Header.Set("Impersonate-User", "nobody")
	}
	return next.RoundTrip(request)
}

var _ = Describe("The agent's process", func() {
	var (
		namespace string
		hub       *scripted.Hub
	)
	BeforeEach(func() {
		namespace, hub = cluster.NewNamespace(ctx), scripted.Start()
		setToken(namespace, hub.Token().Encode())
	})
	statuses := func() (statuses []messaging.AgentStatus) {
		for _, heartbeat := range hub.Heard().Heartbeats {
			statuses = append(statuses, heartbeat.AgentStatus)
		}
		return statuses
	}
	working := messaging.AgentStatus{Leading: true, Bootstrapped: true}
	theLease := func() *coordinationv1.Lease {
		return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: lease.Name}}
	}

	It("is ready, with its controllers running, without a hub", func() {
		setToken(namespace, "")
		p := startProcess(namespace, "one")
		Eventually(p.leading).Should(BeTrue())
		Expect(p.probe("/readyz")).To(HaveHTTPStatus(http.StatusOK))
	})

	It("stays connected and alive while its API server is away, says so, and recovers unaided", func() {
		p := startProcess(namespace, "one")
		Eventually(statuses).Should(ConsistOf(working))
		Eventually(hub.Heard).Should(HaveField("Report.AgentVersion", messaging.Version))

		p.cutOff.Store(true)
		Eventually(statuses).Should(ConsistOf(HaveField("APIError", "the API server refuses connections")))
		Eventually(p.leading).Should(BeFalse())
		Expect(p.probe("/healthz")).To(HaveHTTPStatus(http.StatusOK))
		Expect(p.probe("/readyz")).To(HaveHTTPStatus(http.StatusServiceUnavailable))

		p.cutOff.Store(false)
		Eventually(statuses).Should(ConsistOf(working))
		Eventually(p.leading).Should(BeTrue())
	})

	It("says why it cannot install its CRDs, and goes on once it can", func() {
		p := &process{}
		p.barred.Store(true)
		p.start(namespace, "one")
		Eventually(statuses).Should(ConsistOf(HaveField("BootstrapError", MatchRegexp(`charts\.agent\.pennant\.dev.* is forbidden`))))
		Expect(p.probe("/readyz")).To(HaveHTTPStatus(http.StatusServiceUnavailable))
		Expect(p.leading()).To(BeFalse())

		p.barred.Store(false)
		Eventually(statuses).Should(ConsistOf(working))
		Eventually(p.leading).Should(BeTrue())
	})

	It("stands by, connected, while another holds the Lease, and takes over when that one stops", func() {
		first := startProcess(namespace, "one")
		Eventually(first.leading).Should(BeTrue())
		second := startProcess(namespace, "two")
		Eventually(statuses).Should(ConsistOf(working, messaging.AgentStatus{}))
		Expect(second.leading()).To(BeFalse())
		Expect(second.probe("/readyz")).To(HaveHTTPStatus(http.StatusOK))

		first.stop()
		released := theLease()
		Expect(cluster.Get(ctx, client.ObjectKeyFromObject(released), released)).To(Succeed())
		Expect(released.Spec.HolderIdentity).NotTo(HaveValue(Equal("one")))
		Eventually(second.leading).Should(BeTrue())
	})

	It("takes over an unexpired Lease of its own name, and can write nothing once it has lost it", func() {
		own := theLease()
		own.Spec = coordinationv1.LeaseSpec{HolderIdentity: new("one"), LeaseDurationSeconds: new(int32(3600))}
		Expect(cluster.Create(ctx, own)).To(Succeed())
		p := startProcess(namespace, "one")
		Eventually(p.leading).Should(BeTrue())
		writer := *p.writer.Load()
		write := func() error {
			return writer.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "written-"}})
		}
		Expect(write()).To(Succeed())

		taken := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"holderIdentity":"two","leaseDurationSeconds":3600}}`))
		Expect(cluster.Patch(ctx, theLease(), taken)).To(Succeed())
		Eventually(statuses).Should(ConsistOf(messaging.AgentStatus{Bootstrapped: true}))
		Expect(p.leading()).To(BeFalse())
		Expect(write()).To(MatchError(context.Canceled))
	})
})
