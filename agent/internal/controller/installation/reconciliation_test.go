package installation_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/controller/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("A reconcile", func() {
	var (
		s   *site
		web agentv1.Installation
	)
	run := func(steps func(*installation.Reconciliation)) {
		GinkgoHelper()
		r := s.installations.Begin(live(web))
		steps(r)
		Expect(r.Save(ctx)).To(Succeed())
	}
	unhealthy := func(message string) func(*installation.Reconciliation) {
		return func(r *installation.Reconciliation) {
			r.Set(agentv1.ConditionHealthy, metav1.ConditionFalse, agentv1.ReasonUnhealthy, message)
		}
	}
	BeforeEach(func() {
		s = startSite()
		web = s.chart("web")
	})

	It("starts all three conditions Unknown, and again for new content", func() {
		pending := And(HaveLen(3), HaveEach(And(HaveField("Status", metav1.ConditionUnknown), HaveField("Reason", agentv1.ReasonPending))))
		run(func(*installation.Reconciliation) {})
		Expect(live(web).Observed().Conditions).To(pending)

		run(setReady)
		edit(web, upgrade)
		run(func(*installation.Reconciliation) {})
		Expect(live(web).Observed()).To(And(
			HaveField("Conditions", pending), HaveField("Digest", "v1+"), HaveField("ObservedGeneration", int64(2))))
	})

	It("writes only on change, and moves a time only with a status", func() {
		run(setReady)
		Eventually(s.writes.List).Should(ContainElement(HaveSuffix("/events")))
		writes := s.writes.List()
		s.clock.Step(time.Hour)
		run(func(r *installation.Reconciliation) {
			unhealthy("for a moment")(r)
			setReady(r)
		})
		Expect(s.writes.List()).To(Equal(writes))

		run(unhealthy("for good"))
		since := func(when time.Time) OmegaMatcher {
			return HaveField("LastTransitionTime.Time", BeTemporally("==", when))
		}
		earlier := s.clock.Now().Add(-time.Hour)
		Expect(live(web).Observed().Conditions).To(HaveExactElements(since(earlier), since(s.clock.Now()), since(earlier)))
	})

	It("fires an event only when the summary changes", func() {
		run(setReady)
		run(setReady)
		run(unhealthy("one pod"))
		run(unhealthy("two pods"))
		run(func(r *installation.Reconciliation) {
			r.Block(&installation.Blocker{Status: metav1.ConditionUnknown, Reason: agentv1.ReasonInstalling, Message: "100%"})
		})

		events := func() (found []string, err error) {
			var list eventsv1.EventList
			err = cluster.List(ctx, &list, client.InNamespace(s.namespace))
			for _, event := range list.Items {
				found = append(found, strings.Join([]string{event.Type, event.Reason, event.Note}, " "))
			}
			return found, err
		}
		Eventually(events).Should(ConsistOf(HavePrefix("Normal Ready"), "Warning Unhealthy one pod", "Normal Installing 100%"))
	})

	It("clips a message to one printable line", func() {
		run(unhealthy("a\n\x1b[2J" + strings.Repeat("x", 100_000)))
		Expect(live(web).Observed().Conditions[1].Message).To(And(HavePrefix("a  [2Jx"), HaveLen(messaging.MaxMessage)))
	})

	It("reports no health for content that arrived while it ran", func() {
		run(func(r *installation.Reconciliation) {
			edit(web, upgrade)
			Expect(r.Save(ctx)).To(Succeed())
			setReady(r)
		})
		Expect(live(web).Observed().Digest).To(Equal("v1"))
		Expect(ready(web)).To(BeFalse())
	})

	It("does not write to a successor of the same name", func() {
		r := s.installations.Begin(live(web))
		Expect(cluster.Delete(ctx, web)).To(Succeed())
		s.chart("web")
		setReady(r)
		Expect(r.Save(ctx)).NotTo(Succeed())
		Expect(live(web).Observed().Conditions).To(BeEmpty())
	})

	It("deletes the object when its removal is done, unless that was cancelled meanwhile", func() {
		edit(web, remove)
		r := s.installations.Begin(live(web))
		edit(web, func(object agentv1.Installation) { object.Assigned().Remove = nil })
		Expect(r.Save(ctx)).To(Succeed())
		Expect(r.FinishRemoval(ctx)).To(Succeed())
		Expect(exists(web)).To(BeTrue())

		edit(web, remove)
		run(func(r *installation.Reconciliation) {
			Expect(r.Save(ctx)).To(Succeed())
			Expect(r.FinishRemoval(ctx)).To(Succeed())
		})
		Expect(exists(web)).To(BeFalse())
	})
})

var _ = DescribeTable("The summary",
	func(installed, healthy, progressing, reason string, warning bool) {
		var conditions []metav1.Condition
		for kind, state := range map[string]string{
			agentv1.ConditionInstalled: installed, agentv1.ConditionHealthy: healthy, agentv1.ConditionProgressing: progressing,
		} {
			status, reason, _ := strings.Cut(state, " ")
			conditions = append(conditions,
				metav1.Condition{Type: kind, Status: metav1.ConditionStatus(status), Reason: reason, Message: reason})
		}
		Expect(installation.SummaryOf(conditions)).To(Equal(installation.Summary{Reason: reason, Message: reason, Warning: warning}))
	},
	Entry("is a failed install first", "False UpgradeFailed", "False Unhealthy", "True Stuck", "UpgradeFailed", true),
	Entry("then one under way", "Unknown Installing", "False Unhealthy", "True Stuck", "Installing", false),
	Entry("then ill health", "True Drifted", "False Unhealthy", "True Stuck", "Unhealthy", true),
	Entry("then a stuck update", "True Drifted", "False Starting", "True Stuck", "Stuck", true),
	Entry("then a start", "True Drifted", "False Starting", "True Updating", "Starting", false),
	Entry("then what cannot be read", "True Drifted", "Unknown Unreadable", "True Updating", "Unreadable", true),
	Entry("then trouble within the grace period", "True Drifted", "True Degraded", "True Updating", "Degraded", true),
	Entry("then an update", "True Drifted", "True Healthy", "True Updating", "Updating", false),
	Entry("then drift", "True Drifted", "True TooFewZones", "False Settled", "Drifted", true),
	Entry("then any other warning", "True Installed", "True TooFewZones", "False Settled", "TooFewZones", true),
	Entry("is empty when all is well", "True Installed", "True Healthy", "False Settled", "", false),
)
