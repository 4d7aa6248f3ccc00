package preview

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/document"
	"pennant.dev/pennant/hub/internal/expression"
	"pennant.dev/pennant/hub/internal/grant"
	"pennant.dev/pennant/hub/internal/placement"
	"pennant.dev/pennant/hub/internal/removal"
	"pennant.dev/pennant/hub/internal/render"
	"pennant.dev/pennant/messaging"
)

// change is a proposed App, compiled. It never changes.
type change struct {
	app     agentv1.AppReference
	removal fleetv1.Removal
	// aftermath says what becomes of the App on a cluster that it leaves.
	aftermath string
	resources *render.Resources
	selector  *placement.Selector
	// scope is what the App's namespace may do, and namespaces are those that the App has on a cluster.
	scope      *grant.Scope
	namespaces []string
	// named is true if the selector lists clusters, and so asks for each.
	named bool

	template   *render.Template
	valuesFrom document.Map
	copies     []render.SecretCopy
	secrets    client.Reader
	blobs      map[string][]byte
	// masking is the part of a proposal that every cluster shares.
	masking messaging.Proposal
}

func (r *reconciler) compile(ctx context.Context, preview *fleetv1.AppPreview) (c *change, err error) {
	app := &fleetv1.App{}
	app.Namespace, app.Name = preview.Namespace, preview.Spec.App
	if err := r.Live.Get(ctx, client.ObjectKeyFromObject(app), app); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the App: %w", err)
	}
	app.Spec = *preview.Spec.Proposed.DeepCopy()

	c = &change{app: app.Reference(), secrets: r.client, scope: r.Grants.Of(app.Namespace), namespaces: render.Namespaces(app)}
	if err := c.scope.Check(c.namespaces...); err != nil {
		return nil, err
	}
	c.named = len(app.Spec.Clusters.Names) > 0
	if app.Spec.Removal != nil {
		c.removal = *app.Spec.Removal
	}
	c.aftermath, c.resources = aftermath(&app.Spec.Content, c.removal), render.CompileResources(app)
	if c.selector, err = placement.Compile("spec.clusters", app.Spec.Clusters); err != nil {
		return nil, err
	}
	if c.copies, err = render.CompileSecrets(app.Spec.Secrets); err != nil {
		return nil, err
	}
	draft, err := r.drafter.Draft(ctx, app)
	if err != nil {
		return nil, err
	}
	if c.template, err = render.Compile(&fleetv1.AppRevision{Spec: draft.Spec}); err != nil {
		return nil, err
	}
	c.blobs = draft.Blobs
	if draft.Spec.ValuesFrom != "" {
		if c.valuesFrom, err = document.Values(c.blobs[string(draft.Spec.ValuesFrom)]); err != nil {
			return nil, err
		}
	}
	c.masking = r.masking(ctx, c.valuesFrom, draft.Earlier)
	return c, nil
}

// masking says where valuesFrom puts values, now and in earlier revisions. It names
// places and not values, so that no cluster learns a secret that it never had.
func (r *reconciler) masking(ctx context.Context, proposed document.Map, earlier []fleetv1.AppRevision) (masking messaging.Proposal) {
	paths := leaves(proposed, nil)
	for _, revision := range earlier {
		if digest := revision.Spec.ValuesFrom; digest != "" {
			stored, err := r.Blobs(revision.Namespace).Get(ctx, string(digest))
			values, invalid := document.Values(stored)
			if err != nil || invalid != nil {
				continue // so agents hide all of that revision's values
			}
			paths = append(paths, leaves(values, nil)...)
		}
		masking.Revisions = append(masking.Revisions, string(revision.Spec.Digest))
	}
	slices.SortFunc(paths, slices.Compare)
	masking.SecretValues = slices.CompactFunc(paths, slices.Equal)
	return masking
}

// leaves returns the path of all in values that is not a map.
func leaves(values document.Map, prefix []string) (paths [][]string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		path := append(slices.Clone(prefix), key)
		if inner, isMap := values[key].(document.Map); isMap {
			paths = append(paths, leaves(inner, path)...)
		} else {
			paths = append(paths, path)
		}
	}
	return paths
}

// foresee returns what the hub can tell by itself of a cluster: a result, whether its agent
// must be asked, or neither if the App is nothing to it. With both, the agent only adds detail to a removal.
func (c *change) foresee(cluster *fleetv1.Cluster, subject *expression.Cluster) (known *result, ask bool) {
	if cluster.Spec.Decommission != nil {
		return nil, false
	}
	picked, err := c.selector.Picks(subject)
	_, refusal := c.scope.On(subject, c.namespaces...)
	entry := cluster.Status.App(c.app)
	pin := slices.IndexFunc(cluster.Spec.Pins, func(pin fleetv1.Pin) bool { return string(pin.App) == c.app.String() })
	switch {
	case refusal != nil && picked && c.named:
		return failure(refusal), false
	case refusal != nil:
		return nil, false
	case err != nil:
		return failure(err), false
	case !picked && entry != nil && entry.Claim != nil && entry.Claim.Removal == nil:
		ask = c.removal.Policy != fleetv1.RemovalKeep && cluster.Status.Reachable()
		return &result{outcome: fleetv1.OutcomeLost, message: c.aftermath}, ask
	case !picked:
		return nil, false
	case pin >= 0:
		return &result{outcome: fleetv1.OutcomePinned, message: fmt.Sprintf("at revision %d", cluster.Spec.Pins[pin].Revision)}, false
	case !cluster.Status.Reachable():
		return &result{outcome: fleetv1.OutcomeSilent}, false
	}
	return nil, true
}

func aftermath(content *fleetv1.Content, terms fleetv1.Removal) string {
	if terms.Policy == fleetv1.RemovalKeep {
		return "it would be left running, unclaimed"
	}
	return messaging.Truncate("it would be uninstalled; " + removal.Describe(content, terms.DeleteData))
}

// propose returns one cluster's encoded proposal, and the blobs that go with it.
func (c *change) propose(ctx context.Context, cluster *expression.Cluster, leaving bool) (encoded []byte, blobs []string, err error) {
	if leaving {
		terms := &messaging.RemovalProposal{DeleteData: c.removal.DeleteData, Listed: c.resources.Keep(cluster)}
		encoded, err = json.Marshal(messaging.Proposal{Removal: terms})
		return encoded, nil, err
	}
	content, err := c.template.Render(cluster, c.valuesFrom)
	if err != nil {
		return nil, nil, err
	}
	if err := c.scope.Confine(content, cluster); err != nil {
		return nil, nil, err
	}
	if err := render.AddSecrets(ctx, c.secrets, c.app.Namespace, c.copies, cluster, content); err != nil {
		return nil, nil, err
	}
	proposal := c.masking
	if proposal.Content, err = content.Encode(); err != nil {
		return nil, nil, err
	}
	encoded, err = json.Marshal(proposal)
	return encoded, content.Blobs(), err
}
