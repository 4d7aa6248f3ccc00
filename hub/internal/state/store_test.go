package state_test

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/grant"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/hub/internal/state"
	"pennant.dev/pennant/messaging"
)

const edge = "edge-1"

var web = metav1.ObjectMeta{Namespace: "default", Name: "web", UID: "web"}

// fixture is a Store with one cluster.
type fixture struct {
	*state.Store
	apps, clusters queue
	secrets        secrets
	clock          *clocktesting.FakeClock
}

// queue remembers how the last key was added.
type queue struct {
	mu   sync.Mutex
	last priorityqueue.AddOpts
}

func (q *queue) AddWithOpts(options priorityqueue.AddOpts, _ ...reconcile.Request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.last = options
}

// secrets has a Secret of every name. It calls onRead before each read returns.
type secrets struct {
	client.Reader
	reads  atomic.Int32
	onRead func()
}

func (s *secrets) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	object.(*corev1.Secret).Data = map[string][]byte{"password": []byte("secret")}
	if s.reads.Add(1) == 1 && s.onRead != nil {
		s.onRead()
	}
	return nil
}

func newFixture(ctx context.Context) *fixture {
	f := &fixture{clock: clocktesting.NewFakeClock(time.Now())}
	f.Store = state.New(state.Options{
		Secrets: &f.secrets, Blobs: func(string) state.BlobReader { return nil }, Heartbeat: time.Hour, Clock: f.clock,
		Apps: &f.apps, Clusters: &f.clusters, Nudge: func(string) {}, Endpoint: func(string) *messaging.Endpoint { return nil },
	})
	cluster := fleetv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: edge}}
	f.SetCluster(ctx, new(cluster))
	view, _ := f.ViewCluster(ctx, edge)
	cluster.Status.Serial, cluster.Status.Inputs = view.Serial, view.Inputs
	f.SetCluster(ctx, &cluster)
	return f
}

// publish makes an App whose one revision copies some Secrets.
func (f *fixture) publish(ctx context.Context, secrets ...fleetv1.SecretCopy) {
	GinkgoHelper()
	app := &fleetv1.App{ObjectMeta: web}
	app.Spec.Clusters.All = true
	app.Status.Latest = &fleetv1.Latest{Revision: 1}
	app.Status.Rollout = &fleetv1.RolloutStatus{Target: 1, Serial: 1, Phase: fleetv1.PhaseProgressing}
	revisions := []fleetv1.AppRevision{{Spec: fleetv1.AppRevisionSpec{
		App: "web", Number: 1, Digest: "one", Content: fleetv1.Content{Chart: &fleetv1.Chart{}}, Secrets: secrets,
	}}}
	Expect(f.Publish(ctx, state.App{App: app, Revisions: revisions, Scope: grant.AdminScope}, rollout.AppPlan{})).To(Succeed())
}

var _ = Describe("The leader's state", func() {
	var f *fixture
	login := fleetv1.SecretCopy{Name: "login", From: "login-${{ cluster.name }}"}
	changed := func(ctx context.Context, secret string) {
		f.SecretChanged(ctx, client.ObjectKey{Namespace: "default", Name: secret})
	}
	BeforeEach(func(ctx context.Context) { f = newFixture(ctx) })

	It("answers a cluster's heartbeat while it renders for that cluster", func(ctx context.Context) {
		f.secrets.onRead = func() {
			answered := make(chan error)
			go func() {
				_, err := f.Heartbeat(ctx, edge, messaging.Heartbeat{})
				answered <- err
			}()
			defer GinkgoRecover()
			Eventually(answered).WithTimeout(10 * time.Second).Should(Receive(Succeed()))
		}
		f.publish(ctx, login)
		Expect(f.secrets.reads.Load()).To(BeEquivalentTo(1))
	})

	It("renders again only if a Secret that the cluster copies has changed", func(ctx context.Context) {
		f.publish(ctx, login)
		changed(ctx, "login-edge-2")
		Expect(f.secrets.reads.Load()).To(BeEquivalentTo(1))
		changed(ctx, "login-edge-1")
		Expect(f.secrets.reads.Load()).To(BeEquivalentTo(2))
	})

	It("renders again if a Secret changes during the rendering", func(ctx context.Context) {
		f.secrets.onRead = func() { changed(ctx, "login-edge-1") }
		f.publish(ctx, login)
		Expect(f.secrets.reads.Load()).To(BeEquivalentTo(2))
	})

	It("enqueues a deleted App when its removal is the first thing stored about it on a cluster", func(ctx context.Context) {
		app := &fleetv1.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}, Status: fleetv1.AppStatus{Uninstalling: true}}
		Expect(f.Publish(ctx, state.App{App: app, Scope: grant.AdminScope}, rollout.AppPlan{})).To(Succeed())
		view, _ := f.ViewCluster(ctx, edge)
		stored := view.Stored.DeepCopy()
		stored.Status.Apps = []fleetv1.ClusterApp{{AppReference: app.Reference(), State: fleetv1.StateRemoving}}

		f.apps.last = priorityqueue.AddOpts{}
		f.SetCluster(ctx, stored)
		Expect(f.apps.last).NotTo(BeZero())
	})

	It("lets statuses wait for progress, but not for a failure", func(ctx context.Context) {
		f.publish(ctx)
		Expect(f.Report(ctx, edge, "empty", messaging.Report{})).To(HaveField("Pull", true))
		desired, err := f.Desired(ctx, edge, messaging.DesiredRequest{Reported: "empty"})
		Expect(err).NotTo(HaveOccurred())
		installation := messaging.InstallationReport{App: desired.Assignments[0].App, Stamp: desired.Assignments[0].Stamp}
		amend := func(digest, amends string) {
			GinkgoHelper()
			report := messaging.Report{Amends: amends, Installations: []messaging.InstallationReport{installation}}
			Expect(f.Report(ctx, edge, digest, report)).To(HaveField("Report", false))
		}

		amend("installing", "empty")
		Expect(f.apps.last.After).To(BeNumerically(">=", state.ProgressDelay))
		Expect(f.clusters.last.After).To(BeNumerically(">", 0))

		installation.Installed, installation.Reason = metav1.ConditionFalse, agentv1.ReasonInstallFailed
		amend("failed", "installing")
		Expect(f.apps.last.After).To(BeZero())
		Expect(f.clusters.last).To(And(HaveField("After", BeZero()), HaveField("Priority", HaveValue(BeNumerically(">", 0)))))
	})
})
