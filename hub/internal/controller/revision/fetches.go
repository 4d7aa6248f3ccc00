package revision

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source"
)

const (
	firstRetry = time.Second
	maxRetry   = 5 * time.Minute
	// firstIndexAge is how old a shared index may be when a range is first resolved.
	firstIndexAge = 30 * time.Second
)

// sourceState is what is known of one source.
type sourceState struct {
	// artifact is the last that the reference resolved to, if it has a digest.
	artifact fleetv1.Artifact
	origin   string
	// fallback marks an artifact from an old revision, to use only if the source fails.
	fallback bool

	problem  error
	failures int
	// fetchedAt is when the last fetch ended, or zero if the next is due at once.
	fetchedAt time.Time
}

func (p sourceState) usable() bool {
	return p.artifact.Digest != "" && (!p.fallback || p.problem != nil)
}

func (p sourceState) final(reference source.Reference) bool {
	return p.artifact.Digest != "" && reference.Fixed()
}

func (p sourceState) pending(reference source.Reference) bool {
	return p.fetchedAt.IsZero() && !p.final(reference)
}

func (p sourceState) due(interval time.Duration) time.Time {
	if p.failures == 0 {
		return p.fetchedAt.Add(interval)
	}
	return p.fetchedAt.Add(min(firstRetry<<min(p.failures-1, 16), maxRetry, interval))
}

// fetches runs every App's fetches in the background, and remembers how they ended.
type fetches struct {
	clock clock.PassiveClock
	get   func(context.Context, source.Request, sourceState) (sourceState, error)

	mutex sync.Mutex
	ctx   context.Context
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
	byApp map[client.ObjectKey]*appFetches
}

type appFetches struct {
	*fetches
	key         client.ObjectKey
	uid         types.UID
	generation  int64
	interval    time.Duration
	byReference map[source.Reference]*fetch
}

type fetch struct {
	sourceState
	// login is that of the last try.
	login login
	// cancel is set while it runs.
	cancel context.CancelFunc
}

func (f *fetch) stop() {
	if f.cancel != nil {
		f.cancel()
		f.cancel = nil
	}
}

// start ties fetches to the controller's life and queue.
func (f *fetches) start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.ctx, f.queue = ctx, queue
	return nil
}

func (f *fetches) forget(key client.ObjectKey) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.forgetLocked(key)
}

func (f *fetches) forgetLocked(key client.ObjectKey) {
	if app := f.byApp[key]; app != nil {
		for _, each := range app.byReference {
			each.stop()
		}
		delete(f.byApp, key)
	}
}

// of returns an App's fetches, having stopped those that it no longer names.
func (f *fetches) of(app *fleetv1.App, sources []namedSource) *appFetches {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	key := client.ObjectKeyFromObject(app)
	own := f.byApp[key]
	if own == nil || own.uid != app.UID {
		f.forgetLocked(key)
		own = &appFetches{fetches: f, key: key, uid: app.UID, byReference: map[source.Reference]*fetch{}}
		f.byApp[key] = own
	}
	edited := own.generation != app.Generation
	own.generation, own.interval = app.Generation, intervalOf(&app.Spec.Content)
	for reference, each := range own.byReference {
		switch {
		case !slices.ContainsFunc(sources, func(s namedSource) bool { return s.Reference == reference }):
			each.stop()
			delete(own.byReference, reference)
		case edited && !each.usable():
			// After an edit, the source is tried at once, and its last failure is forgotten.
			each.problem, each.failures, each.fetchedAt = nil, 0, time.Time{}
		}
	}
	return own
}

// resolvedDigest returns the digest that a reference last resolved to, if any. For one that
// is new to this process it calls lastResolved.
func (a *appFetches) resolvedDigest(reference source.Reference, lastResolved func() sourceState) fleetv1.Digest {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.byReference[reference] == nil {
		known := lastResolved()
		if known.artifact.Digest == "" && reference.Upload() {
			known = a.sharedUpload(reference)
		}
		a.byReference[reference] = &fetch{sourceState: known}
	}
	return a.byReference[reference].artifact.Digest
}

// sharedUpload returns what another App of the namespace has found of an upload, which saves reading and checking it again.
func (a *appFetches) sharedUpload(upload source.Reference) sourceState {
	for key, other := range a.byApp {
		if f := other.byReference[upload]; key.Namespace == a.key.Namespace && f != nil && f.final(upload) {
			return sourceState{artifact: f.artifact, origin: f.origin}
		}
	}
	return sourceState{}
}

// reset starts a reference afresh, because its blob is gone.
func (a *appFetches) reset(reference source.Reference, digest fleetv1.Digest) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if f := a.byReference[reference]; digest != "" && f.artifact.Digest == digest {
		f.stop()
		f.sourceState = sourceState{}
	}
}

// fetchIfDue starts a fetch if one is due. It returns what is known now, and how
// soon to reconcile again, or 0 if an event will trigger that.
func (a *appFetches) fetchIfDue(reference source.Reference, access fetchContext) (sourceState, time.Duration) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	f := a.byReference[reference]
	if f.final(reference) {
		// Blobs are not watched, so a deleted one is found only by checking at each interval.
		return f.sourceState, a.interval
	}
	if f.login != access.login {
		f.stop()
		f.login, f.problem, f.failures, f.fetchedAt = access.login, nil, 0, time.Time{}
	}
	if access.problem != nil {
		state := f.sourceState
		state.problem = access.problem
		return state, 0
	}
	if f.cancel != nil {
		return f.sourceState, 0
	}
	if wait := f.due(a.interval).Sub(a.clock.Now()); wait > 0 {
		return f.sourceState, wait
	}

	request := access.request(reference)
	request.Known, request.MaxAge = f.origin, a.interval/2
	if f.fetchedAt.IsZero() {
		request.MaxAge = min(request.MaxAge, firstIndexAge)
	}
	var ctx context.Context
	ctx, f.cancel = context.WithCancel(a.ctx)
	go a.run(ctx, f, request, f.sourceState)
	return f.sourceState, 0
}

func (a *appFetches) run(ctx context.Context, f *fetch, request source.Request, before sourceState) {
	after, err := a.get(ctx, request, before)
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if ctx.Err() != nil {
		return // the fetch was cancelled
	}
	f.stop()
	if err != nil {
		f.problem = err
		f.failures++
	} else {
		f.sourceState = after
	}
	f.fetchedAt = a.clock.Now()
	a.queue.Add(reconcile.Request{NamespacedName: a.key})
}
