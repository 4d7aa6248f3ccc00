package health

import (
	"context"
	"errors"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("The check of one object", func() {
	const (
		available = `{type: Available, status: "True"}`
		deadline  = `{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}`
		three     = `spec: {replicas: 3}, `
		rolling   = `currentRevision: a, updateRevision: b`
	)
	counts := func(generation, replicas, updated, ready int, more string) string {
		return fmt.Sprintf(
			`status: {observedGeneration: %d, replicas: %d, updatedReplicas: %d, readyReplicas: %d, availableReplicas: %[4]d, %s}`,
			generation, replicas, updated, ready, more)
	}
	daemons := func(generation, updated, ready int) string {
		return fmt.Sprintf(`status: {observedGeneration: %d, desiredNumberScheduled: 10, currentNumberScheduled: 10, updatedNumberScheduled: %d, numberAvailable: %d, numberReady: %[3]d}`,
			generation, updated, ready)
	}

	DescribeTable("finds",
		func(kind, fields, want string) { Expect(outcome(inspect(object(kind, fields), nil))).To(Equal(want)) },
		Entry("a complete Deployment serving", "Deployment", three+counts(2, 3, 3, 3, `conditions: [`+available+`]`), "serving"),
		Entry("a Deployment with an unobserved generation progressing", "Deployment",
			three+counts(1, 3, 3, 3, `conditions: [`+available+`]`), "serving, progressing"),
		Entry("a Deployment with old replicas progressing", "Deployment",
			three+counts(2, 4, 3, 3, `conditions: [`+available+`]`), "serving, progressing"),
		Entry("an Available Deployment with no pod down", "Deployment",
			counts(2, 1, 1, 0, `conditions: [`+available+`]`), "down, progressing"),
		Entry("a Deployment scaled to nothing serving", "Deployment",
			`spec: {replicas: 0}, `+counts(2, 0, 0, 0, `conditions: [`+available+`]`), "serving"),
		Entry("a Deployment past its deadline down", "Deployment",
			three+counts(2, 4, 1, 3, `conditions: [`+available+`, `+deadline+`]`), "down, progressing"),
		Entry("no fault in the deadline of an earlier spec", "Deployment",
			three+counts(1, 4, 1, 3, `conditions: [`+available+`, `+deadline+`]`), "serving, progressing"),
		Entry("a Deployment with a replica failure down", "Deployment",
			three+counts(2, 2, 2, 2, `conditions: [`+available+`, {type: ReplicaFailure, status: "True"}]`), "down, progressing"),

		Entry("a StatefulSet that lacks a pod down", "StatefulSet", three+counts(2, 3, 3, 2, ``), "down"),
		Entry("a StatefulSet in mid-roll serving", "StatefulSet", three+counts(2, 3, 1, 2, rolling), "serving, progressing"),
		Entry("a StatefulSet progressing until its last pod is ready", "StatefulSet",
			three+counts(2, 3, 3, 2, rolling), "serving, progressing"),
		Entry("a StatefulSet that lacks two pods in a roll down", "StatefulSet", three+counts(2, 3, 1, 1, rolling), "down, progressing"),
		Entry("a StatefulSet whose only pod is restarting down", "StatefulSet", counts(2, 1, 1, 0, rolling), "down, progressing"),
		Entry("a StatefulSet at its partition settled", "StatefulSet",
			`spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, `+counts(2, 3, 1, 3, rolling), "serving"),
		Entry("an OnDelete StatefulSet settled", "StatefulSet",
			`spec: {replicas: 3, updateStrategy: {type: OnDelete}}, `+counts(2, 3, 0, 3, rolling), "serving"),

		Entry("a DaemonSet that lacks a pod down", "DaemonSet", daemons(2, 10, 9), "down"),
		Entry("a DaemonSet within maxUnavailable serving", "DaemonSet",
			`spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 25%}}}, `+daemons(2, 4, 7), "serving, progressing"),
		Entry("a DaemonSet beyond maxUnavailable down", "DaemonSet", daemons(2, 4, 8), "down, progressing"),
		Entry("a DaemonSet with an unobserved generation progressing", "DaemonSet", daemons(1, 10, 10), "serving, progressing"),

		Entry("a running Job progressing", "Job", `status: {active: 1}`, "serving, progressing"),
		Entry("a complete Job settled", "Job", `status: {conditions: [{type: Complete, status: "True"}]}`, "serving"),
		Entry("a failed Job failed", "Job", `status: {conditions: [{type: Failed, status: "True"}]}`, "failed"),
		Entry("a starting Pod progressing", "Pod", `status: {phase: Pending}`, "down, progressing"),
		Entry("a ready Pod serving", "Pod", `status: {conditions: [{type: Ready, status: "True"}]}`, "serving"),
		Entry("a Pod that succeeded serving", "Pod", `status: {phase: Succeeded}`, "serving"),
		Entry("a plain Service serving", "Service", `spec: {}`, "serving"),
		Entry("a LoadBalancer with no address down", "Service", `spec: {type: LoadBalancer}`, "down"),
		Entry("a LoadBalancer with an address serving", "Service",
			`spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{hostname: a}]}}`, "serving"),
		Entry("a bound claim serving", "PersistentVolumeClaim", `status: {phase: Bound}`, "serving"),
		Entry("a pending claim down", "PersistentVolumeClaim", `status: {phase: Pending}`, "down"),
		Entry("an established definition serving", "CustomResourceDefinition",
			`status: {conditions: [{type: Established, status: "True"}]}`, "serving"),
		Entry("a new definition down", "CustomResourceDefinition", `status: {}`, "down"),
		Entry("an available APIService serving", "APIService", `status: {conditions: [`+available+`]}`, "serving"),
		Entry("an APIService with no backend down", "APIService", `status: {conditions: [{type: Available, status: "False"}]}`, "down"),

		Entry("a healthy Rollout serving", "Rollout", `status: {observedGeneration: "2", phase: Healthy}`, "serving"),
		Entry("a paused Rollout progressing", "Rollout", `status: {observedGeneration: "2", phase: Paused}`, "serving, progressing"),
		Entry("a Rollout with an unobserved generation progressing", "Rollout",
			`status: {observedGeneration: "1", phase: Healthy, conditions: [`+available+`]}`, "serving, progressing"),
		Entry("a degraded Rollout failed", "Rollout", `status: {observedGeneration: "2", phase: Degraded}`, "failed"),

		Entry("another kind with no status serving", "Widget", `spec: {}`, "serving"),
		Entry("another kind that is not Ready down", "Widget",
			`status: {conditions: [{type: Ready, status: "False"}]}`, "down, progressing"),
		Entry("another kind that is Stalled failed", "Widget", `status: {conditions: [{type: Stalled, status: "True"}]}`, "failed"),
		Entry("no fault in a hash for a generation", "Widget", `status: {observedGeneration: abc}`, "serving"),
		Entry("a status of the wrong shape unreadable", "Service", `status: {conditions: fine}`, "unreadable"),
	)

	It("tells a missing object from one that could not be read", func() {
		Expect(outcome(inspect(watch.Object{}, nil))).To(Equal("failed"))
		Expect(outcome(inspect(watch.Object{Err: context.DeadlineExceeded}, nil))).To(Equal("unreadable"))
		Expect(inspect(watch.Object{Err: errors.New("from port 4711")}, nil)).
			To(Equal(inspect(watch.Object{Err: errors.New("from port 4712")}, nil)))
	})

	It("takes an object that is being deleted for down", func() {
		leaving := object("Service", `spec: {}`)
		leaving.Live.SetDeletionTimestamp(new(metav1.Now()))
		Expect(outcome(inspect(leaving, nil))).To(Equal("down, progressing"))
	})

	It("is skipped by an annotation", func() {
		broken := object("Pod", `status: {phase: Failed}`)
		Expect(Optional(broken.Live)).To(BeFalse())
		broken.Live.SetAnnotations(map[string]string{"pennant.dev/skip-health-check": "true"})
		Expect(outcome(inspect(broken, nil))).To(Equal("serving"))
		Expect(Optional(broken.Live)).To(BeTrue())
	})

	It("lets a Job vanish only if it was meant to", func() {
		Expect(Optional(object("Job", `spec: {ttlSecondsAfterFinished: 0}`).Live)).To(BeTrue())
		Expect(Optional(object("Job", `spec: {}`).Live)).To(BeFalse())
	})
})

var _ = Describe("An App's healthChecks", func() {
	check := func(healthy, progressing, fields string) finding {
		GinkgoHelper()
		compiled, err := compile([]agentv1.HealthCheck{{Group: "example.com", Kind: "Widget", Healthy: healthy, Progressing: progressing}})
		Expect(err).NotTo(HaveOccurred())
		return inspect(object("Widget", fields), compiled)
	}

	DescribeTable("find a Widget",
		func(fields, want string) {
			Expect(outcome(check(`self.status.phase == "Up"`, `self.status.phase == "Rising"`, fields))).To(Equal(want))
		},
		Entry("serving, whatever kstatus would say", `status: {phase: Up, conditions: [{type: Ready, status: "False"}]}`, "serving"),
		Entry("progressing", `status: {phase: Rising}`, "down, progressing"),
		Entry("down", `status: {phase: Sunk}`, "down"),
		Entry("not yet up while it has no status", `spec: {}`, "down"),
		Entry("not yet up while its status is of an earlier spec", `status: {phase: Up, observedGeneration: 1}`, "down, progressing"),
	)

	It("stop at the cost limit", func() {
		const ten = "[0,1,2,3,4,5,6,7,8,9]"
		f := check(fmt.Sprintf(`%s.all(a, %[1]s.all(b, %[1]s.all(c, %[1]s.all(d, %[1]s.all(e, %[1]s.all(f, a+f >= 0))))))`, ten),
			"", `spec: {}`)
		Expect(outcome(f)).To(Equal("failed"))
		Expect(f.quote).To(ContainSubstring("costs more than the limit"))
	})

	It("fail on a result that is not true or false", func() {
		Expect(check(`self.kind`, "", `spec: {}`).quote).To(Equal("it gives string, not true or false"))
	})

	DescribeTable("are refused, naming the field,",
		func(second agentv1.HealthCheck, want string) {
			Expect(Validate([]agentv1.HealthCheck{{Kind: "A", Healthy: "true"}, second})).To(MatchError(HavePrefix(want)))
		},
		Entry("for bad syntax", agentv1.HealthCheck{Kind: "B", Healthy: "self."}, "healthChecks[1].healthy: line 1"),
		Entry("for the wrong type", agentv1.HealthCheck{Kind: "B", Healthy: "true", Progressing: "1"},
			"healthChecks[1].progressing: must give true or false"),
		Entry("for a kind that is named twice", agentv1.HealthCheck{Kind: "A", Healthy: "true"}, "healthChecks[1]: A has a check already"),
	)
})
