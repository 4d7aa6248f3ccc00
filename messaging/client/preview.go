package client

import (
	"context"
	"encoding/json"
	"fmt"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/internal/transport"
	"pennant.dev/pennant/messaging/internal/wire"
)

// Previewer works out what a proposal would change in a cluster, and changes nothing.
type Previewer interface {
	// Preview returns false if it cannot tell for now. It gets the content's blobs from fetch.
	Preview(ctx context.Context, app agentv1.AppReference, proposal messaging.Proposal, fetch FetchFunc) (messaging.PreviewAnswer, bool)
}

// FetchFunc pulls a blob from the hub.
type FetchFunc func(ctx context.Context, digest string) ([]byte, error)

// SetPreviewer makes the session answer previews. Call it before Run.
func (s *Session) SetPreviewer(previewer Previewer) { s.previewer = previewer }

// previewLoop answers one preview at a time. It needs no retries: while a preview is waiting, every heartbeat response says so.
func (s *Session) previewLoop(ctx context.Context) {
	for s.previewer != nil {
		select {
		case <-ctx.Done():
			return
		case <-s.previewNow:
		}
		if s.agent.Status().Leading && s.answerPreview(ctx) {
			s.previewNow.fire()
		}
	}
}

// answerPreview asks for the next preview, and says whether it delivered an answer.
func (s *Session) answerPreview(ctx context.Context) bool {
	conn := s.conn.Load()
	if conn == nil {
		return false
	}
	preview, err := transport.Call[messaging.Preview](ctx, conn, messaging.VerbPreview, []byte("{}"))
	if err != nil || preview.ID == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, preview.Timeout)
	defer cancel()
	answer, known := s.runPreview(ctx, preview)
	conn = s.conn.Load() // the session may have reconnected
	if !known || conn == nil || ctx.Err() != nil {
		return false
	}
	answer.ID = preview.ID
	_, err = conn.Request(ctx, messaging.VerbPreviewAnswer, wire.Encode(answer.Bounded()))
	return err == nil
}

func (s *Session) runPreview(ctx context.Context, preview messaging.Preview) (messaging.PreviewAnswer, bool) {
	fetch := func(ctx context.Context, digest string) ([]byte, error) {
		return s.fetch(ctx, messaging.VerbPreviewBlob, digest, func(offset, limit int) []byte {
			return wire.Encode(messaging.PreviewBlobRequest{ID: preview.ID, Digest: digest, Offset: offset, Limit: limit})
		})
	}
	var proposal messaging.Proposal
	encoded, err := fetch(ctx, preview.Digest)
	if err == nil {
		err = json.Unmarshal(encoded, &proposal)
	}
	if err != nil {
		return messaging.PreviewAnswer{Failure: fmt.Sprintf("fetching the change from the hub: %v", err)}, true
	}
	return s.previewer.Preview(ctx, preview.App, proposal, fetch)
}
