package access

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// clockSlack is how far a clock may go back before it counts as having been set.
const clockSlack = 5 * time.Second

// endError is why access has ended, or will never begin.
type endError struct{ reason, message string }

func (e *endError) Error() string { return e.message }

func endf(reason, format string, args ...any) error {
	return &endError{reason, messaging.Truncate(fmt.Sprintf(format, args...))}
}

var (
	errExpired = &endError{agentv1.ReasonAccessExpired, "The access has expired"}
	errRevoked = &endError{agentv1.ReasonAccessRevoked, "The access was revoked"}
	errDeleted = &endError{agentv1.ReasonAccessRevoked, "The cluster no longer holds the AccessGrant"}
)

// lifetime is the time that one grant has left. Its sessions run under ctx.
type lifetime struct {
	ctx context.Context
	end context.CancelCauseFunc
	// deadline has a monotonic reading, so setting the clock back does not move it.
	deadline time.Time
	watchPod sync.Once
}

// lifetimeOf returns a grant's lifetime, and first ends it if the grant has expired or been revoked.
func (r *reconciler) lifetimeOf(grant *agentv1.AccessGrant) *lifetime {
	now := r.clock.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.lifetimes[grant.Name]
	if l == nil {
		left := grant.Spec.Deadline.Sub(now)
		if now.Add(clockSlack).Before(grant.Spec.ReceivedAt.Time) {
			left = 0 // the clock was set back while no agent ran, so the time left is unknown
		}
		l = &lifetime{deadline: now.Add(left)}
		l.ctx, l.end = context.WithCancelCause(r.ctx)
		timer := time.AfterFunc(left, func() { l.end(errExpired) })
		context.AfterFunc(l.ctx, func() { timer.Stop() })
		r.lifetimes[grant.Name] = l
	}
	// The wall clock counts too, since the monotonic clock stands still while a machine is suspended.
	if !now.Before(l.deadline) || !now.Before(grant.Spec.Deadline.Time) {
		l.end(errExpired)
	} else if grant.Spec.Revoked {
		l.end(errRevoked)
	}
	return l
}

// ended returns why the access is over, or nil.
func (l *lifetime) ended() *endError {
	cause, _ := errors.AsType[*endError](context.Cause(l.ctx))
	return cause
}

func (r *reconciler) forget(grant string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l := r.lifetimes[grant]; l != nil {
		l.end(errDeleted)
		delete(r.lifetimes, grant)
	}
}

// hubTime is the present time by the hub's clock, which all times in the record use.
func (r *reconciler) hubTime(grant *agentv1.AccessGrant, l *lifetime) metav1.Time {
	return metav1.NewTime(grant.Spec.ExpiresAt.Add(r.clock.Since(l.deadline)).Truncate(time.Second))
}
