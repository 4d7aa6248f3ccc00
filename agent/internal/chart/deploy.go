package chart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	polling "k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pennant.dev/pennant/agent/internal/health"
	"pennant.dev/pennant/agent/internal/helm"
	"pennant.dev/pennant/agent/internal/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging/blob"
)

const (
	// maxHookFailures is how many runs of hooks may fail for one order of the hub.
	maxHookFailures = 3
	obsoletePoll    = 250 * time.Millisecond
)

// deploy installs or upgrades the release, unless something holds it back.
func (p *pass) deploy(ctx context.Context, s situation) (changed bool, err error) {
	hold, err := p.clearance(ctx, s)
	if err != nil {
		return false, err
	}
	p.prepared = hold == nil
	if p.prepared {
		hold, err = p.install(ctx, s)
		if hold == nil {
			return true, err
		}
	}
	p.notApplied(hold)
	if latest := s.history.Latest(); s.state() == outdated && s.owned() && latest.Input != "" {
		err = p.tendPredecessor(ctx, latest)
	}
	return false, err
}

// clearance says why the content must not be applied now, or nil.
func (p *pass) clearance(ctx context.Context, s situation) (hold *installation.Hold, err error) {
	if invalid := health.Validate(s.spec.HealthChecks); invalid != nil {
		hold = &installation.Hold{Status: metav1.ConditionFalse, Reason: agentv1.ReasonRefused, Message: invalid.Error()}
		return hold, nil //nolint:nilerr // The error is reported in the status.
	}
	if s.startsUpgrade() {
		hold, err = p.keeper.PrepareUpgrade(ctx, p.chart)
	} else {
		hold, err = p.keeper.Prepare(ctx, p.chart, false)
	}
	if hold == nil {
		return cmp.Or(hookLimit(s), p.memory.attempts.hold(s.now), p.awaitHub(s)), err
	}
	// A window that shuts must not hide how the attempt in it ended.
	failure := p.memory.attempts.failure
	if failure != nil && failure.Patience == 0 && hold.Reason == agentv1.ReasonWaitingForWindow {
		hold.Status = metav1.ConditionFalse
		hold.Reason, hold.Message = failure.Reason, failure.Message
	}
	return hold, err
}

// hookLimit holds content whose hooks have failed too often. A migration that fails may do harm each time that it runs.
func hookLimit(s situation) *installation.Hold {
	failures, last := s.history.Latest().HookFailures(attemptOf(s.spec))
	if failures < maxHookFailures {
		return nil
	}
	return &installation.Hold{
		Status: metav1.ConditionFalse, Reason: agentv1.ReasonHookFailed,
		Message: fmt.Sprintf("%s. After %d failed runs, it is not run again until the App changes or its rollout is resumed",
			last, failures),
	}
}

// missingError names content that is not stored.
type missingError string

func (e missingError) Error() string { return string(e) + " is not stored" }

// install makes one attempt, or returns a hold if content is missing.
func (p *pass) install(ctx context.Context, s situation) (*installation.Hold, error) {
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	request := requestFor(s.spec)
	request.Fetch, request.Obsolete = p.fetch, p.obsolete(watching)
	if err := guardSelf(ctx, p.keeper, p.release, s, &request); err != nil {
		return nil, err
	}
	rememberJobs := p.runJobsOnce(ctx, &request)
	log.FromContext(ctx).Info("Deploying", "state", s.state())
	endAnnouncement := p.announceIfSlow(ctx, agentv1.ReasonInstalling, "The agent is rendering the release, applying it and running its hooks")
	err := timed("deploy", func() error { return p.release.Deploy(ctx, s.history, request) })
	endAnnouncement()
	rememberJobs()
	if what, missing := errors.AsType[missingError](err); missing {
		return installation.ContentMissing(string(what)), nil
	}
	return nil, p.attempt(err)
}

func requestFor(spec *agentv1.ChartSpec) helm.Request {
	return helm.Request{
		InstallOptions: spec.InstallOptions, Owner: ownerOf(spec), Input: inputOf(spec), Attempt: attemptOf(spec),
		AppRevision: spec.Revision, Rollback: spec.Rollback, AllowEmpty: spec.AllowEmpty,
	}
}

// obsolete returns a channel that is closed once the Chart asks for other content, another timeout or a removal.
// The work queue cannot tell a pass that is under way, so this looks at the cache until ctx ends.
func (p *pass) obsolete(ctx context.Context) <-chan struct{} {
	started := p.chart.DeepCopy()
	changed := func(ctx context.Context) (bool, error) {
		var now agentv1.Chart
		if err := p.cache.Get(ctx, p.key, &now); err != nil {
			return apierrors.IsNotFound(err), nil
		}
		otherInput := inputOf(&now.Spec) != inputOf(&started.Spec)
		otherSpec := otherInput || now.Spec.Remove != nil || !ptr.Equal(now.Spec.Timeout, started.Spec.Timeout)
		return now.UID != started.UID || now.Generation > started.Generation && otherSpec, nil
	}
	obsolete := make(chan struct{})
	go func() {
		if err := polling.PollUntilContextCancel(ctx, obsoletePoll, false, changed); err == nil {
			close(obsolete)
		}
	}()
	return obsolete
}

func (p *pass) fetch(ctx context.Context) (content helm.Content, err error) {
	get := func(what, digest string) (data []byte) {
		if digest == "" || err != nil {
			return nil
		}
		data, err = p.keeper.Blobs.Get(ctx, digest)
		if errors.Is(err, blob.ErrNotFound) {
			err = missingError(what)
		}
		return data
	}
	content.Archive = get("chart archive", p.chart.Spec.Archive)
	content.Manifests = get("manifests", p.chart.Spec.Manifests)
	content.Values = get("values", p.chart.Spec.Values)
	return content, err
}
