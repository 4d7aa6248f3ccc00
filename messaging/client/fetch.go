package client

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
	"pennant.dev/pennant/messaging/internal/wire"
)

const (
	minChunkSize = 4 << 10

	// A full chunk that arrives within fastChunk doubles the size of the next. One that takes over slowChunk halves it.
	fastChunk = 2 * time.Second
	slowChunk = 5 * time.Second
)

// Fetch pulls content, an archive or manifests that the hub has assigned. It resumes across reconnects for as long as ctx lasts,
// and fails early only if the hub refuses or the digest does not match.
func (s *Session) Fetch(ctx context.Context, app agentv1.AppReference, digest string) ([]byte, error) {
	return s.fetch(ctx, messaging.VerbBlob, digest, func(offset, limit int) []byte {
		return wire.Encode(messaging.BlobRequest{App: app, Digest: digest, Offset: offset, Limit: limit})
	})
}

func (s *Session) fetch(ctx context.Context, verb, digest string, request func(offset, limit int) []byte) ([]byte, error) {
	return blob.Pull(ctx, digest, func(ctx context.Context, offset int) (blob.Part, error) {
		for failures := 0; ; failures++ {
			s.mu.Lock()
			reconnected := s.connected
			s.mu.Unlock()
			limit := s.chunks.limit()
			chunk, err := s.fetchChunk(ctx, verb, request(offset, limit), limit)
			code := messaging.CodeOf(err)
			if err == nil || code != "" && code != messaging.CodeUnavailable {
				return chunk, err
			}
			select {
			case <-ctx.Done():
				return blob.Part{}, fmt.Errorf("%w, after: %w", ctx.Err(), err)
			case <-time.After(s.backoff(failures)):
			case <-reconnected: // the new connection may not last as long as the wait
			}
		}
	})
}

func (s *Session) fetchChunk(ctx context.Context, verb string, request []byte, limit int) (blob.Part, error) {
	conn := s.conn.Load()
	if conn == nil {
		return blob.Part{}, ErrLinkLost
	}
	started := time.Now()
	reply, err := conn.Request(ctx, verb, request)
	if err != nil {
		if ctx.Err() == nil {
			s.chunks.failed(limit, err)
		}
		return blob.Part{}, err
	}
	s.chunks.succeeded(limit, len(reply.Data), time.Since(started))
	size, err := strconv.Atoi(reply.Header.Get(wire.HeaderSize))
	if err != nil {
		return blob.Part{}, messaging.Errorf(messaging.CodeInvalid, "the hub sent a chunk with no size")
	}
	return blob.Part{Data: reply.Data, Size: size}, nil
}

// chunkSizer decides how many bytes of content a session asks for at once. A reply is useless unless all of it arrives, and
// heartbeats queue behind it, so a link that is slow or keeps dropping gets small chunks.
type chunkSizer struct{ bytes atomic.Int64 }

// limit returns the Limit for the next request. Zero leaves the size to the hub.
func (c *chunkSizer) limit() int { return int(c.bytes.Load()) }

func (c *chunkSizer) succeeded(limit, received int, took time.Duration) {
	size := cmp.Or(limit, blob.ChunkSize)
	if took > slowChunk {
		c.set(size / 2)
	} else if took < fastChunk && received >= size {
		c.set(size * 2)
	}
}

func (c *chunkSizer) failed(limit int, err error) {
	if messaging.CodeOf(err) == "" { // an error from the hub says nothing about the link
		c.set(cmp.Or(limit, blob.ChunkSize) / 4)
	}
}

func (c *chunkSizer) set(size int) {
	if size >= blob.ChunkSize {
		c.bytes.Store(0)
	} else {
		c.bytes.Store(int64(max(size, minChunkSize)))
	}
}
