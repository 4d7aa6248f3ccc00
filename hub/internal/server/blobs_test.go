package server_test

import (
	"bytes"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/messaging/blob"
)

var _ = Describe("A blob store", func() {
	var store blob.Store
	put := func(store blob.Store, data []byte) string {
		digest, err := store.Put(ctx, data)
		Expect(err).NotTo(HaveOccurred())
		return digest
	}
	BeforeEach(func() {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "blobs-"}}
		Expect(api.Client.Create(ctx, namespace)).To(Succeed())
		store = blob.Store{Client: api.Client, Owner: blob.Hub, Namespace: namespace.Name}
	})

	It("holds more than one Secret can, and mends a blob that has lost a part", func() {
		data := bytes.Repeat([]byte("0123456789"), 250_000)
		digest := put(store, data)
		Expect(store.Get(ctx, digest)).To(WithTransform(blob.Digest, Equal(digest)))
		Expect(store.Sizes(ctx)).To(Equal(map[string]int{digest: len(data)}))

		var secrets corev1.SecretList
		Expect(api.Client.List(ctx, &secrets, client.InNamespace(store.Namespace))).To(Succeed())
		remove(&secrets.Items[1])
		Expect(store.Get(ctx, digest)).Error().To(MatchError(blob.ErrNotFound))
		put(store, data)
		Expect(store.Get(ctx, digest)).To(HaveLen(len(data)))
	})

	It("refuses a blob over the limit", func() {
		Expect(store.Put(ctx, make([]byte, blob.MaxSize+1))).Error().To(MatchError(blob.ErrTooLarge))
	})

	It("collects only its own blobs, an hour after they were last referenced or stored", func() {
		agents := store
		agents.Owner = blob.Agent
		used, unused, renewed, foreign := put(store, []byte("a")), put(store,
			[]byte("b")), put(store, []byte("c")), put(agents, []byte("b"))
		collector, start := blob.Collector{Store: store}, time.Now()

		Expect(collector.Collect(ctx, sets.New(used), start)).To(Succeed())
		Expect(collector.Collect(ctx, sets.New(used), start.Add(59*time.Minute))).To(Succeed())
		Expect(store.Has(ctx, unused)).To(BeTrue())
		put(store, []byte("c"))
		Expect(collector.Collect(ctx, nil, start.Add(time.Hour))).To(Succeed())

		Expect(store.Sizes(ctx)).To(Equal(map[string]int{used: 1, renewed: 1}))
		Expect(agents.Has(ctx, foreign)).To(BeTrue())
	})
})
