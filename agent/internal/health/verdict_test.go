package health

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

const grace = 30 * time.Second

// timeline is one installation's verdicts as time passes.
type timeline struct {
	now     time.Time
	memory  memory
	verdict Verdict
}

func newTimeline() *timeline {
	return &timeline{now: time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)}
}

// after judges findings some time after the last, and returns the two reasons.
func (t *timeline) after(wait time.Duration, findings ...finding) string {
	t.now = t.now.Add(wait)
	t.verdict, t.memory = judge(findings, t.memory, grace, t.now)
	return t.verdict.Healthy.Reason + " " + t.verdict.Progressing.Reason
}

// restart keeps only what is stored, which is of the given content.
func (t *timeline) restart(digest string) {
	chart := &agentv1.Chart{}
	chart.Spec.Digest, chart.Status.Digest = "current", digest
	chart.Status.Conditions = []metav1.Condition{t.verdict.Healthy, t.verdict.Progressing}
	t.memory = recall(chart)
}

func named(name string, f finding) finding {
	f.ref = watch.Ref{GroupVersionKind: schema.GroupVersionKind{Kind: "Deployment"}, Namespace: "shop", Name: name}
	return f
}

var _ = Describe("The verdict on an installation", func() {
	var (
		well     = named("web", finding{})
		starting = named("web", finding{state: down, progressing: true, detail: detailUnavailable, hint: "pod web-1 is not ready"})
		crashing = named("web", finding{state: down, progressing: true, detail: detailUnavailable, cause: "pod web-1 keeps crashing"})
		updating = named("web", finding{progressing: true, detail: detailUpdating})
		blocked  = named("web", finding{progressing: true, detail: detailUpdating, cause: "pod web-2 cannot pull"})
		missing  = named("web", finding{state: failed, detail: "is missing"})
		unread   = named("db", finding{state: unreadable, detail: "could not be read"})
		t        *timeline
	)
	BeforeEach(func() { t = newTimeline() })

	It("is Unknown before anything is created", func() {
		Expect([]metav1.Condition{NotCreated().Healthy, NotCreated().Progressing}).To(HaveEach(And(
			HaveField("Status", metav1.ConditionUnknown), HaveField("Reason", agentv1.ReasonNotCreated))))
	})

	It("does not call a slow start a failure, until it has got nowhere for ten minutes", func() {
		Expect(t.after(0, starting)).To(Equal("Starting Updating"))
		Expect(t.after(9*time.Minute, starting)).To(Equal("Starting Updating"))
		Expect(t.after(time.Minute, starting)).To(Equal("Unhealthy Stuck"))
		Expect(t.verdict.Healthy.Message).To(Equal("Deployment shop/web has too few ready pods: pod web-1 is not ready"))
	})

	It("shows a cause at once, and holds it against new content after the grace period", func() {
		Expect(t.after(0, crashing)).To(Equal("Starting Updating"))
		Expect(t.verdict.Healthy.Message).To(ContainSubstring("pod web-1 keeps crashing"))
		Expect(t.verdict.RecheckIn).To(Equal(grace))
		Expect(t.after(grace, crashing)).To(Equal("Unhealthy Stuck"))
	})

	It("turns False only after the grace period, and recovers at once", func() {
		Expect(t.after(0, well)).To(Equal("Healthy Settled"))
		Expect(t.verdict.RecheckIn).To(BeZero())
		Expect(t.after(time.Hour, missing)).To(Equal("Degraded Settled"))
		Expect(t.verdict.Healthy).To(And(HaveField("Status", metav1.ConditionTrue), HaveField("Message", "Deployment shop/web is missing")))
		Expect(t.after(20*time.Second, missing)).To(Equal("Degraded Settled"))
		Expect(t.verdict.RecheckIn).To(Equal(10 * time.Second))
		Expect(t.after(10*time.Second, missing)).To(Equal("Unhealthy Settled"))
		Expect(t.after(0, well)).To(Equal("Healthy Settled"))
		Expect(t.after(0, missing)).To(Equal("Degraded Settled"))
	})

	It("is Healthy and Progressing during an update, however long it keeps moving", func() {
		for step := range 5 {
			moving := updating
			moving.position = fmt.Sprint(step)
			Expect(t.after(9*time.Minute, moving)).To(Equal("Healthy Updating"))
		}
	})

	It("calls an update stuck while its old pods serve", func() {
		Expect(t.after(0, blocked)).To(Equal("Healthy Updating"))
		Expect(t.after(grace, blocked)).To(Equal("Healthy Stuck"))
		Expect(t.verdict.Progressing.Message).To(Equal("The update is stuck. Deployment shop/web is updating: pod web-2 cannot pull"))
	})

	It("does not add up the passing troubles of different pods", func() {
		for pod := range 5 {
			passing := updating
			passing.cause = fmt.Sprint("pod ", pod, " is unschedulable")
			Expect(t.after(20*time.Second, passing)).To(Equal("Healthy Updating"))
		}
	})

	It("never calls a long Job stuck", func() {
		running := inspect(object("Job", `status: {active: 1}`), nil)
		t.after(0, running)
		Expect(t.after(100*time.Hour, running)).To(Equal("Healthy Updating"))
	})

	It("is Unknown when an object cannot be read, unless another is known to have failed", func() {
		t.after(0, well)
		Expect(t.after(0, well, unread)).To(Equal("Unreadable Unreadable"))
		Expect(t.after(0, missing, unread)).To(Equal("Unreadable Unreadable"))
		Expect(t.after(grace, missing, unread)).To(Equal("Unhealthy Unreadable"))
	})

	It("gives new content no grace for the health of the old", func() {
		t.after(0, well)
		t.restart("earlier")
		Expect(t.after(0, missing)).To(Equal("Unhealthy Settled"))
	})

	DescribeTable("stays the same across a restart",
		func(findings ...finding) {
			for _, f := range findings {
				t.after(time.Minute, f)
			}
			before := t.verdict
			t.restart("current")
			t.after(time.Second, findings[len(findings)-1])
			Expect(t.verdict).To(And(HaveField("Healthy", before.Healthy), HaveField("Progressing", before.Progressing)))
		},
		Entry("when healthy", well),
		Entry("when starting", starting),
		Entry("when degraded", well, missing),
		Entry("when unhealthy", well, starting, starting),
		Entry("when it never came up", crashing, crashing),
		Entry("when stuck", blocked, blocked),
	)

	It("names five objects, those with a cause first, and counts the rest", func() {
		findings := []finding{named("z", missing)}
		for n := range 9 {
			findings = append(findings, named(fmt.Sprint(9-n), finding{state: down, detail: "is down"}))
		}
		t.after(0, findings...)
		Expect(t.verdict.Healthy.Message).To(Equal("Deployment shop/z is missing. Deployment shop/1 is down. Deployment shop/2 is down. " +
			"Deployment shop/3 is down. Deployment shop/4 is down. And 5 more"))
	})

	Describe("for any findings", func() {
		anyFindings := rapid.Custom(func(rt *rapid.T) []finding {
			findings := make([]finding, rapid.IntRange(0, 8).Draw(rt, "count"))
			for n := range findings {
				findings[n] = named(fmt.Sprint(n),
					rapid.SampledFrom([]finding{well, well, well, starting, crashing, updating, missing, unread}).Draw(rt, "finding"))
				if findings[n].cause != "" {
					findings[n].cause = strings.Repeat(rapid.StringN(1, 9, -1).Draw(rt, "cause"), 200)
				}
			}
			return findings
		})

		It("is short, printable, and the same in any order", func() {
			for seed := range 200 {
				findings := anyFindings.Example(seed)
				one, other := newTimeline(), newTimeline()
				one.after(0, findings...)
				other.after(0, rapid.Permutation(findings).Example(seed)...)
				Expect(other.verdict).To(Equal(one.verdict))
				for _, message := range []string{one.verdict.Healthy.Message, one.verdict.Progressing.Message} {
					Expect(len(message)).To(BeNumerically("<=", messaging.MaxMessage))
					Expect(strings.IndexFunc(message, unicode.IsControl)).To(Equal(-1))
				}
			}
		})

		It("does not make content ready before all its objects have been well at once", func() {
			for seed := range 200 {
				t, everWell := newTimeline(), false
				for _, findings := range rapid.SliceOfN(anyFindings, 6, 6).Example(seed) {
					allWell := true
					for _, f := range findings {
						allWell = allWell && f.well()
					}
					everWell = everWell || allWell
					t.after(10*time.Second, findings...)
					if t.verdict.Healthy.Status == metav1.ConditionTrue && t.verdict.Progressing.Status == metav1.ConditionFalse {
						Expect(everWell).To(BeTrue(), "seed %d", seed)
					}
				}
			}
		})
	})
})
