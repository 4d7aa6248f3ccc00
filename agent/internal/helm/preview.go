package helm

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// Rendering is the objects of a revision, with its hooks and CRDs, and the values that made them.
type Rendering struct {
	Objects []*unstructured.Unstructured
	// Values are those that a chart was given. Manifests have none.
	Values map[string]any
}

// NewReadOnlyCluster returns a Cluster for previews. It has turns of its own, and cannot write.
func NewReadOnlyCluster(config *rest.Config) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnly{next} })
	return NewCluster(config)
}

type readOnly struct{ next http.RoundTripper }

func (r readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") {
		return nil, fmt.Errorf("a preview may not %s %s", request.Method, request.URL.Path)
	}
	return r.next.RoundTrip(request)
}

// Preview returns the revision that is deployed, if any, and the one that Deploy would make.
func (r *Release) Preview(ctx context.Context, history History, request Request) (before, after Rendering, err error) {
	s, err := r.open(ctx)
	if err != nil {
		return before, after, err
	}
	defer s.close()
	s.records.history = history
	content, err := request.Fetch(ctx)
	if err != nil {
		return before, after, err
	}
	d := &deployment{session: s, request: request, history: history, dryRun: "server"}
	d.request.CRDs = agentv1.CRDsSkip
	before, after, err = d.preview(content, cmp.Or(request.CRDs, agentv1.CRDsApply))
	return before, after, s.explain(outcome{err: err, reason: agentv1.ReasonChartInvalid})
}

func (d *deployment) preview(content Content, policy agentv1.CRDPolicy) (before, after Rendering, err error) {
	act := d.install
	if good, _ := d.history.LastGood(); d.history.Running() {
		act = d.upgrade
		stored, err := d.records.load(good.Revision)
		if err != nil {
			return before, after, err
		}
		if before, err = d.rendering(stored); err != nil {
			return before, after, fmt.Errorf("the manifest of revision %d cannot be read", good.Revision)
		}
	}
	if err := d.prepare(content); err != nil {
		return before, after, err
	}
	crdsBefore, crdsAfter, err := d.previewCRDs(policy)
	if err != nil {
		return before, after, err
	}
	made, err := act(DefaultTimeout)
	if err != nil {
		return before, after, err
	}
	after, err = d.rendering(made)
	before.Objects, after.Objects = append(before.Objects, crdsBefore...), append(after.Objects, crdsAfter...)
	return before, after, err
}

func (s *session) rendering(made *release.Release) (r Rendering, err error) {
	documents := []string{made.Manifest}
	for _, hook := range made.Hooks {
		if slices.ContainsFunc(hook.Events, func(event release.HookEvent) bool { return event != release.HookTest }) {
			documents = append(documents, hook.Manifest)
		}
	}
	if r.Objects, err = parse(strings.NewReader(strings.Join(documents, "\n---\n"))); err != nil {
		return r, err
	}
	for _, object := range r.Objects {
		if _, err := s.locate(object); ignoreNoMatch(err) != nil {
			return r, err
		}
	}
	if made.Chart == nil || made.Chart.Metadata == nil || made.Chart.Name() != wrapperName {
		r.Values = made.Config
	}
	return r, nil
}

// previewCRDs returns what applyCRDs would change, and has Helm act as if it had.
func (d *deployment) previewCRDs(policy agentv1.CRDPolicy) (before, after []*unstructured.Unstructured, err error) {
	if policy == agentv1.CRDsSkip {
		return nil, nil, nil
	}
	list, err := d.Build(bytes.NewReader(d.crds), true)
	if err != nil {
		return nil, nil, err
	}
	d.foreseen = map[schema.GroupVersionKind]bool{}
	for _, info := range list {
		wanted, live := objectOf(info), &unstructured.Unstructured{}
		kinds := servedKinds(wanted)
		live.SetGroupVersionKind(wanted.GroupVersionKind())
		switch err = d.Client.Get(d.ctx, keyOf(info), live); {
		case apierrors.IsNotFound(err):
			after, err = append(after, wanted), nil
		case err == nil && policy == agentv1.CRDsApply:
			unstructured.RemoveNestedField(wanted.Object, "metadata", "creationTimestamp")
			err = d.Client.Patch(d.ctx, wanted, client.Merge, client.DryRunAll)
			before, after = append(before, written(live)), append(after, written(wanted))
		default:
			kinds = nil
		}
		if err != nil {
			return nil, nil, fmt.Errorf("trying %s: %w", describe(wanted), err)
		}
		for _, kind := range kinds {
			d.foreseen[kind] = true
			version := kind.GroupVersion().String()
			d.helm.Capabilities.APIVersions = append(d.helm.Capabilities.APIVersions, version, version+"/"+kind.Kind)
		}
	}
	return before, after, nil
}

// written strips a live object of what the API server keeps for itself.
func written(live *unstructured.Unstructured) *unstructured.Unstructured {
	delete(live.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(live.Object, "metadata", field)
	}
	return live
}
