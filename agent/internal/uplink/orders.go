package uplink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-multierror"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

const (
	firstRetry   = 250 * time.Millisecond
	longestRetry = 30 * time.Second
)

// order is what the hub wants of one App. Exactly one field is set.
type order struct {
	assignment *messaging.Assignment
	removal    *messaging.Removal
}

func (o order) repeats(other order) bool {
	if o.removal != nil {
		return other.removal != nil && reflect.DeepEqual(o.removal, other.removal)
	}
	return other.assignment != nil && o.assignment.Stamp == other.assignment.Stamp &&
		o.assignment.Rollback == other.assignment.Rollback && o.assignment.AllowEmpty == other.assignment.AllowEmpty &&
		maps.Equal(o.assignment.Keep, other.assignment.Keep) &&
		messaging.GateDigest(o.assignment.Gate) == messaging.GateDigest(other.assignment.Gate)
}

// orders runs a job for each App in the last Desired.
type orders struct {
	ctx     context.Context
	courier *courier
	changed func()

	// mu also guards the jobs' fields.
	mu sync.Mutex
	// jobs holds each App's latest. One that is no longer wanted stays until it has
	// stopped, so that the next can wait for that.
	jobs map[agentv1.AppReference]*job
}

func newOrders(ctx context.Context, courier *courier, changed func()) *orders {
	return &orders{ctx: ctx, courier: courier, changed: changed, jobs: map[agentv1.AppReference]*job{}}
}

// replace starts the orders that are new, and cancels those that are superseded.
func (o *orders) replace(desired messaging.Desired) {
	wanted := map[agentv1.AppReference]order{}
	for _, removal := range desired.Removals {
		wanted[removal.App] = order{removal: &removal}
	}
	for _, assignment := range desired.Assignments {
		wanted[assignment.App] = order{assignment: &assignment}
	}

	defer o.changed()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ctx.Err() != nil {
		return
	}
	for app, job := range o.jobs {
		if _, ok := wanted[app]; !ok {
			job.cancel()
			if closed(job.stopped) {
				delete(o.jobs, app)
			}
		}
	}
	for app, order := range wanted {
		// An order that was carried out and comes again is run again, since its object
		// may have been deleted by hand. If not, that costs one read.
		last := o.jobs[app]
		if last == nil || !last.wanted() || !order.repeats(last.order) || closed(last.stopped) {
			o.start(app, order, last)
		}
	}
}

// start is called with the lock held.
func (o *orders) start(app agentv1.AppReference, order order, last *job) {
	j := newJob(o, app, order)
	if last != nil {
		j.complete = last.wanted() && last.complete && order.repeats(last.order)
		last.cancel()
	}
	o.jobs[app] = j
	go func() {
		defer close(j.stopped)
		if last != nil {
			<-last.stopped
		}
		o.persist(j)
	}()
}

// persist tries a job until it succeeds or is cancelled.
func (o *orders) persist(j *job) {
	backoff := wait.Backoff{Duration: firstRetry, Factor: 2, Jitter: 0.2, Steps: math.MaxInt, Cap: longestRetry}
	for j.wanted() {
		var err error
		if j.assignment != nil {
			err = o.courier.assign(j.ctx, *j.assignment, j)
		} else {
			err = o.courier.remove(j.ctx, *j.removal, j)
		}
		o.record(j, err)
		if err == nil {
			j.written()
			return
		}
		if _, refused := errors.AsType[*refusalError](err); refused {
			backoff.Duration = longestRetry
		}
		select {
		case <-j.ctx.Done():
		case <-time.After(backoff.Step()):
		}
	}
}

func (o *orders) record(j *job, err error) {
	defer o.changed()
	o.mu.Lock()
	defer o.mu.Unlock()
	if !j.wanted() {
		return
	}
	// A refusal stands through any other failure, so that the report does not flap.
	if refusal, refused := errors.AsType[*refusalError](err); refused || err == nil {
		j.refusal = refusal
	}
	news := err != nil && (j.failure == nil || j.failure.Error() != err.Error())
	j.complete, j.failure = err == nil, err
	if news {
		log.FromContext(o.ctx).Error(o.failures(), "Some Apps cannot be stored yet; other Apps are not affected")
	}
}

// failures is called with the lock held.
func (o *orders) failures() error {
	var failures *multierror.Error
	for _, app := range sortedApps(o.jobs) {
		if job := o.jobs[app]; job.wanted() && job.failure != nil {
			failures = multierror.Append(failures, fmt.Errorf("%s: %w", app, job.failure))
		}
	}
	return failures.ErrorOrNil()
}

func (o *orders) outcomes() outcomes {
	o.mu.Lock()
	defer o.mu.Unlock()
	found := outcomes{removed: map[agentv1.AppReference]string{}, tombstones: o.courier.tombstones.list()}
	for _, app := range sortedApps(o.jobs) {
		switch job := o.jobs[app]; {
		case !job.wanted():
		case job.removal != nil && job.complete:
			found.removed[app] = job.removal.ID
		case job.assignment != nil && job.refusal != nil:
			found.refusals = append(found.refusals, messaging.Refusal{
				App: app, Digest: job.assignment.Digest, Reason: job.refusal.reason, Message: messaging.Truncate(job.refusal.message),
			})
		}
	}
	return found
}

// wait returns once every job has stopped. Call it after the context has ended.
func (o *orders) wait() {
	o.mu.Lock()
	jobs := slices.Collect(maps.Values(o.jobs))
	o.mu.Unlock()
	for _, job := range jobs {
		<-job.stopped
	}
}
