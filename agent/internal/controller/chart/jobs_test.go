package chart_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("A Job with ttlSecondsAfterFinished", func() {
	withAgent()

	theJob := object{"batch/v1", "Job", "migrate"}
	job := func(image, version string) string {
		return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, labels: {version: %q} },
  spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: job, image: %s}]} } } }`, version, image)
	}
	// release has the Job, and a version that is no part of it.
	release := func(image, version string) option {
		return manifests(job(image, version), configMap("settings", "version: "+version))
	}
	// The specs play the Job controller, and the controller that deletes finished Jobs.
	const (
		succeeded = `startTime: "2026-03-02T12:00:00Z", completionTime: "2026-03-02T12:00:01Z", succeeded: 1,
  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]`
		failed = `startTime: "2026-03-02T12:00:00Z", failed: 1,
  conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True", message: too many retries}]`
	)
	remove := func() {
		GinkgoHelper()
		Expect(cluster.Delete(ctx, theJob.blank(), client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
	}
	finish := func(status string) {
		GinkgoHelper()
		Eventually(theJob.exists).Should(BeTrue())
		theJob.report(status)
		remove()
	}
	beUnhealthy := func(words ...string) OmegaMatcher {
		return say(metav1.ConditionFalse, agentv1.ReasonUnhealthy, words...)
	}

	It("keeps its App unhealthy if it failed, through restarts and other changes, until it changes itself", func() {
		web := create("web", release("a", "v1"), gracePeriod("1ms")).expectInstalled()
		finish(failed)
		Eventually(web.healthy).
			Should(beUnhealthy("Job "+target+"/migrate failed, and has been deleted: too many retries", "to run it again"))

		agent.stop()
		agent.start()
		Expect(web.change(release("a", "v2")).expectInstalled().healthy()).To(beUnhealthy("too many retries"))
		Expect(theJob.exists()).To(BeFalse())

		web.change(release("b", "v2")).expectInstalled()
		Expect(web.ready()).To(BeFalse())
		finish(succeeded)
		Eventually(web.ready).Should(BeTrue())
	})

	It("does not run again if it succeeded, until it changes itself", func() {
		web := create("web", release("a", "v1")).expectInstalled()
		finish(succeeded)
		Eventually(web.ready).Should(BeTrue())

		agent.stop()
		agent.start()
		Expect(web.change(release("a", "v2")).expectInstalled().ready()).To(BeTrue())
		Consistently(theJob.exists, briefly).Should(BeFalse())

		web.change(manifests(strings.Replace(job("a", "v2"), "labels:", "annotations: {run: again}, labels:", 1))).expectInstalled()
		Expect(theJob.exists()).To(BeTrue())
	})

	It("is seen to finish while a hook still holds up the install", func() {
		hook := strings.Replace(hookJob("post-install", ""), "name: migrate", "name: notify", 1)
		web := create("web", chartOf(files{"templates/job.yaml": job("a", "v1"), "templates/hook.yaml": hook}))
		finish(succeeded)

		notify := object{"batch/v1", "Job", "notify"}
		Eventually(notify.exists).Should(BeTrue())
		notify.report(succeeded)
		Eventually(web.ready).Should(BeTrue())
	})

	It("is not repeated when an install that failed for another reason is put right", func() {
		web := create("web", manifests(job("a", "v1"), configMap("settings", "'bad key': x"))).expectFailure(agentv1.ReasonInstallFailed)
		finish(succeeded)

		Eventually(web.change(release("a", "v1")).ready).Should(BeTrue())
		Expect(theJob.exists()).To(BeFalse())
	})

	Context("that goes while the agent is stopped", func() {
		var (
			web *app
			was corev1.ObjectReference
		)
		BeforeEach(func() {
			web = create("web", release("a", "v1"), gracePeriod("1ms")).expectInstalled()
			live, err := theJob.read()
			Expect(err).NotTo(HaveOccurred())
			was = corev1.ObjectReference{Kind: "Job", Namespace: target, Name: theJob.name, UID: live.GetUID()}
			agent.stop()
			remove()
		})
		recordEvent := func(reason string) {
			GinkgoHelper()
			event := &corev1.Event{
				ObjectMeta: metav1.ObjectMeta{Namespace: target, GenerateName: "job-"}, InvolvedObject: was, Reason: reason,
			}
			Expect(cluster.Create(ctx, event)).To(Succeed())
		}

		It("is taken to have succeeded if its events say so", func() {
			recordEvent("Completed")
			agent.start()
			Eventually(web.ready).Should(BeTrue())
		})

		It("is taken to have failed if its events say so", func() {
			recordEvent(batchv1.JobReasonDeadlineExceeded)
			agent.start()
			Eventually(web.healthy).Should(beUnhealthy("failed", batchv1.JobReasonDeadlineExceeded))
		})

		It("is neither trusted nor run again if nothing says how it ended", func() {
			was.UID = "an-earlier-run"
			recordEvent("Completed")
			agent.start()
			Eventually(web.healthy).Should(beUnhealthy("did not see it finish"))

			Expect(web.change(release("a", "v2")).expectInstalled().ready()).To(BeFalse())
			Expect(theJob.exists()).To(BeFalse())
		})

		It("is left alone if it ran under an agent that remembered no Jobs", func() {
			stored := web.get()
			stored.Status.Jobs = nil
			Expect(cluster.Status().Update(ctx, stored)).To(Succeed())
			agent.start()
			Eventually(web.ready).Should(BeTrue())

			Expect(web.change(release("a", "v2")).expectInstalled().ready()).To(BeTrue())
			Expect(theJob.exists()).To(BeFalse())
		})
	})
})
