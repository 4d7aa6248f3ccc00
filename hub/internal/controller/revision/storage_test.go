package revision

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source/fault"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
	"pennant.dev/pennant/messaging/blob"
)

var _ = Describe("blobs", func() {
	BeforeEach(setUp)
	upload := func(namespace string, data []byte) fleetv1.Digest {
		GinkgoHelper()
		digest, err := blobsIn(namespace).Put(ctx, data)
		Expect(err).NotTo(HaveOccurred())
		return fleetv1.Digest(digest)
	}
	chart := func(digest fleetv1.Digest) fleetv1.Content {
		return fleetv1.Content{Chart: &fleetv1.Chart{Digest: digest}}
	}

	It("finds an upload in the App's own namespace only", func() {
		archive := sourcetest.Chart("web", "1.0.0").Archive()
		app := create("web", chart(upload(newNamespace(), archive)))
		latestOf(app).Should(report(0, fleetv1.ReasonVersionNotFound, "pennant apply"))
		digest := upload(namespace, archive)
		latestOf(app).Should(beRevision(1))
		Expect(revisionOf(app, 1).Spec.Artifacts).To(Equal([]fleetv1.Artifact{{Version: "1.0.0", Digest: digest}}))
	})

	It("checks an upload like anything fetched", func() {
		manifests := func(text string) fleetv1.Content {
			return fleetv1.Content{Manifests: &fleetv1.Manifests{Digest: upload(namespace, []byte(text))}}
		}
		huge := sourcetest.Chart("web", "1.0.0").With(sourcetest.Files{"bulk": string(make([]byte, 6<<20))})
		latestOf(create("huge", chart(upload(namespace, huge.Archive())))).Should(report(0, fleetv1.ReasonLimitExceeded))
		latestOf(create("plain", manifests(sourcetest.ConfigMap("a")))).Should(beRevision(1))
		latestOf(create("broken", manifests("replicas: 2"))).Should(report(0, fleetv1.ReasonSourceInvalid, "spec.manifests", "line 1"))
	})

	It("stores nothing past the namespace's limit, but takes again what it holds", func() {
		limited, store := &storage{limit: 100}, blobsIn(namespace)
		Expect(limited.put(ctx, store, make([]byte, 60), false)).To(Succeed())
		Expect(limited.put(ctx, store, make([]byte, 41), false)).To(WithTransform(fault.Reason, Equal(fleetv1.ReasonLimitExceeded)))
		Expect(limited.put(ctx, store, make([]byte, 40), false)).To(Succeed())
		Expect(limited.put(ctx, store, make([]byte, 60), false)).To(Succeed())
		Expect(store.Sizes(ctx)).To(ConsistOf(60, 40))
	})

	It("collects, after an hour, only what no revision or App refers to", func() {
		repository.Publish("web", "1.0.0")
		Expect(server.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: named("site"), Data: map[string]string{"values.yaml": "a: 1"}})).
			To(Succeed())
		content := web("1.0.0")
		content.Chart.ValuesFrom = []fleetv1.ValuesReference{{Kind: "ConfigMap", Name: "site"}}
		latestOf(create("web", content)).Should(beRevision(1))
		create("refused", chart(upload(namespace, []byte("no chart"))))
		stray := upload(namespace, []byte("stray"))

		collector, now := &blob.Collector{Store: blobsIn(namespace)}, time.Now()
		Expect(collect(ctx, server.Client, collector, now)).To(Succeed())
		Expect(collector.Store.Sizes(ctx)).To(HaveLen(4))
		Expect(collect(ctx, server.Client, collector, now.Add(blob.Grace))).To(Succeed())
		Expect(collector.Store.Sizes(ctx)).To(And(HaveLen(3), Not(HaveKey(string(stray)))))
	})
})
