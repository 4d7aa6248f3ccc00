package access

import (
	"flag"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/grant"
	"pennant.dev/pennant/messaging"
)

func TestAccess(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Access")
}

var start = time.Date(2026, time.March, 2, 3, 0, 0, 0, time.UTC)

// grantable is a request that nothing stands against.
func grantable() inputs {
	target := agentv1.AccessTarget{Kind: "Deployment", Namespace: "web", Name: "web"}
	return inputs{
		request: &fleetv1.AccessRequest{
			ObjectMeta: metav1.ObjectMeta{UID: "1", CreationTimestamp: metav1.NewTime(start), Annotations: map[string]string{}},
			Spec:       fleetv1.AccessRequestSpec{Requester: "alice", Groups: []string{"oncall"}, Key: "U"},
		},
		template: compile(&fleetv1.AccessTemplate{Spec: fleetv1.AccessTemplateSpec{
			Clusters: fleetv1.ClusterSelector{All: true}, Target: target, AllowedGroups: []string{"oncall"}, Mode: agentv1.AccessExec,
		}}, grant.AdminScope),
		cluster: &fleetv1.Cluster{Status: fleetv1.ClusterStatus{Conditions: []metav1.Condition{
			{Type: fleetv1.ConditionConnected, Status: metav1.ConditionTrue},
			{Type: fleetv1.ConditionAPIAvailable, Status: metav1.ConditionTrue},
		}}},
		report: messaging.AccessReport{Targets: []messaging.TargetReport{{AccessTarget: target, Found: true}}},
	}
}

var _ = Describe("A request", func() {
	DescribeTable("is given no time yet, or none at all,",
		func(spoil func(*inputs), after time.Duration, phase fleetv1.AccessPhase, reason string) {
			s := grantable()
			spoil(&s)
			Expect(decide(s, start.Add(after))).To(And(
				HaveField("Phase", phase), HaveField("Conditions", ConsistOf(HaveField("Reason", reason))),
				HaveField("ExpiresAt", BeNil())))
		},
		Entry("on a silent cluster", func(s *inputs) {
			s.cluster.Status.Conditions = nil
		}, time.Hour, fleetv1.AccessPending, fleetv1.ReasonSilent),
		Entry("before the agent has looked", func(s *inputs) {
			s.report.Targets = nil
		}, time.Hour, fleetv1.AccessPending, fleetv1.ReasonTargetUnverified),
		Entry("after waiting a day", func(*inputs) {}, 24*time.Hour, fleetv1.AccessExpired, agentv1.ReasonAccessExpired),
		Entry("on a cluster with too many", func(s *inputs) {
			s.openGrants = messaging.MaxGrants
		}, time.Hour, fleetv1.AccessDenied, fleetv1.ReasonLimitExceeded),
		Entry("from a system user", func(s *inputs) {
			s.request.Spec.Requester = "system:admin"
		}, time.Hour, fleetv1.AccessDenied, fleetv1.ReasonNotAllowed),
		Entry("if its requester approved it", func(s *inputs) {
			s.template.Spec.RequireApproval, s.request.Annotations[fleetv1.AnnotationApprovedBy] = true, "alice"
		}, time.Hour, fleetv1.AccessPending, fleetv1.ReasonAwaitingApproval),
		Entry("if it names a pod to clone", func(s *inputs) {
			s.template.Spec.Mode, s.request.Spec.Pod = agentv1.AccessClone, "web-0"
		}, time.Hour, fleetv1.AccessDenied, agentv1.ReasonPodNotInTarget),
	)

	It("never outlives its expiry or revocation, nor changes its record, whatever its cluster reports", func() {
		Expect(flag.Set("rapid.seed", "20261")).To(Succeed())
		Expect(flag.Set("rapid.nofailfile", "true")).To(Succeed())
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g, s, now := NewWithT(t), grantable(), start
			s.request.Status = decide(s, now)
			for step := range 20 {
				switch rapid.IntRange(0, 9).Draw(t, "event") {
				case 0:
					s.request.Annotations[fleetv1.AnnotationRevokedBy] = "bob"
				case 1:
					s.template = nil
				case 2, 3:
					now = now.Add(time.Duration(rapid.IntRange(1, 30).Draw(t, "minutes")) * time.Minute)
				default:
					s.report.Grants = []messaging.GrantReport{anyReport(t, now, step)}
				}
				was, is := s.request.Status, decide(s, now)
				s.request.Status = is

				g.Expect(is.ExpiresAt.Time).To(Equal(start.Add(time.Hour)))
				g.Expect(decide(s, now)).To(Equal(is), "at rest, nothing changes")
				g.Expect(is.Commands[:len(was.Commands)]).To(HaveExactElements(was.Commands))
				if was.Pod != "" {
					g.Expect(is.Pod).To(Equal(was.Pod))
				}
				if was.Phase.Over() {
					g.Expect(is.Phase).To(Equal(was.Phase))
				}
				if s.request.Withdrawn() || s.template == nil || !now.Before(is.ExpiresAt.Time) {
					g.Expect(allowsSessions(s.request)).To(BeFalse())
					g.Expect(desiredGrant(s.request, s.cluster, nil).Withdrawn).To(BeTrue())
				}
			}
		})
	})
})

func anyReport(t *rapid.T, now time.Time, step int) messaging.GrantReport {
	report := messaging.GrantReport{
		Request: "1", From: rapid.IntRange(0, 4).Draw(t, "from"), More: rapid.Bool().Draw(t, "more"),
		Reason: rapid.SampledFrom([]string{"Granting", "Granted", "Granted", "Granted", "Revoked", "Expired"}).Draw(t, "reason"),
	}
	report.Pod, report.StartedAt = rapid.SampledFrom([]string{"", "web-0", "web-1"}).Draw(t, "pod"), new(metav1.NewTime(now))
	for range rapid.IntRange(0, 3).Draw(t, "commands") {
		report.Commands = append(report.Commands, agentv1.AccessCommand{StartedAt: metav1.NewTime(now.Add(time.Duration(step)))})
	}
	return report
}
