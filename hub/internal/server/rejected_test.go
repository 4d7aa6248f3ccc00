package server_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
)

func holding(texts ...string) OmegaMatcher {
	var all []OmegaMatcher
	for _, text := range texts {
		all = append(all, ContainSubstring(text))
	}
	return And(all...)
}

func stalledSaying(texts ...string) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(
		HaveField("Type", "Stalled"), HaveField("Status", metav1.ConditionTrue), HaveField("Message", holding(texts...)))))
}

var _ = Describe("A rejected change", Ordered, func() {
	var shop *agent
	var repository *sourcetest.Repository
	web := appNamed("undone")
	secret := func(name string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "undone-" + name}}
	}
	rotate := func(name, value string) { patch(secret(name), `{"stringData": {"value": "`+value+`"}}`) }
	edit := func(image string) {
		apply("undone", fmt.Sprintf(`{clusters: {names: [undone]}, chart: {repository: %q, name: web, version: 1.0.0, values: {image: %s},
			valuesFrom: [{kind: Secret, name: undone-password, key: value, targetPath: password},
				{kind: Secret, name: undone-address, key: value, targetPath: address}]}}`, repository.Address, image))
	}
	undo := func(to int64) {
		GinkgoHelper()
		annotate(web, fleetv1.AnnotationUndo, fleetv1.UndoRequest(to))
		Eventually(current(web)).Should(inPhase(fleetv1.PhaseRolledBack, to))
	}
	BeforeAll(func() {
		shop, repository = join("undone", nil), sourcetest.NewRepository(false)
		repository.Publish("web", "1.0.0")
		for _, name := range []string{"password", "address"} {
			Expect(api.Client.Create(ctx, secret(name))).To(Succeed())
			rotate(name, name+"-1")
		}
		edit("good-image")
		Eventually(current(web)).Should(inPhase(fleetv1.PhaseComplete, 1))
		edit("bad-image")
		Eventually(current(web)).Should(inPhase(fleetv1.PhaseComplete, 2))
		undo(1)
	})

	It("stays undone when a Secret is rotated, and the new password still arrives", func() {
		rotate("password", "password-2")
		Eventually(shop.runs("undone")).Should(ContainSubstring("password-2"))
		Expect(shop.runs("undone")()).To(ContainSubstring("good-image"))
		Eventually(current(web)).
			Should(And(inPhase(fleetv1.PhaseComplete, 4), stalledSaying("Revision 3 is not rolled out", "rollout resume")))
	})

	It("goes out again when the rollout is resumed", func() {
		annotate(web, fleetv1.AnnotationResume, fleetv1.ResumeRequest())
		Eventually(current(web)).Should(And(inPhase(fleetv1.PhaseComplete, 3), beReady()))
		Expect(shop.runs("undone")()).To(holding("bad-image", "password-2"))
	})

	It("of one Secret is not brought back by another, and ends when that Secret is corrected", func() {
		rotate("address", "address-2")
		Eventually(current(web)).Should(inPhase(fleetv1.PhaseComplete, 5))
		undo(3)
		rotate("password", "password-3")
		Eventually(current(web)).Should(stalledSaying("Revision 6 is not rolled out", "valuesFrom[1]"))
		Eventually(shop.runs("undone")).Should(holding("address-1", "password-2"))

		rotate("address", "address-3")
		Eventually(shop.runs("undone")).Should(holding("address-3", "password-3"))
		Eventually(current(web)).Should(beReady())
	})
})

var _ = Describe("While the source of an edit hangs", Ordered, func() {
	var canary, late *agent
	var repository *sourcetest.Repository
	web := appNamed("hanging")
	edit := func(clusters, version, image string) {
		apply("hanging", fmt.Sprintf(`{clusters: {names: [%s]}, removal: {confirmAbove: 0}, rollout: {stages: [{name: all, soak: 1s}]},
			chart: {repository: %q, name: web, version: %s, values: {image: %s}}}`, clusters, repository.Address, version, image))
	}
	BeforeAll(func() {
		canary, late, repository = join("hang-1", nil), join("hang-2", nil), sourcetest.NewRepository(false)
		repository.Publish("web", "1.0.0")
		edit("hang-1", "1.0.0", "first-image")
		Eventually(current(web)).Should(inPhase(fleetv1.PhaseComplete, 1))
		edit("hang-1", "1.0.0", "second-image")
		Eventually(current(web)).Should(inPhase(fleetv1.PhaseComplete, 2))
		canary.change(func() { canary.stalled = true })
		edit("hang-1", "1.0.0", "broken")
		Eventually(canary.offered).Should(ContainElement(HaveField("Revision", int64(3))))
		repository.Hang()
		edit("hang-1, hang-2", "2.0.0", "fixed-image")
		Eventually(current(web)).Should(haveCondition("Ready", "Unknown", "Resolving"))
	})

	It("the rollout can be paused", func() {
		annotate(web, fleetv1.AnnotationPaused, "true")
		Eventually(current(web)).Should(inPhase(fleetv1.PhasePaused, 3))
	})

	It("a failing canary is rolled back, even by a hub that has just started", func() {
		stopHub()
		canary.change(func() { canary.stalled = false })
		startHub()
		Eventually(current(web)).Should(inPhase(fleetv1.PhaseRolledBack, 2))
		Eventually(canary.runs("hanging")).Should(ContainSubstring("second-image"))
	})

	It("the rollout can be undone, and a newly selected cluster gets nothing", func() {
		annotate(web, fleetv1.AnnotationUndo, fleetv1.UndoRequest(1))
		Eventually(canary.runs("hanging")).Should(ContainSubstring("first-image"))
		Eventually(entry("hang-2", "hanging")).Should(inState(fleetv1.StatePending))
		Expect(late.changed()).To(BeZero())
	})

	It("a removal waits for confirmation, and then goes ahead", func() {
		patch(web, `{"spec": {"clusters": {"names": ["hang-2"]}}}`)
		Eventually(current(web)).Should(haveCondition("Stalled", "True", "RemovalUnconfirmed"))
		app, err := current(web)()
		Expect(err).NotTo(HaveOccurred())
		annotate(web, fleetv1.AnnotationConfirmRemoval, fleetv1.ConfirmEdit(app.Generation))
		Eventually(canary.runs("hanging")).Should(BeEmpty())
	})
})

// appWatchDelay holds back the events of a hub's watches on Apps while it is locked.
type appWatchDelay struct{ sync.RWMutex }

type delayingTransport struct {
	http.RoundTripper
	delay *appWatchDelay
}

func (t delayingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err == nil && strings.HasSuffix(request.URL.Path, "/apps") && request.URL.Query().Has("watch") {
		response.Body = delayedBody{response.Body, t.delay}
	}
	return response, err
}

type delayedBody struct {
	io.ReadCloser
	delay *appWatchDelay
}

func (b delayedBody) Read(buffer []byte) (int, error) {
	count, err := b.ReadCloser.Read(buffer)
	b.delay.RLock()
	defer b.delay.RUnlock()
	return count, err
}

var _ = Describe("A hub whose cache of Apps lags", func() {
	It("keeps to a rollback that it has stored", func() {
		delay, config := &appWatchDelay{}, rest.CopyConfig(api.Config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return delayingTransport{next, delay} })
		stopHub()
		startHubOn(config)
		canary, web := join("lagging", nil), appNamed("lagging")
		edit := func(value string) {
			apply("lagging", plus(settings("{names: [lagging]}", value), "rollout: {timeout: 4s}"))
		}
		edit("one")
		Eventually(current(web)).Should(inPhase(fleetv1.PhaseComplete, 1))
		canary.change(func() { canary.stalled = true })
		edit("two")
		Eventually(entry("lagging", "lagging")).Should(HaveField("Attempt", HaveValue(HaveField("Since", Not(BeNil())))))

		delay.Lock()
		defer delay.Unlock()
		Eventually(current(web)).Should(inPhase(fleetv1.PhaseRolledBack, 1))
		canary.change(func() { canary.stalled = false })
		rolledBack := inState(fleetv1.StateReady, HaveField("Revision", int64(1)), HaveField("Serial", int64(3)))
		Eventually(entry("lagging", "lagging")).Should(rolledBack)
		Consistently(entry("lagging", "lagging"), "1s").Should(rolledBack)
		Expect(canary.changed()).To(Equal(1))
	})
})
