package uplink_test

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nkeys"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/agenttest"
	"pennant.dev/pennant/agent/internal/agenttest/scripted"
	"pennant.dev/pennant/agent/internal/uplink"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
	msgclient "pennant.dev/pennant/messaging/client"
)

func TestUplink(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Uplink")
}

var (
	ctx     = context.Background()
	cluster *agenttest.Cluster
)

var _ = BeforeSuite(func() { cluster = agenttest.Start() })

// site is an uplink between a scripted hub and a namespace. No controller runs,
// so a spec writes status and deletes objects in their place.
type site struct {
	namespace   string
	hub         *scripted.Hub
	uplink      *uplink.Uplink
	writes      *agenttest.Writes
	clock       *clocktesting.FakeClock
	start, stop func()
}

func startSite() *site {
	GinkgoHelper()
	s := &site{
		namespace: cluster.NewNamespace(ctx), hub: scripted.Start(), uplink: &uplink.Uplink{},
		clock: clocktesting.NewFakeClock(time.Now()),
	}
	key, err := nkeys.CreateUser()
	Expect(err).NotTo(HaveOccurred())
	s.hub.Do(func(script *scripted.Script) { script.Key, err = key.PublicKey() })
	Expect(err).NotTo(HaveOccurred())
	agenttest.Run(s.uplink.NewSession(s.hub.Endpoint, msgclient.Identity{Cluster: scripted.Cluster, Key: key}).Run)

	var recorded *agenttest.Cluster
	recorded, s.writes = cluster.Recording()
	s.start = func() { s.stop = recorded.RunManager(s.namespace, s.clock, s.uplink.Setup) }
	s.start()
	return s
}

func (s *site) assign(assignments ...messaging.Assignment) {
	s.hub.Want(messaging.Desired{Assignments: assignments})
}

func (s *site) remove(removals ...messaging.Removal) {
	s.hub.Want(messaging.Desired{Removals: removals})
}

// install assigns, and waits until the report shows that the assignments are held.
func (s *site) install(assignments ...messaging.Assignment) {
	GinkgoHelper()
	s.assign(assignments...)
	for _, assignment := range assignments {
		Eventually(s.installations).Should(ContainElement(And(
			HaveField("App", assignment.App), HaveField("Stamp", assignment.Stamp), HaveField("Removing", false))))
	}
}

// awaitRepeats lets the hub send its desired state several more times.
func (s *site) awaitRepeats() {
	GinkgoHelper()
	Eventually(s.hub.Heard).Should(HaveField("Pulls", BeNumerically(">", s.hub.Heard().Pulls+3)))
}

func (s *site) report() messaging.Report                      { return s.hub.Heard().Report }
func (s *site) installations() []messaging.InstallationReport { return s.report().Installations }

func (s *site) chart(name string) (*agentv1.Chart, error) {
	chart := &agentv1.Chart{}
	return chart, cluster.Get(ctx, s.key(name), chart)
}

func (s *site) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.namespace, Name: app(name).ObjectName()}
}

func (s *site) mustChart(name string) *agentv1.Chart {
	GinkgoHelper()
	chart, err := s.chart(name)
	Expect(err).NotTo(HaveOccurred())
	return chart
}

// judge writes conditions about the Chart's present content.
func (s *site) judge(name string, conditions ...metav1.Condition) {
	GinkgoHelper()
	chart := s.mustChart(name)
	chart.Status.Digest = chart.Spec.Digest
	for _, condition := range conditions {
		meta.SetStatusCondition(&chart.Status.Conditions, condition)
	}
	Expect(cluster.Status().Update(ctx, chart)).To(Succeed())
}

func (s *site) blob(digest string) (string, error) {
	data, err := cluster.Blobs(s.namespace).Get(ctx, digest)
	return string(data), err
}

func app(name string) agentv1.AppReference {
	return agentv1.AppReference{Namespace: "default", Name: name}
}

func assignment(name string, content messaging.Content) messaging.Assignment {
	GinkgoHelper()
	encoded, err := content.Encode()
	Expect(err).NotTo(HaveOccurred())
	return rawAssignment(name, encoded)
}

func rawAssignment(name string, content []byte) messaging.Assignment {
	return messaging.Assignment{App: app(name), Content: content, Stamp: agentv1.Stamp{
		AppUID: "uid", Revision: 1, Serial: 1, RevisionDigest: blob.Digest(nil), Digest: blob.Digest(content),
	}}
}

func manifests(text string, dependsOn ...string) messaging.Content {
	content := messaging.Content{
		TargetNamespace: "web", Chart: &messaging.Chart{Release: agentv1.Release{ReleaseName: "web"}, Inline: text},
	}
	for _, name := range dependsOn {
		content.DependsOn = append(content.DependsOn, agentv1.Dependency{Name: name})
	}
	return content
}

func archived(archive []byte) messaging.Content {
	content := manifests("")
	content.Chart.Archive = blob.Digest(archive)
	return content
}

func natsOfSize(size int32) messaging.Content {
	return messaging.Content{TargetNamespace: "web", NATS: &agentv1.NATSCluster{Name: "web", NATSConfig: agentv1.NATSConfig{Size: &size}}}
}
