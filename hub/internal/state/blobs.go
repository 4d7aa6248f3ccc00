package state

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"

	"pennant.dev/pennant/messaging/blob"
)

const (
	// cachedParts bounds the cache at 150 MiB, since a part is under 1 MiB.
	cachedParts = 160
	// partLifetime is how long a damaged part can still be served after its blob has been stored again.
	partLifetime = time.Minute
)

// BlobReader reads the blobs of one namespace.
type BlobReader interface {
	Get(ctx context.Context, digest string) ([]byte, error)
	GetPart(ctx context.Context, digest string, number int) (blob.Part, error)
}

// blobCache reads stored blobs for agents, which ask for a chunk at a time. It reads and caches the parts
// that blobs are stored in, so a chunk costs at most one Secret, however many large charts are being pulled.
// Agents check the digest.
type blobCache struct {
	stores func(namespace string) BlobReader
	recent *cache.LRUExpireCache
	reads  singleflight.Group
}

func newBlobCache(stores func(namespace string) BlobReader) *blobCache {
	return &blobCache{stores: stores, recent: cache.NewLRUExpireCache(cachedParts)}
}

// get returns the part of a blob that holds an offset. For an offset outside the blob, it returns the nearest part.
func (c *blobCache) get(ctx context.Context, namespace, digest string, offset int) (blob.Part, error) {
	first, err := c.part(ctx, namespace, digest, 0)
	if number := blob.PartAt(min(offset, first.Size-1)); err == nil && number > 0 {
		return c.part(ctx, namespace, digest, number)
	}
	return first, err
}

func (c *blobCache) part(ctx context.Context, namespace, digest string, number int) (blob.Part, error) {
	key := fmt.Sprintf("%s/%s/%d", namespace, digest, number)
	found, err, _ := c.reads.Do(key, func() (any, error) {
		if part, ok := c.recent.Get(key); ok {
			return part, nil
		}
		part, err := c.stores(namespace).GetPart(ctx, digest, number)
		if err == nil {
			c.recent.Add(key, part, partLifetime)
		}
		return part, err
	})
	part, _ := found.(blob.Part)
	return part, err
}
