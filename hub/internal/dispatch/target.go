package dispatch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/document"
	"pennant.dev/pennant/hub/internal/expression"
	"pennant.dev/pennant/hub/internal/grant"
	"pennant.dev/pennant/hub/internal/placement"
	"pennant.dev/pennant/hub/internal/render"
	"pennant.dev/pennant/hub/internal/rollout"
	"pennant.dev/pennant/messaging/blob"
	"pennant.dev/pennant/messaging/window"
)

// target is an App, compiled. Neither it nor its parts ever change, so what was
// worked out from one stands for as long as the pointer does.
type target struct {
	outline
	rules *rules
	// resources is nil unless the App is an operator.
	resources *render.Resources
	// revisions are by number. One that cannot be compiled has a problem instead.
	revisions map[int64]*revision
}

// outline is what can be read straight off an App. All the rest follows from it.
type outline struct {
	app agentv1.AppReference
	// stance and problem are the App's towards every cluster, unless it is Selected.
	stance  rollout.Selection
	problem rollout.Problem
	intent  rollout.Intent
	digests map[int64]string
	// scope is what the App's namespace may do, and namespaces are those that the App has on a cluster.
	scope      *grant.Scope
	namespaces []string
}

// rules are the parts of a spec that stand outside revisions.
type rules struct {
	selector *placement.Selector
	// stages has nil for a stage that takes every cluster.
	stages  []*placement.Selector
	invalid error
}

type revision struct {
	number     int64
	digest     string
	template   *render.Template
	valuesFrom document.Map
	secrets    []render.SecretCopy
	invalid    error
	// incomplete is true if its stored values were missing, as they may be for a while in a restore.
	incomplete bool
}

// loading stands for an App that exists but has not been published yet.
var loading = &target{}

// Digests returns the digests of revisions, by number.
func Digests(revisions []fleetv1.AppRevision) map[int64]string {
	digests := make(map[int64]string, len(revisions))
	for i := range revisions {
		digests[revisions[i].Spec.Number] = string(revisions[i].Spec.Digest)
	}
	return digests
}

func outlineOf(app *fleetv1.App, revisions []fleetv1.AppRevision, scope *grant.Scope) outline {
	o := outline{app: app.Reference(), stance: rollout.Selected, digests: Digests(revisions), scope: scope, namespaces: render.Namespaces(app)}
	o.intent = rollout.IntentOf(app, o.digests)
	switch refusal := scope.Check(o.namespaces...); {
	case refusal != nil:
		o.stance, o.problem = rollout.Suspended, notGranted(refusal)
	case app.Status.Uninstalling:
		o.stance = rollout.Deleted
	case app.DeletionTimestamp != nil:
		o.stance, o.problem = rollout.Suspended, rollout.Problem{Reason: fleetv1.ReasonRemovalUnconfirmed,
			Message: "The App is being deleted, and stays until its removal is confirmed"}
	}
	return o
}

// compile returns the target for an outline, reusing what it can of the last one.
// A fault in the App is part of the result; an error is the hub's own.
func compile(ctx context.Context, o outline, last *target, app *fleetv1.App, revisions []fleetv1.AppRevision, store blob.Store) (*target, error) {
	if last != nil && !last.incomplete() && last.scope == o.scope && reflect.DeepEqual(last.outline, o) {
		return last, nil
	}
	t := &target{outline: o, resources: render.CompileResources(app), revisions: map[int64]*revision{}}
	if o.stance != rollout.Selected {
		return t, nil
	}
	if last != nil && last.intent.UID == o.intent.UID {
		maps.Copy(t.revisions, last.revisions)
		maps.DeleteFunc(t.revisions, func(number int64, r *revision) bool { return r.incomplete || r.digest != o.digests[number] })
		if last.intent.Generation == o.intent.Generation {
			t.rules = last.rules
		}
	}
	if t.rules == nil {
		t.rules = &rules{}
		t.rules.invalid = t.rules.compile(&app.Spec)
	}
	for i := range revisions {
		if number := revisions[i].Spec.Number; t.revisions[number] == nil {
			compiled, err := compileRevision(ctx, app, &revisions[i], store)
			if err != nil {
				return nil, fmt.Errorf("reading the stored valuesFrom of revision %d: %w", number, err)
			}
			t.revisions[number] = compiled
		}
	}
	return t, nil
}

func (r *rules) compile(spec *fleetv1.AppSpec) (err error) {
	if r.selector, err = placement.Compile("spec.clusters", spec.Clusters); err != nil {
		return err
	}
	if spec.Rollout == nil {
		return nil
	}
	r.stages = make([]*placement.Selector, len(spec.Rollout.Stages))
	for i, stage := range spec.Rollout.Stages {
		if stage.Clusters == nil {
			continue
		}
		if r.stages[i], err = placement.Compile(fmt.Sprintf("spec.rollout.stages[%d].clusters", i), *stage.Clusters); err != nil {
			return err
		}
	}
	for i, each := range spec.Rollout.Windows {
		if err := window.Check(each); err != nil {
			return fmt.Errorf("spec.rollout.windows[%d]: %w", i, err)
		}
	}
	return nil
}

func compileRevision(ctx context.Context, app *fleetv1.App, stored *fleetv1.AppRevision, store blob.Store) (*revision, error) {
	r := &revision{number: stored.Spec.Number, digest: string(stored.Spec.Digest)}
	secrets := stored.Spec.Secrets
	if secrets == nil {
		secrets = app.Spec.Secrets // which the revision is about to be migrated to
	}
	if r.secrets, r.invalid = render.CompileSecrets(secrets); r.invalid == nil {
		r.template, r.invalid = render.Compile(stored)
	}
	if r.template == nil || stored.Spec.ValuesFrom == "" {
		return r, nil
	}
	values, err := store.Get(ctx, string(stored.Spec.ValuesFrom))
	if errors.Is(err, blob.ErrNotFound) {
		r.invalid, r.incomplete = fmt.Errorf("the stored valuesFrom of revision %d: %w", stored.Spec.Number, err), true
		return r, nil
	}
	if err == nil {
		r.valuesFrom, err = document.Values(values)
	}
	return r, err
}

// incomplete says whether the target's own stored values should be looked for again.
func (t *target) incomplete() bool {
	r := t.revisions[t.intent.Target]
	return r != nil && r.incomplete
}

// suspension returns what stops the App on every cluster, if anything does.
func (t *target) suspension() rollout.Problem {
	if t.rules != nil && t.rules.invalid != nil {
		return rollout.Problem{Reason: fleetv1.ReasonInvalidSpec, Message: t.rules.invalid.Error()}
	}
	return t.problem
}

// placed is where one cluster stands under an App's rules.
type placed struct {
	stance  rollout.Selection
	problem rollout.Problem
	stage   int
	// factsDecide is true if the cluster is deselected, and other facts could get it selected.
	factsDecide bool
}

func (t *target) placeByRules(cluster *subject) placed {
	switch problem := t.suspension(); {
	case problem != rollout.Problem{}:
		return placed{stance: rollout.Suspended, problem: problem}
	case t.stance != rollout.Selected:
		return placed{stance: t.stance}
	case cluster.decommission != nil:
		return placed{stance: rollout.Deselected}
	}
	picked, err := t.rules.selector.Picks(cluster.Cluster)
	if err != nil {
		return placed{stance: rollout.SelectorFailed, problem: rollout.Problem{Reason: fleetv1.ReasonSelectorFailed, Message: err.Error()}}
	}
	if !picked {
		return placed{stance: rollout.Deselected, factsDecide: t.rules.selector.NeedsFacts(cluster.Cluster)}
	}
	return placed{stance: rollout.Selected, stage: t.rules.stageOf(cluster.Cluster)}
}

// stageOf returns the first stage that matches. One whose selector fails does not, so the cluster goes later.
func (r *rules) stageOf(cluster *expression.Cluster) int {
	for i, selector := range r.stages {
		if selector == nil {
			return i
		}
		if picked, _ := selector.Picks(cluster); picked {
			return i
		}
	}
	return len(r.stages)
}
