// Package hubtest starts a real API server for the hub's Ginkgo suites.
package hubtest

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"pennant.dev/pennant/hub/internal/server/crds"
	"pennant.dev/pennant/hub/internal/source/build"
)

// A test program that imports this package is its own worker.
func init() { build.ServeIfWorker() }

// APIServer is a management cluster with the hub's CRDs, and no controllers.
type APIServer struct {
	Environment *envtest.Environment
	// Config and Client are an administrator's. The client has no cache.
	Config *rest.Config
	Client client.WithWatch
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
}

// Start starts an API server, which stops when the calling node's scope ends.
// Call it from BeforeSuite.
func Start() *APIServer {
	ginkgo.GinkgoHelper()
	log.SetLogger(zap.New(zap.WriteTo(ginkgo.GinkgoWriter), zap.UseDevMode(true)))
	gomega.SetDefaultEventuallyTimeout(time.Minute)
	gomega.SetDefaultEventuallyPollingInterval(25 * time.Millisecond)

	environment := &envtest.Environment{
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: 3 * time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
	}
	// Every address stays in loopback, or the server would dial private ones.
	environment.ControlPlane.GetAPIServer().Configure().
		Set("service-cluster-ip-range", "127.88.0.0/16").
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none")
	config, err := environment.Start()
	gomega.Expect(err).NotTo(gomega.HaveOccurred(), "starting an API server; 'make test' provides the programs")
	ginkgo.DeferCleanup(environment.Stop)

	scheme := crds.Scheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	server := &APIServer{Environment: environment, Config: config, Kubeconfig: filepath.Join(ginkgo.GinkgoT().TempDir(), "kubeconfig")}
	server.Client, err = client.NewWithWatch(config, client.Options{Scheme: scheme})
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	gomega.Expect(crds.Ensure(context.Background(), server.Client)).To(gomega.Succeed())
	gomega.Expect(os.WriteFile(server.Kubeconfig, environment.KubeConfig, 0o600)).To(gomega.Succeed())
	return server
}
