package state

import (
	"bytes"
	"context"
	"crypto/rand"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"pennant.dev/pennant/hub/internal/hubtest"
	"pennant.dev/pennant/messaging/blob"
)

var _ = It("Clusters that pull 20 charts at once, a chunk at a time, cost one read of each Secret", func(ctx context.Context) {
	const charts, size, secretsPerChart = 20, 1 << 20, 2
	reads := 0
	counted := interceptor.NewClient(hubtest.Start().Client, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
			reads++
			return c.Get(ctx, key, object)
		},
	})
	store := blob.Store{Client: counted, Owner: blob.Hub, Namespace: "default"}
	pulled := map[string]*bytes.Buffer{}
	for range charts {
		archive := make([]byte, size)
		_, _ = rand.Read(archive)
		digest, err := store.Put(ctx, archive)
		Expect(err).NotTo(HaveOccurred())
		pulled[digest] = &bytes.Buffer{}
	}

	archives := newBlobCache(func(string) BlobReader { return store })
	for range size/blob.ChunkSize + secretsPerChart {
		for digest, data := range pulled {
			part, err := archives.get(ctx, store.Namespace, digest, data.Len())
			Expect(err).NotTo(HaveOccurred())
			chunk, err := part.Cut(data.Len())
			Expect(err).NotTo(HaveOccurred())
			Expect(chunk.Size).To(Equal(size))
			data.Write(chunk.Data)
		}
	}
	for digest, data := range pulled {
		Expect(blob.Digest(data.Bytes())).To(Equal(digest))
	}
	Expect(reads).To(Equal(charts * secretsPerChart))
})
