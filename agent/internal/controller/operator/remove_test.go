package operator

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("Removing an operator", func() {
	var (
		s                 *site
		bucket, db, cache resource
	)
	BeforeEach(func() {
		s = newSite()
		bucket, db, cache = s.resource("Bucket", "backups"), s.resource("Database", "orders"), s.resource("Cache", "sessions")
		bucket.Keep = new(true)
		s.install(s.fromSimpleChart(), s.with(bucket, db, cache), teardown("Database", "Cache", "Bucket"))
		s.complete(bucket, db, cache)
	})
	deleteChart := func() {
		Expect(cluster.DeleteAllOf(ctx, &agentv1.Chart{}, client.InNamespace(s.key.Namespace))).To(Succeed())
	}

	It("goes kind by kind, resumes at each step after a restart, and leaves what is kept", func() {
		s.controller().change("metadata: {finalizers: [example.com/slow]}")
		s.edit(removal(false))

		s.expect("InProgress/Uninstalling", "Database")
		Consistently(cache.life, briefly).Should(Equal(there))
		s.whileStopped(db.letGo)

		s.expect("InProgress/Uninstalling", "Cache")
		Expect(db.life()).To(Equal(nobody))
		Expect(s.controller().life()).To(Equal(there))
		s.whileStopped(cache.letGo)

		s.expect("InProgress/Uninstalling", "Uninstalling the operator", "ConfigMap")
		Expect(s.namespace().life()).To(Equal(there))
		s.whileStopped(s.controller().letGo)

		s.expect("gone")
		Expect(s.namespace().life()).To(Equal(there))
		Expect(bucket.life()).To(Equal(there))
	})

	It("deletes what is kept, in its turn, when asked to delete data", func() {
		s.edit(removal(true))
		db.letGo()
		s.expect("InProgress/Uninstalling", "Cache")
		Expect(bucket.life()).To(Equal(there))
		cache.letGo()
		bucket.letGo()
		s.namespace().letGo()
		s.expect("gone")
	})

	It("is blocked by others' objects of its kinds, which it names and leaves", func() {
		theirs := object{provider, "Database", s.key.Namespace, "theirs"}
		theirs.create("{}")
		s.edit(removal(false))
		db.letGo()
		cache.letGo()

		s.expect("InProgress/RemovalBlocked", "Database "+s.key.Namespace+"/theirs")
		Consistently(s.controller().life, briefly).Should(Equal(there))
		theirs.delete()
		Eventually(s.controller().life).Should(Equal(nobody))
	})

	It("is blocked while the operator is missing, and counts what has gone as done", func() {
		s.whileStopped(func() {
			deleteChart()
			Expect(cluster.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(s.home))).To(Succeed())
			s.edit(removal(false))
		})
		s.expect("InProgress/RemovalBlocked", "operator is missing", "orders", "sessions")
		Expect(db.life()).To(Equal(there))

		for _, r := range []resource{db, cache} {
			r.delete()
			r.letGo()
		}
		s.expect("gone")
	})

	It("uninstalls a release whose Chart was deleted by hand, and keeps a namespace that holds a claim", func() {
		object{"v1", "PersistentVolumeClaim", s.home, "state"}.create(
			"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
		s.whileStopped(func() {
			deleteChart()
			s.edit(removal(false))
		})
		db.letGo()
		cache.letGo()
		s.expect("gone")
		Expect(s.controller().life()).To(Equal(nobody))
		Expect(s.namespace().life()).To(Equal(there))
	})

	It("puts back what it took if the removal is cancelled", func() {
		s.edit(removal(false))
		db.letGo()
		s.expect("InProgress/Uninstalling", "Cache")

		s.edit(func(spec *agentv1.OperatorSpec) { spec.Remove = nil })
		db.provide()
		s.expect("AwaitingComponents/", "Cache", "is being deleted")
		cache.letGo()
		s.complete(cache)
	})
})
