package dispatch

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/grant"
	"pennant.dev/pennant/hub/internal/render"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

const (
	// maxContent bounds, in bytes, one cluster's content with its secrets.
	maxContent = 4 << 20
	// maxFresh bounds the rendered bytes that are kept for each cluster.
	maxFresh = 8 << 10
)

// recipe is all that one cluster's content is made from. Equal recipes give equal content.
type recipe struct {
	namespace string
	scope     *grant.Scope
	revision  *revision
	subject   *subject
}

// content is what is remembered of a rendering. The bytes are not: they are made again when asked for.
type content struct {
	recipe
	rollout.Rendered
	blobs []string
	// secretsRead names the Secrets that rendering looked for.
	secretsRead []string
}

// rendering is encoded content, and its digest.
type rendering struct {
	digest  string
	encoded []byte
}

func (r recipe) identify(ctx context.Context, secrets client.Reader) (content, rendering) {
	c := content{recipe: r, Rendered: rollout.Rendered{RevisionDigest: r.revision.digest}}
	rendered, encoded, err := r.render(ctx, secrets)
	c.secretsRead = render.SecretNames(r.revision.secrets, r.subject.Cluster)
	switch {
	case errors.Is(err, render.ErrSecretNotFound):
		c.Problem = rollout.Problem{Reason: fleetv1.ReasonSecretNotFound, Message: err.Error()}
	case errors.Is(err, grant.ErrNotGranted):
		c.Problem = notGranted(err)
	case err != nil:
		c.Problem = rollout.Problem{Reason: fleetv1.ReasonRenderFailed, Message: err.Error()}
	default:
		c.Digest, c.blobs = blob.Digest(encoded), rendered.Blobs()
		c.Secrets = rollout.SecretsDigest(rendered.Secrets)
	}
	return c, rendering{c.Digest, encoded}
}

// bytes renders the content again. It is nil if a Secret has just changed, in
// which case another decision is on its way.
func (c content) bytes(ctx context.Context, secrets client.Reader) []byte {
	if _, encoded, err := c.render(ctx, secrets); err == nil && blob.Digest(encoded) == c.Digest {
		return encoded
	}
	return nil
}

func (r recipe) render(ctx context.Context, secrets client.Reader) (*messaging.Content, []byte, error) {
	if r.revision.invalid != nil {
		return nil, nil, r.revision.invalid
	}
	rendered, err := r.revision.template.Render(r.subject.Cluster, r.revision.valuesFrom)
	if err != nil {
		return nil, nil, err
	}
	if err := r.scope.Confine(rendered, r.subject.Cluster); err != nil {
		return nil, nil, err
	}
	if err := render.AddSecrets(ctx, secrets, r.namespace, r.revision.secrets, r.subject.Cluster, rendered); err != nil {
		return nil, nil, err
	}
	encoded, err := rendered.Encode()
	if len(encoded) > maxContent {
		err = fmt.Errorf("values, patches and secrets come to %d bytes, and the limit is %d MiB; split the App", len(encoded), maxContent>>20)
	}
	return rendered, encoded, err
}
