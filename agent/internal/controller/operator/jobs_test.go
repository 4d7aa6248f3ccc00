package operator

import (
	"encoding/json"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("A resource that is a Job with a TTL", func() {
	const (
		times     = `startTime: "2026-01-01T00:00:00Z"`
		succeeded = `{` + times + `, completionTime: "2026-01-01T00:00:01Z", succeeded: 1,
  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}`
		failed = `{` + times + `, failed: 1,
  conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True", message: no such table}]}`
	)
	var (
		s   *site
		job object
		db  resource
	)
	// withJob lists the Job, and then a database.
	withJob := func(image string) option {
		return func(spec *agentv1.OperatorSpec) {
			s.with(resource{object: job}, db)(spec)
			last, err := json.Marshal(db.empty())
			Expect(err).NotTo(HaveOccurred())
			spec.Objects = s.store(fmt.Appendf(nil, `[{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"},
  "spec": {"ttlSecondsAfterFinished": 0,
    "template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "c", "image": %q}]}}}}, %s]`,
				image, last))
		}
	}
	// finish plays the Job controller, and then the one that collects finished Jobs.
	finish := func(status string) {
		GinkgoHelper()
		job.report(status)
		Expect(cluster.Delete(ctx, job.empty(), client.PropagationPolicy("Background"))).To(Succeed())
	}
	BeforeEach(func() {
		s = newSite()
		job, db = object{"batch/v1", "Job", s.target, "migrate"}, s.resource("Database", "orders")
		s.install(s.fromSimpleChart(), withJob("v1"))
		s.expect("AwaitingComponents/", "resource 1 of 2")
	})

	It("runs once, and again only when it changes", func() {
		finish(succeeded)
		s.complete(db)
		s.whileStopped(func() {})
		s.edit(s.newContent)
		s.complete()
		Consistently(job.life, briefly).Should(Equal(nobody))

		s.edit(s.newContent, withJob("v2"))
		Eventually(job.life).Should(Equal(there))
	})

	It("stays failed once it has been deleted", func() {
		finish(failed)
		s.expect("Failed/ResourceFailed", "has been deleted", "no such table")
		Expect(job.life()).To(Equal(nobody))
		Expect(db.life()).To(Equal(nobody))
	})
})
