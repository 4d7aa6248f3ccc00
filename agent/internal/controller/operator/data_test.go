package operator

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("An operator's data", func() {
	const claimSpec = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	var (
		s                 *site
		bucket, db, cache resource
	)
	BeforeEach(func() {
		s = newSite()
		bucket, db, cache = s.resource("Bucket", "backups"), s.resource("Database", "orders"), s.resource("Cache", "sessions")
		db.undecided = true
		s.install(s.fromSimpleChart(), s.with(bucket, db, cache), teardown("Cache", "Database", "Bucket"))
		s.complete(bucket, db, cache)
	})
	setKeep := func(keep bool) option {
		return func(spec *agentv1.OperatorSpec) { spec.Keep[spec.Resources[1].Key()] = keep }
	}
	own := func(dependent, owner object) {
		GinkgoHelper()
		live, err := owner.read()
		Expect(err).NotTo(HaveOccurred())
		dependent.change(fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}]}",
			owner.apiVersion, owner.kind, owner.name, live.GetUID()))
	}
	blockRemoval := func() {
		GinkgoHelper()
		s.edit(removal(false))
		cache.letGo()
		s.expect("InProgress/RemovalBlocked", "Database "+s.target+"/orders", "keep: false")
		for _, stays := range []object{db.object, bucket.object, s.controller()} {
			Expect(stays.life()).To(Equal(there))
		}
	}

	It("blocks a removal at a resource with no keep, which then goes with keep: false", func() {
		blockRemoval()

		s.edit(setKeep(false))
		db.letGo()
		bucket.letGo()
		s.expect("gone")
	})

	It("stays once it has keep: true, as does the namespace with the Secrets that the operator made", func() {
		key := object{"v1", "Secret", s.home, "encryption-key"}
		key.create("{}")
		blockRemoval()

		s.edit(setKeep(true))
		bucket.letGo()
		s.expect("gone")
		for _, stays := range []object{db.object, key, s.namespace()} {
			Expect(stays.life()).To(Equal(there))
		}
	})

	It("all goes with deleteData, with the claims that it owns and the namespace", func() {
		claim := object{"v1", "PersistentVolumeClaim", s.target, "orders-1"}
		claim.create(claimSpec)
		own(claim, db.object)
		blockRemoval()

		s.edit(removal(true))
		for _, goes := range []object{db.object, claim, bucket.object, s.namespace()} {
			goes.letGo()
		}
		s.expect("gone")
	})

	It("is not deleted through a resource with keep: false that owns it", func() {
		own(db.object, cache.object)

		s.edit(removal(false), setKeep(true))
		bucket.letGo()
		s.expect("gone")
		Expect(cache.life()).To(Equal(there))
	})

	It("stays when a resource with no keep leaves the list", func() {
		s.edit(s.newContent, s.with(bucket))
		cache.letGo()
		s.complete()
		Expect(db.life()).To(Equal(there))
	})
})
