package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-multierror"
	"helm.sh/helm/v3/pkg/release"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"pennant.dev/pennant/agent/internal/impersonate"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// kindPatience is how long another release is given to define a kind that this one uses.
const kindPatience = 30 * time.Second

// Error is why an action failed. Its message holds no values.
type Error struct {
	// Reason is one of the reasons for Installed being False.
	Reason  string
	Message string
	// Patience is how long the cause can be expected to pass by itself.
	Patience time.Duration

	// quotes is true of a message that others wrote, which must be redacted.
	quotes bool
}

func (e *Error) Error() string { return e.Message }

func invalidChart(err error) *Error {
	return &Error{Reason: agentv1.ReasonChartInvalid, Message: err.Error(), quotes: true}
}

// plainError is for a message that names objects and holds nothing of their content.
func plainError(format string, args ...any) *Error {
	return &Error{Message: fmt.Sprintf(format, args...)}
}

// outcome is how an action ended.
type outcome struct {
	err error
	// attempt is the revision that Helm worked on, if it got that far.
	attempt *release.Release
	began   time.Time
	timeout time.Duration
	// reason applies when nothing more exact is known.
	reason string
}

// explain turns whatever went wrong into an Error that is safe to show.
func (s *session) explain(o outcome) error {
	if o.err == nil {
		return nil
	}
	if err := s.ctx.Err(); err != nil {
		return err
	}
	// The cause may be an API that has gone since discovery last looked.
	s.cluster.mapper.Reset()

	failure := s.classify(cmp.Or(s.cause, o.err), o.timeout)
	failure.Reason = cmp.Or(failure.Reason, o.reason)
	if hook := failedHook(o.attempt, o.began); hook != nil {
		failure.Reason = agentv1.ReasonHookFailed
		failure.Message = fmt.Sprintf("hook %s: %s", hook.Path, failure.Message)
	}
	if impersonate.Refused(s.ctx, cmp.Or(s.cause, o.err)) {
		failure.Reason = agentv1.ReasonForbidden
	}
	return failure
}

func (s *session) classify(cause error, timeout time.Duration) *Error {
	// Helm has no type for this error.
	if object, _, found := strings.Cut(cause.Error(), " exists and cannot be imported into the current release"); found {
		_, object, _ = strings.Cut(object, ": ")
		return &Error{
			Reason: agentv1.ReasonOwnershipConflict,
			Message: strings.TrimSuffix(object, ` in namespace ""`) +
				" exists and is not part of this release; delete it, or set adopt: Resources to take it over",
		}
	}
	failure, known := errors.AsType[*Error](cause)
	if !known {
		failure = &Error{Message: flatten(cause), Patience: patience(cause, timeout), quotes: true}
	}
	if failure.quotes {
		failure.Message = s.secrets.Redact(failure.Message, s.name, s.namespace)
	}
	return failure
}

func patience(err error, timeout time.Duration) time.Duration {
	switch {
	case strings.Contains(err.Error(), "failed calling webhook"), strings.Contains(err.Error(), "conversion webhook for"):
		return timeout
	case strings.Contains(err.Error(), context.DeadlineExceeded.Error()):
		return timeout // as when a webhook's Service drops packets
	case meta.IsNoMatchError(err), apierrors.IsServiceUnavailable(err), apierrors.IsTooManyRequests(err), apierrors.IsConflict(err):
		return min(timeout, kindPatience)
	default:
		return 0
	}
}

// flatten puts errors that were gathered concurrently on one line, in a fixed order.
func flatten(err error) string {
	many, ok := errors.AsType[*multierror.Error](err)
	if !ok {
		return err.Error()
	}
	texts := make([]string, len(many.Errors))
	for i, err := range many.Errors {
		texts[i] = err.Error()
	}
	slices.Sort(texts)
	return strings.Join(slices.Compact(texts), "; ")
}

func ignoreNoMatch(err error) error {
	if meta.IsNoMatchError(err) {
		return nil
	}
	return err
}
