package blob

import (
	"context"
	"fmt"
)

// ChunkSize is the size of the largest chunk, in bytes.
const ChunkSize = 128 << 10

// Whole returns all of a blob as one part.
func Whole(data []byte) Part { return Part{Data: data, Size: len(data)} }

// Cut returns the chunk that starts at an offset in the blob. It ends no later than the part does.
func (p Part) Cut(offset int) (Part, error) {
	if offset < p.Start || offset > p.Start+len(p.Data) {
		return Part{}, fmt.Errorf("offset %d lies outside a blob of %d bytes", offset, p.Size)
	}
	rest := p.Data[offset-p.Start:]
	return Part{Data: rest[:min(len(rest), ChunkSize)], Start: offset, Size: p.Size}, nil
}

// Pull gathers a blob, one chunk at a time, and checks it against its digest.
func Pull(ctx context.Context, digest string, next func(ctx context.Context, offset int) (Part, error)) ([]byte, error) {
	var data []byte
	for {
		chunk, err := next(ctx, len(data))
		if err != nil {
			return nil, fmt.Errorf("pulling %s: %w", digest, err)
		}
		if chunk.Size < 0 || chunk.Size > MaxSize {
			return nil, fmt.Errorf("pulling %s: %w", digest, tooLarge(chunk.Size))
		}
		if data == nil {
			data = make([]byte, 0, chunk.Size)
		}
		data = append(data, chunk.Data...)
		if len(data) >= chunk.Size || len(chunk.Data) == 0 {
			break
		}
	}
	if Digest(data) != digest {
		return nil, fmt.Errorf("pulling %s: what arrived has another digest", digest)
	}
	return data, nil
}
