package revision

import (
	"context"
	"fmt"
	"slices"
	"time"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source"
	"pennant.dev/pennant/hub/internal/source/fault"
)

const (
	defaultInterval = 5 * time.Minute
	minInterval     = time.Second
)

// namedSource is one source that an App names.
type namedSource struct {
	source.Reference
	field string
}

// resolution is how far an App's sources have got.
type resolution struct {
	artifacts []fleetv1.Artifact
	// incomplete is set if an artifact is missing, and pending if a source has yet to answer.
	incomplete, pending bool
	// problem is the first that leaves an artifact lacking, or else the first failed re-check.
	problem error
	// wait is how soon to reconcile again, or 0 if an event will trigger that.
	wait time.Duration
}

func (r *reconciler) resolve(ctx context.Context, app *fleetv1.App, revisions history) (resolution, error) {
	sources := sourcesOf(&app.Spec.Content)
	fetches := r.fetches.of(app, sources)
	access, err := r.fetchContextOf(ctx, app)
	if err != nil {
		return resolution{}, err
	}

	var all resolution
	var lacking, recheck error
	for _, named := range sources {
		digest := fetches.resolvedDigest(named.Reference, func() sourceState {
			return revisions.lastResolved(named.Reference, currentNumber(app.Status))
		})
		// An edit does not wait for the check that its blob still exists. The next reconcile makes that check.
		if latest := app.Status.Latest; latest != nil && latest.Generation == app.Generation {
			if stored, err := access.store.Has(ctx, string(digest)); err != nil {
				return resolution{}, err
			} else if !stored {
				fetches.reset(named.Reference, digest)
			}
		}
		state, wait := fetches.fetchIfDue(named.Reference, access)

		all.artifacts = append(all.artifacts, state.artifact)
		all.incomplete = all.incomplete || !state.usable()
		all.pending = all.pending || state.pending(named.Reference)
		if wait > 0 && (all.wait == 0 || wait < all.wait) {
			all.wait = wait
		}
		first := &recheck
		if !state.usable() {
			first = &lacking
		}
		if state.problem != nil && *first == nil {
			*first = fault.New(fleetv1.ReasonFetchFailed, "%s: %w", named.field, state.problem)
		}
	}
	if all.problem = lacking; !all.incomplete {
		all.problem = recheck
	}
	return all, nil
}

// sourcesOf lists content's sources in the order of a revision's artifacts.
func sourcesOf(content *fleetv1.Content) []namedSource {
	var own namedSource
	switch chart, manifests := content.HelmChart(), content.Manifests; {
	case chart != nil:
		own.Reference = source.Reference{Repository: chart.Repository, Name: chart.Name, Version: chart.Version}
		own.Digest, own.field = string(chart.Digest), "spec."+content.HelmChartField()
	case manifests != nil && manifests.Inline == "":
		own = namedSource{source.Reference{Manifests: true, Digest: string(manifests.Digest)}, "spec.manifests"}
	default:
		return nil
	}
	if git := gitOf(content); git != nil {
		own.Git, own.field = *git, own.field+".git"
		own.Git.SecretRef, own.Git.PlainHTTP = nil, false
	}

	sources := []namedSource{own}
	for i, override := range content.Overrides {
		chart := override.HelmChart()
		if chart == nil || chart.Version == "" ||
			slices.ContainsFunc(sources, func(s namedSource) bool { return s.Version == chart.Version }) {
			continue
		}
		sources = append(sources, namedSource{
			source.Reference{Repository: own.Repository, Name: own.Name, Version: chart.Version},
			fmt.Sprintf("spec.overrides[%d].%s", i, content.HelmChartField()),
		})
	}
	return sources
}

func gitOf(content *fleetv1.Content) *fleetv1.Git {
	switch {
	case content.HelmChart() != nil:
		return content.HelmChart().Git
	case content.Manifests != nil:
		return content.Manifests.Git
	}
	return nil
}

func intervalOf(content *fleetv1.Content) time.Duration {
	interval := defaultInterval
	switch {
	case content.HelmChart() != nil:
		interval = content.HelmChart().Interval.Or(interval)
	case content.Manifests != nil:
		interval = content.Manifests.Interval.Or(interval)
	}
	return max(interval, minInterval)
}

// lastResolved finds what a reference resolved to in the current revision, or else in
// the newest that has it. So an App keeps working if its repository is gone.
func (h history) lastResolved(reference source.Reference, current int64) sourceState {
	var found sourceState
	for i := range h {
		spec := &h[i].Spec
		at := slices.IndexFunc(sourcesOf(&spec.Content), func(s namedSource) bool { return s.Reference == reference })
		if at < 0 || at >= len(spec.Artifacts) || found.artifact.Digest != "" && spec.Number != current {
			continue
		}
		found = sourceState{artifact: spec.Artifacts[at], fallback: spec.Number != current && !reference.Fixed()}
		// A revision stores no origin, so its version stands in. The two are equal for a Helm
		// repository and for Git manifests. Any other source is downloaded once more.
		found.origin = found.artifact.Version
	}
	return found
}
