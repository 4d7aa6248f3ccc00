package server_test

import (
	"context"
	"encoding/json"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/controller/preview"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
	msgclient "pennant.dev/pennant/messaging/client"
)

type previewFunc func(context.Context, messaging.Proposal, msgclient.FetchFunc) string

func (f previewFunc) Preview(
	ctx context.Context, _ agentv1.AppReference, proposal messaging.Proposal, fetch msgclient.FetchFunc,
) (messaging.PreviewAnswer, bool) {
	return messaging.PreviewAnswer{Diff: f(ctx, proposal, fetch)}, true
}

// joinPreviewing adds a cluster whose agent answers previews with the diff that answer returns.
func joinPreviewing(name string, answer previewFunc) *agent {
	GinkgoHelper()
	a := join(name, nil)
	a.cut()
	a.session = msgclient.NewSession(a.token.Endpoint, msgclient.Identity{Cluster: name, Key: a.key}, a)
	a.session.SetPreviewer(answer)
	a.heal()
	return a
}

func propose(name, timeout, spec string) *fleetv1.AppPreview {
	GinkgoHelper()
	key := reference(name)
	request := object("{apiVersion: fleet.pennant.dev/v1alpha1, kind: AppPreview, spec: {app: " + key.Name + ", timeout: " + timeout +
		", proposed: " + spec + "}}")
	request.SetNamespace(key.Namespace)
	request.SetName(key.Name)
	Expect(api.Client.Create(ctx, request)).To(Succeed())
	return &fleetv1.AppPreview{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
}

func fare(outcome fleetv1.PreviewOutcome, clusters ...string) OmegaMatcher {
	return And(HaveField("Outcome", outcome), HaveField("Clusters", clusters))
}

var _ = Describe("A preview", func() {
	It("gives each cluster its own content, and no other's", func() {
		digests := make(chan string, 1)
		tried := make(chan struct{})
		joinPreviewing("preview-a", func(_ context.Context, proposal messaging.Proposal, _ msgclient.FetchFunc) string {
			encoded, _ := json.Marshal(proposal)
			digests <- blob.Digest(encoded)
			<-tried
			return string(proposal.Content)
		})
		var refusal error
		joinPreviewing("preview-b", func(ctx context.Context, proposal messaging.Proposal, fetch msgclient.FetchFunc) string {
			_, refusal = fetch(ctx, <-digests)
			close(tried)
			return string(proposal.Content)
		})
		own := propose("own", "1m", settings("{names: [preview-a, preview-b]}", "${{ cluster.name }}"))
		Eventually(current(own)).Should(HaveField("Status.Groups", ConsistOf(
			And(fare(fleetv1.OutcomeChanged, "preview-a", "preview-b"), HaveField("Diff", ContainSubstring("${{ cluster.name }}"))))))
		Expect(messaging.CodeOf(refusal)).To(Equal(messaging.CodeNotFound))
	})

	It("ends without an agent that is old, stuck or absent, and delays no delivery", func() {
		join("preview-old", nil)
		asked, release := make(chan struct{}), make(chan struct{})
		DeferCleanup(func() { close(release) })
		stuck := joinPreviewing("preview-stuck", func(context.Context, messaging.Proposal, msgclient.FetchFunc) string {
			close(asked)
			<-release
			return ""
		})
		Expect(api.Client.Create(ctx, clusterNamed("preview-absent"))).To(Succeed())
		Eventually(current(clusterNamed("preview-absent"))).Should(HaveField("Status.Conditions", Not(BeEmpty())))

		open := propose("open", "10m", settings("{names: [preview-stuck]}", "x"))
		Eventually(asked).Should(BeClosed())
		apply("meanwhile", settings("{names: [preview-stuck]}", "delivered"))
		Eventually(stuck.runs("meanwhile")).Should(ContainSubstring("delivered"))
		Eventually(current(open)).Should(HaveField("Status.Waiting", int32(1)))
		remove(open)

		brief := propose("brief", "2s", settings("{names: [preview-old, preview-stuck, preview-absent]}", "x"))
		Eventually(current(brief)).Should(HaveField("Status.Groups", HaveExactElements(
			fare(fleetv1.OutcomeSilent, "preview-absent"), fare(fleetv1.OutcomeUnanswered, "preview-old", "preview-stuck"))))
	})

	It("is deleted once it has expired", func() {
		forgotten := propose("team/forgotten", "1m", settings("{all: true}", "x"))
		Eventually(current(forgotten)).Should(HaveField("Status.Phase", fleetv1.PreviewFailed))

		later, err := manager.New(api.Config, manager.Options{
			Scheme: api.Client.Scheme(), Metrics: metrics.Options{BindAddress: "0"},
			Controller: config.Controller{SkipNameValidation: new(true)},
		})
		Expect(err).NotTo(HaveOccurred())
		Expect(preview.Setup(later, preview.Options{Clock: clocktesting.NewFakePassiveClock(time.Now().Add(fleetv1.PreviewLifetime))})).
			Error().NotTo(HaveOccurred())
		running, stop := context.WithCancel(ctx)
		done := make(chan error, 1)
		go func() { done <- later.Start(running) }()
		DeferCleanup(func() { stop(); Eventually(done).Should(Receive(Succeed())) })
		gone(forgotten)
	})

	It("is refused outside the admin namespaces", func() {
		Eventually(current(propose("team/web", "1m", settings("{all: true}", "x")))).Should(And(
			HaveField("Status.Phase", fleetv1.PreviewFailed), HaveField("Status.Message", ContainSubstring("adminNamespaces"))))
	})
})
