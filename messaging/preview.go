package messaging

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging/blob"
)

// MaxDiff is the length in bytes at which a cluster's diff is cut. Even with every
// byte escaped, it fits in one message.
const MaxDiff = 128 << 10

// previewNudge is the body of a nudge that is about previews. An agent that knows
// nothing of them takes it for any other nudge.
const previewNudge = "preview"

// Preview asks a cluster what an App's content would change there. The zero value asks nothing.
type Preview struct {
	ID  string               `json:"id,omitempty"`
	App agentv1.AppReference `json:"app,omitzero"`
	// Digest is that of the encoded Proposal.
	Digest string `json:"digest,omitempty"`
	// Patience is how much longer the hub waits for the answer.
	Patience time.Duration `json:"patience,omitempty"`
}

// Proposal is what a cluster would be given, and what its answer must not show.
type Proposal struct {
	// Content is the encoded Content.
	Content json.RawMessage `json:"content,omitempty"`
	// SecretValues are the paths in a chart's values that valuesFrom fills, in the
	// content or in any of the Revisions.
	SecretValues [][]string `json:"secretValues,omitempty"`
	// Revisions are the digests of the revisions that SecretValues speaks for. Of a
	// release made from any other, every value may be a secret.
	Revisions []string `json:"revisions,omitempty"`
	// Removal, in place of all the above, asks what removing the App would delete and keep.
	Removal *RemovalProposal `json:"removal,omitempty"`
}

// RemovalProposal is the terms on which an App would leave a cluster.
type RemovalProposal struct {
	DeleteData bool `json:"deleteData,omitempty"`
	// Listed has the keep field of each resource that an operator App lists, by key.
	Listed map[string]*bool `json:"listed,omitempty"`
}

// PreviewBlobRequest asks for one chunk of a preview's proposal, archive or manifests.
type PreviewBlobRequest struct {
	ID     string `json:"id"`
	Digest string `json:"digest"`
	Offset int    `json:"offset,omitempty"`
	// Limit is as in a BlobRequest.
	Limit int `json:"limit,omitempty"`
}

// PreviewAnswer is what a proposal would change.
type PreviewAnswer struct {
	ID string `json:"id"`
	// New is true if the cluster does not hold the App.
	New bool `json:"new,omitempty"`
	// Diff is a unified diff with secrets masked, or empty if no object would change.
	Diff      string `json:"diff,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
	// Failure says why the content cannot be rendered, or would be refused.
	Failure string `json:"failure,omitempty"`
}

// CutDiff returns as many whole lines of a diff as fit in limit bytes.
func CutDiff(diff string, limit int) (kept string, cut bool) {
	if len(diff) <= limit {
		return diff, false
	}
	return strings.Clone(diff[:strings.LastIndexByte(diff[:limit], '\n')+1]), true
}

func (a PreviewAnswer) bounded() PreviewAnswer {
	diff, cut := CutDiff(a.Diff, MaxDiff)
	a.Diff, a.Truncated, a.Failure = diff, a.Truncated || cut, Clip(a.Failure)
	return a
}

// PreviewHub puts previews to agents. As with Hub, the name of the cluster comes from the subject.
type PreviewHub interface {
	// Preview returns the next that the cluster should answer, if any.
	Preview(ctx context.Context, cluster string) Preview
	// PreviewBlob returns the whole blob, if it is part of what that cluster was asked.
	PreviewBlob(ctx context.Context, cluster string, request PreviewBlobRequest) ([]byte, error)
	PreviewAnswer(ctx context.Context, cluster string, answer PreviewAnswer)
}

// ServePreviews is Serve for previews. They have verbs, and so workers, of their own.
func ServePreviews(ctx context.Context, conn *nats.Conn, hub PreviewHub) error {
	anyCluster := clusterScope("*")
	return listen(ctx, conn, map[string]handler{
		anyCluster.on(verbPreview): jsonHandler(func(ctx context.Context, cluster string, _ struct{}) (Preview, error) {
			return hub.Preview(ctx, cluster), nil
		}),
		anyCluster.on(verbPreviewAnswer): jsonHandler(func(ctx context.Context, cluster string, answer PreviewAnswer) (struct{}, error) {
			hub.PreviewAnswer(ctx, cluster, answer.bounded())
			return struct{}{}, nil
		}),
		anyCluster.on(verbPreviewBlob): func(ctx context.Context, cluster string, body []byte) (*nats.Msg, error) {
			request, err := decode[PreviewBlobRequest](body)
			if err != nil {
				return nil, err
			}
			data, err := hub.PreviewBlob(ctx, cluster, request)
			if err != nil {
				return nil, err
			}
			return chunkReply(blob.Whole(data), request.Offset, request.Limit)
		},
	})
}

// NudgePreview tells a cluster's agent to ask for previews now. It may be lost.
func NudgePreview(conn *nats.Conn, cluster string) error {
	return conn.Publish(clusterScope(cluster).nudge(), []byte(previewNudge))
}

func adviceOf(nudge *nats.Msg) Advice {
	preview, access := string(nudge.Data) == previewNudge, string(nudge.Data) == accessNudge
	return Advice{Pull: !preview && !access, Preview: preview, Access: access}
}

// Previewer works out what a proposal would change in a cluster, and changes nothing.
type Previewer interface {
	// Preview returns false if it cannot tell for now. It gets the content's blobs from fetch.
	Preview(ctx context.Context, app agentv1.AppReference, proposal Proposal, fetch FetchFunc) (PreviewAnswer, bool)
}

// FetchFunc pulls a blob from the hub.
type FetchFunc func(ctx context.Context, digest string) ([]byte, error)

// SetPreviewer makes the session answer previews. Call it before Run.
func (s *Session) SetPreviewer(previewer Previewer) { s.previewer = previewer }

// answerPreviews takes them one at a time, apart from all else that the session does.
// It retries nothing: while a preview is open, every heartbeat's reply says so.
func (s *Session) answerPreviews(ctx context.Context) {
	for s.previewer != nil {
		select {
		case <-ctx.Done():
			return
		case <-s.previewNow:
		}
		if s.agent.Pulse().Leading && s.answerPreview(ctx) {
			s.previewNow.raise()
		}
	}
}

// answerPreview says whether there was a preview, which the hub no longer waits for.
func (s *Session) answerPreview(ctx context.Context) bool {
	link := s.current.Load()
	if link == nil {
		return false
	}
	preview, err := call[Preview](ctx, link, verbPreview, encode(struct{}{}))
	if err != nil || preview.ID == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, preview.Patience)
	defer cancel()
	answer, known := s.render(ctx, preview)
	if link = s.current.Load(); !known || link == nil || ctx.Err() != nil {
		return false
	}
	answer.ID = preview.ID
	_, err = link.request(ctx, verbPreviewAnswer, encode(answer.bounded()))
	return err == nil
}

func (s *Session) render(ctx context.Context, preview Preview) (PreviewAnswer, bool) {
	fetch := func(ctx context.Context, digest string) ([]byte, error) {
		return blob.Pull(ctx, digest, func(ctx context.Context, offset int) (blob.Chunk, error) {
			return s.awaitChunk(ctx, verbPreviewBlob, func(limit int) []byte {
				return encode(PreviewBlobRequest{ID: preview.ID, Digest: digest, Offset: offset, Limit: limit})
			})
		})
	}
	var proposal Proposal
	encoded, err := fetch(ctx, preview.Digest)
	if err == nil {
		err = json.Unmarshal(encoded, &proposal)
	}
	if err != nil {
		return PreviewAnswer{Failure: fmt.Sprintf("fetching the change from the hub: %v", err)}, true
	}
	return s.previewer.Preview(ctx, preview.App, proposal, fetch)
}
