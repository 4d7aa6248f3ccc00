package session

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pennant.dev/pennant/hub/internal/cli/print"
)

const (
	// PollInterval is the longest time between two polls. The first ones come sooner.
	PollInterval = 250 * time.Millisecond
	// No progress is shown for a wait that is shorter than this.
	quietStart = 400 * time.Millisecond
)

// WaitOptions holds --wait and --timeout.
type WaitOptions struct {
	Wait    bool
	Timeout time.Duration
}

// AddFlags adds both flags. until completes "wait until…".
func (w *WaitOptions) AddFlags(flags *pflag.FlagSet, byDefault bool, until string) {
	flags.BoolVar(&w.Wait, "wait", byDefault, "wait until "+until)
	flags.DurationVar(&w.Timeout, "timeout", 5*time.Minute, "how long to wait; 0 is for ever")
}

// timeoutError is a wait that ran out.
type timeoutError struct {
	after time.Duration
	// pending is what was last being waited for.
	pending string
}

func (e *timeoutError) Error() string {
	return fmt.Sprintf("timed out after %s: %s", e.after, e.pending)
}

// TimedOut says whether an error is a timeout of Await.
func TimedOut(err error) bool {
	_, ok := errors.AsType[*timeoutError](err)
	return ok
}

// Await polls check until it returns an error or no pending text, which is shown as progress. Transient errors are retried.
func (s *Session) Await(ctx context.Context, timeout time.Duration, check func(context.Context) (pending string, err error)) error {
	progress := print.NewProgress(s.Log)
	defer progress.Clear()
	expired := &timeoutError{after: timeout, pending: "the API server did not answer"}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, expired)
		defer cancel()
	}
	for started := time.Now(); ; {
		pending, err := check(ctx)
		switch {
		case err != nil && ctx.Err() != nil:
			return context.Cause(ctx)
		case Transient(err):
			pending = "the API server does not answer: " + err.Error()
		case err != nil || pending == "":
			return err
		}
		expired.pending = pending
		elapsed := time.Since(started)
		if elapsed > quietStart {
			progress.Show(pending)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(min(elapsed+PollInterval/10, PollInterval)):
		}
	}
}

// Throttle slows down a check that lists the whole fleet, by reusing its last answer for a multiple of the time that it took.
func Throttle(check func(context.Context) (string, error)) func(context.Context) (string, error) {
	var pending string
	var due time.Time
	return func(ctx context.Context) (_ string, err error) {
		if began := time.Now(); !began.Before(due) {
			if pending, err = check(ctx); err == nil {
				due = time.Now().Add(IdleFactor * time.Since(began))
			}
		}
		return pending, err
	}
}

// Transient says whether an error from the API server may go away by itself.
func Transient(err error) bool {
	_, unreachable := errors.AsType[*url.Error](err)
	return unreachable || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) ||
		apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsInternalError(err)
}

// AcknowledgeTimeout is how long a command waits for the hub to act on a request.
const AcknowledgeTimeout = 15 * time.Second

// IdleFactor is how many times as long as a read took a watch then sleeps. It limits the CPU that a large fleet costs.
const IdleFactor = 5
