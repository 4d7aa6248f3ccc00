package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/content/document"
	"pennant.dev/pennant/hub/internal/content/expression"
	"pennant.dev/pennant/hub/internal/content/render"
	"pennant.dev/pennant/hub/internal/grant"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
	"pennant.dev/pennant/messaging/window"
)

// maxContentBytes bounds one cluster's content, with its Secrets.
const maxContentBytes = 4 << 20

// renderInputs are the parts of a Cluster that Apps are rendered for. They are replaced, and never changed.
type renderInputs struct {
	cluster       *expression.Cluster
	serial        int64
	pins          []fleetv1.Pin
	decommission  *fleetv1.Decommission
	timeZone      string
	timeZoneError error
}

func newRenderInputs(cluster *fleetv1.Cluster, facts *fleetv1.Facts) *renderInputs {
	inputs := &renderInputs{
		cluster:      expression.Of(cluster, facts),
		serial:       cluster.Status.Serial,
		pins:         cluster.Spec.Pins,
		decommission: cluster.Spec.Decommission,
		timeZone:     cluster.Spec.TimeZone,
	}
	_, inputs.timeZoneError = window.Zone(inputs.timeZone)
	return inputs
}

func (r *renderInputs) withFacts(facts *fleetv1.Facts) *renderInputs {
	if r == nil {
		return nil
	}
	next := *r
	next.cluster = new(*r.cluster)
	next.cluster.Facts = facts
	return &next
}

func (r *renderInputs) pinOf(app agentv1.AppReference) *fleetv1.Pin {
	for i := 0; r != nil && i < len(r.pins); i++ {
		if string(r.pins[i].App) == app.String() {
			return &r.pins[i]
		}
	}
	return nil
}

// digestInputs identifies all of a Cluster that goes into its renderInputs. The digest is stored in status.inputs.
func digestInputs(cluster *fleetv1.Cluster) string {
	// It was all decoded from JSON, so it encodes.
	inputs, _ := json.Marshal(struct {
		Labels       map[string]string     `json:"labels,omitempty"`
		Values       document.Map          `json:"values,omitempty"`
		Pins         []fleetv1.Pin         `json:"pins,omitempty"`
		TimeZone     string                `json:"timeZone,omitempty"`
		Decommission *fleetv1.Decommission `json:"decommission,omitempty"`
	}{cluster.Labels, expression.Of(cluster, nil).Values, cluster.Spec.Pins, cluster.Spec.TimeZone, cluster.Spec.Decommission})
	return blob.Digest(inputs)
}

// renderKey is all that content is made from, apart from copied Secrets. Nothing that it points to ever changes.
type renderKey struct {
	scope    *grant.Scope
	revision *compiledRevision
	inputs   *renderInputs
}

func (app *compiledApp) renderKey(revision int64, inputs *renderInputs) renderKey {
	if app == nil {
		return renderKey{}
	}
	return renderKey{scope: app.scope, revision: app.revisions[revision], inputs: inputs}
}

func (k renderKey) render(ctx context.Context, secrets client.Reader) (*messaging.Content, []byte, error) {
	revision, cluster := k.revision, k.inputs.cluster
	if revision.invalid != nil {
		return nil, nil, revision.invalid
	}
	rendered, err := revision.template.Render(cluster, revision.valuesFrom)
	if err != nil {
		return nil, nil, err
	}
	if err := k.scope.SetGrant(rendered, cluster); err != nil {
		return nil, nil, err
	}
	if err := render.AddSecrets(ctx, secrets, revision.namespace, revision.secrets, cluster, rendered); err != nil {
		return nil, nil, err
	}
	encoded, err := rendered.Encode()
	if len(encoded) > maxContentBytes {
		err = fmt.Errorf("values, patches and secrets come to %d bytes, and the limit is %d MiB; split the App",
			len(encoded), maxContentBytes>>20)
	}
	return rendered, encoded, err
}

// content is what is kept of one rendering. The bytes are not kept: they are rendered again when an agent asks for them.
type content struct {
	key renderKey
	rollout.Rendered
	blobs []string
	// secretNames are the Secrets that rendering looked for.
	secretNames []string
}

// content returns the cached content for a key. If there is none, the result has only the key.
func (a *appState) content(key renderKey) (content, bool) {
	if i := slices.IndexFunc(a.contents, func(c content) bool { return c.key == key }); i >= 0 {
		return a.contents[i], true
	}
	return content{key: key}, false
}

// keepOnly forgets the rest of the cached content. It seldom makes a new list, since that would fragment the heap of a large fleet.
func (a *appState) keepOnly(used []content) {
	if len(used) < len(a.contents) {
		a.contents = append([]content(nil), used...)
	}
}

// assignedContent returns the content that goes with the App's assignment, if the hub has it.
func (a *appState) assignedContent() (content, bool) {
	for _, c := range a.contents {
		if a.decision.Assign != nil && a.decision.Assign.Digest == c.Digest {
			return c, true
		}
	}
	return content{}, false
}

// encode renders the content again. It returns nil if a Secret has just changed, in which case a new decision follows.
func (c content) encode(ctx context.Context, secrets client.Reader) []byte {
	if _, encoded, err := c.key.render(ctx, secrets); err == nil && blob.Digest(encoded) == c.Digest {
		return encoded
	}
	return nil
}

// renderJob renders content for one App on one cluster.
type renderJob struct {
	app *appState
	// secretChanges is the App's count when the job was made.
	secretChanges int32
	content       content
}

// run needs no lock.
func (j *renderJob) run(ctx context.Context, secrets client.Reader) {
	c := &j.content
	revision := c.key.revision
	c.Revision, c.RevisionDigest = revision.number, revision.digest
	c.secretNames = render.SecretNames(revision.secrets, c.key.inputs.cluster)
	switch rendered, encoded, err := c.key.render(ctx, secrets); {
	case errors.Is(err, render.ErrSecretNotFound):
		c.Problem = rollout.Problem{Reason: fleetv1.ReasonSecretNotFound, Message: err.Error()}
	case errors.Is(err, grant.ErrNotGranted):
		c.Problem = notGranted(err)
	case err != nil:
		c.Problem = rollout.Problem{Reason: fleetv1.ReasonRenderFailed, Message: err.Error()}
	default:
		c.Digest = blob.Digest(encoded)
		c.Secrets = rollout.SecretsDigest(rendered.Secrets)
		c.blobs, c.HubImages = rendered.Blobs(), rendered.HubImages != nil
		c.Parts = rollout.PartsOfContent(rendered, render.WithoutImmediate(rendered, revision.secrets))
	}
}

// save caches the content, unless a Secret has changed since the job was made. It needs the cluster's lock.
func (j renderJob) save() {
	if j.app.secretChanges == j.secretChanges {
		j.app.contents = append(j.app.contents, j.content)
	}
}
