package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pennant.dev/pennant/hub/internal/cli/terminal"
)

const (
	// Polling starts quickly, and slows to this.
	pollInterval = 250 * time.Millisecond
	// What is over sooner than this is not worth a line of progress.
	quietStart = 400 * time.Millisecond
)

// waiting holds --wait and --timeout.
type waiting struct {
	wait    bool
	timeout time.Duration
}

func (w *waiting) addFlags(flags *pflag.FlagSet, byDefault bool, until string) {
	flags.BoolVar(&w.wait, "wait", byDefault, "wait until "+until)
	flags.DurationVar(&w.timeout, "timeout", 5*time.Minute, "how long to wait; 0 is for ever")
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

func timedOut(err error) bool {
	_, ok := errors.AsType[*timeoutError](err)
	return ok
}

// await calls check until it has nothing pending, and shows what is meanwhile.
// It outlasts an API server that is briefly away.
func (s *session) await(ctx context.Context, timeout time.Duration, check func(context.Context) (pending string, err error)) error {
	progress := terminal.NewProgress(s.log)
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
		case transient(err):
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
		case <-time.After(min(elapsed+pollInterval/10, pollInterval)):
		}
	}
}

// paced repeats a check's last answer for a multiple of the time that it took, for one that lists the whole fleet.
func paced(check func(context.Context) (string, error)) func(context.Context) (string, error) {
	var pending string
	var due time.Time
	return func(ctx context.Context) (_ string, err error) {
		if began := time.Now(); !began.Before(due) {
			if pending, err = check(ctx); err == nil {
				due = time.Now().Add(restPerRead * time.Since(began))
			}
		}
		return pending, err
	}
}

func transient(err error) bool {
	_, unreachable := errors.AsType[*url.Error](err)
	return unreachable || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) ||
		apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsInternalError(err)
}
