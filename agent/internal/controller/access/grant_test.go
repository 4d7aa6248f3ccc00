package access_test

import (
	"io"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	msgexec "pennant.dev/pennant/messaging/exec"
)

var _ = Describe("A grant", func() {
	BeforeEach(database)

	granted := func(duration time.Duration) messaging.DesiredGrant {
		GinkgoHelper()
		grant := desiredGrant(duration)
		send(grant)
		Eventually(reported).Should(haveReason(agentv1.ReasonGranted, HaveField("Pod", "db-0")))
		Expect(rights()).To(Equal(2))
		grant.Pending, grant.Terms = false, nil
		send(grant)
		return grant
	}
	run := func(grant messaging.DesiredGrant, program string) error {
		_, err := manager.Run(ctx, grant.Request, messaging.Command{Exec: []string{program}},
			msgexec.Streams{Stdout: io.Discard, Stderr: io.Discard})
		return err
	}

	DescribeTable("ends on time across a restart, and is recorded by the hub's clock, when the agent's is", func(skew time.Duration) {
		startAgent(skew)
		grant := desiredGrant(5 * time.Second)
		expiry := grant.Terms.ExpiresAt.Time
		send(grant)
		Eventually(rights).Should(Equal(2))
		stopAgent()
		startAgent(skew)

		Eventually(rights).Should(BeZero())
		Expect(time.Now()).To(BeTemporally("~", expiry.Add(2*time.Second), 2100*time.Millisecond))
		Eventually(reported).
			Should(haveReason(agentv1.ReasonAccessExpired, HaveField("EndedAt.Time", BeTemporally("~", expiry, 5*time.Second))))
	},
		Entry("an hour fast", time.Hour),
		Entry("an hour slow", -time.Hour),
	)

	It("ends at once if the clock was set back while the agent was down", func() {
		startAgent(time.Hour)
		granted(10 * time.Minute)
		stopAgent()
		startAgent(0)
		Eventually(reported).Should(haveReason(agentv1.ReasonAccessExpired))
		Expect(rights()).To(BeZero())
	})

	It("gives nothing if it arrives after its expiry", func() {
		startAgent(-time.Hour)
		grant := desiredGrant(-time.Second)
		send(grant)
		Eventually(reported).Should(haveReason(agentv1.ReasonAccessExpired, HaveField("Pod", ""), HaveField("StartedAt", BeNil())))
		Expect(rights()).To(BeZero())
		Expect(run(grant, "sh")).To(MatchError("The access has expired"))
	})

	It("ends when the hub no longer names it", func() {
		startAgent(0)
		granted(time.Hour)
		send()
		Eventually(rights).Should(BeZero())
		Expect(reported()).To(BeEmpty())
	})

	It("ends for good if it is deleted at the site, even while the agent is down", func() {
		startAgent(0)
		grant := granted(time.Hour)
		stopAgent()
		Expect(cluster.Delete(ctx, grantNamed(grant.Request))).To(Succeed())
		startAgent(0)
		Eventually(rights).Should(BeZero())
		send(grant)
		Expect(reported()).To(haveReason(agentv1.ReasonAccessRevoked))
	})

	It("puts a command on record before it runs, hands the record over in parts, and runs none that it has no room for", func() {
		startAgent(0)
		grant := granted(time.Hour)
		// The pod is on no node, which the API server says only to a user who may enter it.
		Eventually(run).WithArguments(grant, "first").Should(MatchError(ContainSubstring("does not have a host assigned")))
		Expect(reported()).
			To(ConsistOf(HaveField("Commands", ContainElement(And(HaveField("Exec", ConsistOf("first")), HaveField("Container", "main"))))))

		stored := grantNamed(grant.Request)
		Expect(cluster.Get(ctx, client.ObjectKeyFromObject(stored), stored)).To(Succeed())
		for len(stored.Status.Commands) < agentv1.MaxCommands {
			stored.Status.Commands = append(stored.Status.Commands, stored.Status.Commands[0])
		}
		Expect(cluster.Status().Update(ctx, stored)).To(Succeed())
		Expect(run(grant, "one too many")).To(MatchError(ContainSubstring("the record of this request is full")))

		grant.Recorded = 10
		send(grant)
		Expect(reported()).
			To(ConsistOf(And(HaveField("From", 10), HaveField("Commands", HaveLen(messaging.CommandsPerReport)), HaveField("More", true))))
	})

	It("gives a pod of no other workload, whether or not it exists", func() {
		startAgent(0)
		Expect(cluster.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "a-stranger", Labels: map[string]string{"app": "db"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "vault"}}},
		})).To(Succeed())
		for _, pod := range []string{"a-stranger", "nonesuch"} {
			grant := desiredGrant(time.Hour)
			grant.Terms.Pod = pod
			send(grant)
			Eventually(reported).Should(haveReason(agentv1.ReasonPodNotInTarget))
			Expect(rights()).To(BeZero())
		}
		granted(time.Hour)
	})
})
