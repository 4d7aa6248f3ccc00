package operator

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("Installing an operator", func() {
	var (
		s          *site
		bucket, db resource
	)
	BeforeEach(func() {
		s = newSite()
		bucket, db = s.resource("Bucket", "backups"), s.resource("Database", "orders")
	})

	It("goes step by step, and resumes at each after a restart", func() {
		bucket.Secret, db.Outputs = "backups", map[string]string{"host": "self.status.host"}
		s.install(s.with(bucket, db), s.fromChart(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: controller}, spec: {
  selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: c}]}}}}`))

		s.expect("AwaitingOperator/", "Deployment "+s.home+"/controller")
		Expect(bucket.life()).To(Equal(nobody))
		s.whileStopped(func() {
			object{"apps/v1", "Deployment", s.home, "controller"}.report(`{observedGeneration: 1, replicas: 1, updatedReplicas: 1,
  readyReplicas: 1, availableReplicas: 1, conditions: [{type: Available, status: "True"}]}`)
		})

		s.expect("AwaitingComponents/", "resource 1 of 2", "Bucket")
		s.whileStopped(bucket.provide)
		s.expect("AwaitingComponents/", "has not made Secret "+s.target+"/backups")
		Expect(db.life()).To(Equal(nobody))
		object{"v1", "Secret", s.target, "backups"}.create("{}")

		s.expect("AwaitingComponents/", "resource 2 of 2", "Database")
		s.complete(db)
		Expect(s.get().Status).To(And(HaveField("Versions.App", "7.1"), HaveField("Outputs", HaveKeyWithValue("host", "db.example.com"))))
		s.expectOneEvent("Normal Ready")

		s.whileStopped(func() {})
		Consistently(s.writes.List, 2*briefly).Should(BeEmpty())
	})

	It("waits for a CRD, and copies the App's Secrets to both namespaces", func() {
		late := resource{object: object{"late.example.com/v1", "Queue", s.target, "jobs"}}
		s.install(s.fromSimpleChart(), s.with(late), func(spec *agentv1.OperatorSpec) {
			spec.Secrets = s.store([]byte(`[{"name": "cloud"}]`))
		})
		s.expect("AwaitingOperator/", "CRD of kind Queue.late.example.com")
		Expect(object{"v1", "Secret", s.home, "cloud"}.life()).To(Equal(there))
		Expect(object{"v1", "Secret", s.target, "cloud"}.life()).To(Equal(there))

		define(late.apiVersion, late.kind)
		s.complete()
		Expect(s.writes.List()).NotTo(ContainElement("DELETE /api/v1/namespaces/" + s.home + "/secrets/cloud"))
	})

	It("stops at a failed resource with its own words and one warning, and goes on once it recovers", func() {
		s.install(s.fromSimpleChart(), s.with(bucket, db))
		bucket.report("{phase: failed, message: the quota of buckets is used up}")

		s.expect("Failed/ResourceFailed", "Bucket", "the quota of buckets is used up")
		s.expectOneEvent("Warning")
		Expect(db.life()).To(Equal(nobody))
		s.complete(bucket, db)
	})

	It("fails with the reason of a chart that cannot be installed", func() {
		s.install(s.fromChart(`{{ fail "no licence" }}`), s.with(bucket))
		s.expect("Failed/ChartInvalid", "The operator's chart")
		Expect(bucket.life()).To(Equal(nobody))
	})

	It("refuses an expression that does not compile, and changes nothing", func() {
		db.Health.Failed = "self.status =="
		s.install(s.fromSimpleChart(), s.with(bucket, db))
		s.expect("Failed/Refused", "operator.resources[1].health.failed")
		Expect(s.namespace().life()).To(Equal(nobody))
	})

	It("names a resource that the API server refuses", func() {
		s.install(s.fromSimpleChart(), s.with(resource{object: object{"v1", "ConfigMap", s.target, "settings"}, size: 1}))
		s.expect("Failed/ResourceFailed", "ConfigMap "+s.target+"/settings", ".spec")
	})

	It("neither takes over nor deletes an object that is somebody else's", func() {
		theirs := resource{object: object{"v1", "ConfigMap", s.key.Namespace, "theirs"}}
		theirs.create("{}")
		s.install(s.fromSimpleChart(), s.with(theirs))
		s.expect("Failed/OwnershipConflict", "theirs")

		s.edit(removal(true))
		s.namespace().letGo()
		s.expect("gone")
		Expect(theirs.life()).To(Equal(there))
	})

	Context("that is complete", func() {
		role := resource{}
		BeforeEach(func() {
			bucket.Keep, db.size = new(true), 1
			role.object = object{"rbac.authorization.k8s.io/v1", "ClusterRole", s.target, s.target}
			s.install(s.fromSimpleChart(), s.with(bucket, db, role), func(spec *agentv1.OperatorSpec) {
				spec.Health = &agentv1.HealthPolicy{GracePeriod: new(agentv1.Duration("0s"))}
			})
			s.complete(bucket, db)
		})

		It("treats later trouble as ill health", func() {
			db.report("{phase: failed, message: the disk is full}")
			s.expect("Failed/Unhealthy", "the disk is full")
			s.complete(db)
		})

		It("repairs drift, but not under a cordon", func() {
			s.edit(func(spec *agentv1.OperatorSpec) { spec.Cordon = &agentv1.Cordon{Reason: "debugging"} })
			s.expect("Completed/Cordoned", "debugging")
			db.change("spec: {size: 9}")
			Consistently(db.spec, briefly).Should(HaveKeyWithValue("size", BeEquivalentTo(9)))

			role.delete()
			s.edit(func(spec *agentv1.OperatorSpec) { spec.Cordon = nil })
			Eventually(db.spec).Should(HaveKeyWithValue("size", BeEquivalentTo(1)))
			Eventually(role.life).Should(Equal(there))
		})

		It("keeps a change for its window, unless it changes nothing that runs", func() {
			shut := agentv1.Gate{
				Windows: []agentv1.Window{{Start: fmt.Sprintf("0 %d * * *", time.Now().UTC().Add(12*time.Hour).Hour()), Duration: "1h"}},
			}
			s.edit(s.newContent, func(spec *agentv1.OperatorSpec) { spec.Gate = shut })
			s.complete()

			db.size = 2
			s.edit(s.newContent, s.with(bucket, db, role))
			s.expect("InProgress/WaitingForWindow")
			Expect(db.spec()).To(HaveKeyWithValue("size", BeEquivalentTo(1)))

			s.edit(func(spec *agentv1.OperatorSpec) { spec.Gate = agentv1.Gate{} })
			s.complete()
			Expect(db.spec()).To(HaveKeyWithValue("size", BeEquivalentTo(2)))
		})

		It("deletes a resource that leaves the list, unless it is kept", func() {
			s.edit(s.newContent, s.with(role))
			s.expect("AwaitingComponents/", "Database", "having left")
			s.whileStopped(db.letGo)
			s.complete()
			Expect(bucket.life()).To(Equal(there))
			Expect(role.life()).To(Equal(there))
		})
	})
})
