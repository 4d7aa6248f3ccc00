package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"pennant.dev/pennant/agent/internal/drift"
	"pennant.dev/pennant/agent/internal/health"
	"pennant.dev/pennant/agent/internal/installation"
	"pennant.dev/pennant/agent/internal/redact"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging/blob"
)

// blueprint is one generation of an Operator, ready for use. Losing it costs only work.
type blueprint struct {
	uid        types.UID
	generation int64
	// objects are the resources, signed.
	objects []*unstructured.Unstructured
	// refs name the resources, in order, and then all else that health depends on.
	refs   []watch.Ref
	probes map[watch.Ref]*health.Probe
	// unchecked are the refs that need only exist.
	unchecked []watch.Ref
	// jobs holds a digest of each resource that is a Job with ttlSecondsAfterFinished.
	jobs     map[watch.Ref]string
	guard    *drift.Guard
	redacted redact.Cache
}

// load returns the blueprint, or why there is none.
func (p *pass) load(ctx context.Context) (*blueprint, *installation.Hold, error) {
	if known, ok := p.blueprints.Load(p.key); ok {
		if b := known.(*blueprint); b.uid == p.operator.UID && b.generation == p.operator.Generation {
			return b, nil, nil
		}
	}
	var stored []byte
	if digest := p.operator.Spec.Objects; digest != "" {
		var err error
		if stored, err = p.keeper.Blobs.Get(ctx, digest); errors.Is(err, blob.ErrNotFound) {
			return nil, installation.ContentMissing("resources"), nil
		} else if err != nil {
			return nil, nil, err
		}
	}
	b, invalid := p.draw(stored)
	if invalid != nil {
		return nil, failure(agentv1.ReasonRefused, "Nothing was changed: %v", invalid), nil
	}
	p.blueprints.Store(p.key, b)
	return b, nil, nil
}

func (p *pass) draw(stored []byte) (*blueprint, error) {
	spec := &p.operator.Spec
	b := &blueprint{
		uid: p.operator.UID, generation: p.operator.Generation,
		probes: map[watch.Ref]*health.Probe{}, jobs: map[watch.Ref]string{},
		guard: drift.NewGuard(ptr.Deref(spec.Drift, agentv1.Drift{})),
	}
	// The decoder's own error could quote a secret.
	if stored != nil && json.Unmarshal(stored, &b.objects) != nil || len(b.objects) != len(spec.Resources) || slices.Contains(b.objects, nil) {
		return nil, errors.New("the stored objects do not match operator.resources")
	}
	if err := health.Validate(spec.HealthChecks); err != nil {
		return nil, err
	}
	var secrets []watch.Ref
	for i, resource := range spec.Resources {
		if err := p.drawResource(b, b.objects[i], resource); err != nil {
			return nil, fmt.Errorf("operator.resources[%d].%w", i, err)
		}
		if resource.Secret != "" && !slices.Contains(secrets, secretOf(resource)) {
			secrets = append(secrets, secretOf(resource))
		}
	}
	b.refs = append(b.refs, secrets...)
	if spec.Subscription == nil {
		return b, nil
	}
	olm := subscription{p}
	b.refs = append(b.refs, olm.ref(), olm.csv())
	// The CSV says whether the operator works. The Subscription also reports on catalogs, which may be out of reach.
	b.unchecked = []watch.Ref{olm.ref()}
	var err error
	b.probes[olm.csv()], err = csvProbe()
	return b, err
}

func (p *pass) drawResource(b *blueprint, object *unstructured.Unstructured, resource agentv1.Resource) error {
	ref := refOf(resource)
	if ref.GroupVersionKind == secretKind && len(resource.Outputs) > 0 {
		return errors.New("outputs: a Secret cannot have outputs")
	}
	probe, err := health.NewProbe(resource.ResourceTerms, p.operator.Spec.HealthChecks)
	if err != nil {
		return err
	}
	// Whether the kind has namespaces is not known until it is served.
	b.probes[ref], b.probes[watch.Ref{GroupVersionKind: ref.GroupVersionKind, Name: ref.Name}] = probe, probe
	b.refs = append(b.refs, ref)

	object.SetNamespace(ref.Namespace)
	if health.Expires(object) {
		encoded, _ := json.Marshal(object.Object) // it was decoded from JSON
		b.jobs[ref] = blob.Digest(encoded)
	}
	if ptr.Deref(resource.Keep, false) {
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{annotationKeep: "true"}))
	}
	return p.sign(object)
}

// sight compares each resource with what the cluster has.
func (p *pass) sight(ctx context.Context, b *blueprint) ([]sighting, error) {
	p.watcher.Track(p.key, p.operator.Spec.Digest, b.refs)
	found := p.watcher.Read(ctx, p.key)
	runs := p.followJobs(ctx, b, found[:len(b.objects)])
	hideSecrets := p.redactor(ctx, b)
	sightings := make([]sighting, len(b.objects))
	for i, resource := range p.operator.Spec.Resources {
		object, s := found[i], &sightings[i]
		s.ref = object.Ref
		run, hasRun := runs[object.Ref]
		switch {
		case meta.IsNoMatchError(object.Err):
			s.state = unserved
		case object.Err != nil:
			return nil, fmt.Errorf("reading %s: %w", object.Ref, object.Err)
		case object.Missing() && hasRun:
			s.state, s.reading = current, p.readDeletedJob(resource, run, hideSecrets)
		case object.Missing():
			s.state = absent
		case !p.owns(object.Live):
			s.state = foreign
		case !upToDate(object.Live, b.objects[i]):
			s.state = outdated
		default:
			s.state, s.reading = current, p.checker.Read(ctx, p.operator, b.probes[object.Ref], object, hideSecrets)
			p.Recheck(s.reading.RecheckIn)
		}
		if at := slices.Index(b.refs, secretOf(resource)); at >= 0 && found[at].Live == nil {
			s.lacks = found[at].String()
		}
	}
	return sightings, nil
}

func refOf(resource agentv1.Resource) watch.Ref {
	return watch.Ref{GroupVersionKind: schema.FromAPIVersionAndKind(resource.APIVersion, resource.Kind), Namespace: resource.Namespace, Name: resource.Name}
}

func secretOf(resource agentv1.Resource) watch.Ref {
	return watch.Ref{GroupVersionKind: secretKind, Namespace: resource.Namespace, Name: resource.Secret}
}
