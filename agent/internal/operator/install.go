package operator

import (
	"context"
	"errors"
	"maps"
	"slices"

	"pennant.dev/pennant/agent/internal/installation"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// keep installs the content as far as it can, and looks after it once it is complete.
func (p *pass) keep(ctx context.Context) error {
	b, hold, err := p.load(ctx)
	if b != nil {
		hold, err = p.prepare(ctx, b)
	}
	if err != nil {
		return err
	}
	operator, err := p.source.install(ctx, hold != nil)
	if err != nil {
		return err
	}
	if hold == nil && !p.completed() {
		if hold, err = p.advance(ctx, b, operator); err != nil {
			return err
		}
	}
	if b == nil || !p.completed() {
		p.await(hold)
		return nil
	}
	return p.tend(ctx, b, operator, hold)
}

func (p *pass) completed() bool { return p.operator.Status.Completed == p.operator.Spec.Digest }

// prepare does all that comes before the operator, or says why nothing may be written.
func (p *pass) prepare(ctx context.Context, b *blueprint) (*installation.Hold, error) {
	if hold := p.keeper.Cordoned(p.operator, p.completed()); hold != nil {
		return hold, nil
	}
	if hold, err := p.clearance(ctx, b); hold != nil || err != nil {
		return hold, err
	}
	if spec, status := &p.operator.Spec, &p.operator.Status; status.Started != spec.Digest {
		status.Started = spec.Digest
		for _, resource := range spec.Resources {
			if kind := refOf(resource).GroupKind().String(); !slices.Contains(status.Kinds, kind) {
				status.Kinds = append(status.Kinds, kind)
			}
		}
		// The kinds are on record before any object of them exists.
		if err := p.save(ctx); err != nil {
			return nil, err
		}
	}
	return p.furnishNamespace(ctx)
}

// clearance holds back content for its dependencies and, if it changes what has run, for a window.
func (p *pass) clearance(ctx context.Context, b *blueprint) (*installation.Hold, error) {
	started := p.operator.Status.Started == p.operator.Spec.Digest
	if !started && p.operator.Status.Completed != "" {
		if changes, err := p.changes(ctx, b); err != nil {
			return nil, err
		} else if changes {
			return p.keeper.PrepareUpgrade(ctx, p.operator)
		}
	}
	return p.keeper.Prepare(ctx, p.operator, started)
}

// changes says whether the content differs from what runs in more than its Secrets and its checks.
func (p *pass) changes(ctx context.Context, b *blueprint) (bool, error) {
	if stale, err := p.source.outdated(ctx); stale || err != nil {
		return stale, err
	}
	resources, err := p.sight(ctx, b)
	if err != nil || slices.ContainsFunc(resources, func(s sighting) bool { return s.state != current }) {
		return true, err
	}
	strays, err := p.strays(ctx)
	return len(strays) > 0, err
}

// advance applies resources until one must be waited for. After the last, the content is complete.
func (p *pass) advance(ctx context.Context, b *blueprint, operator standing) (*installation.Hold, error) {
	for last := none; ; {
		resources, err := p.sight(ctx, b)
		if err != nil {
			return nil, err
		}
		next, hold := nextStep(operator.awaited, resources)
		switch {
		case hold != nil:
			return hold, nil
		case next == none:
			return p.conclude(ctx)
		case next <= last:
			return waiting(agentv1.ReasonAwaitingComponents, "Something deletes or rewrites %s as soon as it is applied", resources[next].ref), nil
		}
		if err := p.applyResource(ctx, b, next, resources[next].ref); err != nil {
			if refusal, refused := errors.AsType[*refusedError](err); refused {
				refusal.reason = agentv1.ReasonResourceFailed
			}
			return nil, err
		}
		last = next
	}
}

func (p *pass) applyResource(ctx context.Context, b *blueprint, index int, ref watch.Ref) error {
	object := b.objects[index].DeepCopy()
	object.SetNamespace(ref.Namespace)
	if b.jobs[ref] != "" {
		return p.startJob(ctx, b, object)
	}
	return p.apply(ctx, object)
}

// conclude deletes the resources that have left the spec, which is the last step.
func (p *pass) conclude(ctx context.Context) (*installation.Hold, error) {
	strays, err := p.strays(ctx)
	if err != nil {
		return nil, err
	}
	if len(strays) > 0 {
		return waiting(agentv1.ReasonAwaitingComponents, "Waiting for %s to go, having left operator.resources", names(strays)), p.deleteAll(ctx, strays)
	}
	p.operator.Status.Completed = p.operator.Spec.Digest
	return nil, nil
}

func outputsOf(resources []sighting) map[string]string {
	outputs := map[string]string{}
	for _, s := range resources {
		maps.Copy(outputs, s.reading.Outputs)
	}
	return outputs
}
