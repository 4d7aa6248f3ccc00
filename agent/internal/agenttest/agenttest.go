// Package agenttest gives the agent's Ginkgo suites a real API server.
package agenttest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"pennant.dev/pennant/agent/internal/controller/installation"
	"pennant.dev/pennant/agent/internal/daemon/bootstrap"
	"pennant.dev/pennant/agent/internal/kube/impersonate"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

// timeout is how long a spec waits for anything. It is long enough for a busy machine.
const timeout = time.Minute

// Cluster is etcd and an API server. No controller of Kubernetes runs in it.
type Cluster struct {
	// Client is an administrator's, and has no cache.
	client.Client
	Config *rest.Config
}

// Start starts a cluster that has the agent's CRDs. Call it from BeforeSuite;
// it stops when the suite ends.
func Start() *Cluster {
	GinkgoHelper()
	cluster := StartEmpty()
	Expect(bootstrap.Ensure(context.Background(), cluster, messaging.Version)).To(Succeed())
	crds, err := bootstrap.CRDs()
	Expect(err).NotTo(HaveOccurred())
	err = envtest.WaitForCRDs(cluster.Config, crds, envtest.CRDInstallOptions{MaxTime: timeout, PollInterval: 100 * time.Millisecond})
	Expect(err).NotTo(HaveOccurred())
	return cluster
}

// StartEmpty is Start without the CRDs.
func StartEmpty() *Cluster {
	GinkgoHelper()
	log.SetLogger(GinkgoLogr)
	SetDefaultEventuallyTimeout(timeout)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)

	environment := &envtest.Environment{ControlPlaneStartTimeout: 3 * timeout, ControlPlaneStopTimeout: timeout}
	// The server dials Services for webhooks and APIServices, so their addresses must be loopback.
	environment.ControlPlane.GetAPIServer().Configure().
		Set("service-cluster-ip-range", "127.88.0.0/16").
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none")
	config, err := environment.Start()
	Expect(err).NotTo(HaveOccurred(), "KUBEBUILDER_ASSETS must name a folder with etcd and kube-apiserver; `make test` sees to that")
	DeferCleanup(environment.Stop)

	admin, err := client.New(config, client.Options{Scheme: installation.NewScheme()})
	Expect(err).NotTo(HaveOccurred())
	return &Cluster{Client: admin, Config: config}
}

// NewNamespace creates a namespace with a name of its own.
func (c *Cluster) NewNamespace(ctx context.Context) string {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	Expect(c.Create(ctx, namespace)).To(Succeed())
	return namespace.Name
}

// Blobs returns the store of the agent that lives in a namespace.
func (c *Cluster) Blobs(namespace string) blob.Store {
	return blob.Store{Client: c.Client, Owner: blob.Agent, Namespace: namespace}
}

// RunManager runs a manager like the agent's, with the controllers that setup
// adds. It stops when stop is called, or else with the Ginkgo node that called this.
func (c *Cluster) RunManager(namespace string, clock clock.Clock, setup func(manager.Manager, *installation.Manager) error) (stop func()) {
	GinkgoHelper()
	mgr, err := manager.New(impersonate.Config(c.Config), installation.ControllerRuntimeOptions(namespace))
	Expect(err).NotTo(HaveOccurred())
	installations, err := installation.NewManager(mgr, namespace, clock)
	Expect(err).NotTo(HaveOccurred())
	Expect(setup(mgr, installations)).To(Succeed())
	return Run(mgr.Start)
}

// PackChart returns a chart archive of some files, by their paths within the chart's folder.
func PackChart(files map[string]string) []byte {
	GinkgoHelper()
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		Expect(archive.WriteHeader(&tar.Header{Name: "chart/" + name, Size: int64(len(files[name]))})).To(Succeed())
		Expect(archive.Write([]byte(files[name]))).Error().NotTo(HaveOccurred())
	}
	Expect(errors.Join(archive.Close(), zipped.Close())).To(Succeed())
	return packed.Bytes()
}

// Run calls run in the background, and expects it to return nil once it is
// stopped: when stop is called, or else with the Ginkgo node that called this.
func Run(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(log.IntoContext(context.Background(), GinkgoLogr))
	done := make(chan struct{})
	go func() {
		defer GinkgoRecover()
		defer close(done)
		Expect(run(ctx)).To(Succeed())
	}()
	stop = func() {
		cancel()
		Eventually(done).Should(BeClosed())
	}
	DeferCleanup(stop)
	return stop
}
