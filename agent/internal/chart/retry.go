package chart

import (
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"pennant.dev/pennant/agent/internal/helm"
	"pennant.dev/pennant/agent/internal/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

const (
	firstRetry   = 5 * time.Second
	longestRetry = 15 * time.Minute
	// What is expected to pass by itself is tried sooner.
	firstTransientRetry   = time.Second
	longestTransientRetry = 15 * time.Second
	// resetAfter is how long a rest starts the count again.
	resetAfter = time.Hour
)

// permanentReasons are the failures that trying again is unlikely to mend.
var permanentReasons = []string{
	agentv1.ReasonValuesInvalid, agentv1.ReasonReleaseTooLarge, agentv1.ReasonReleaseEmpty, agentv1.ReasonLimitExceeded,
}

// attempts paces the actions on one generation of a Chart. Successes count too:
// a release that needs deploying again and again is being fought over.
type attempts struct {
	count       int
	first, last time.Time
	// failure is how the last attempt ended, or nil.
	failure *helm.Error
	// delay is the latest step of backoff.
	delay   time.Duration
	backoff wait.Backoff
}

func (a attempts) failed() bool { return a.failure != nil }

// after returns the attempts with one more.
func (a attempts) after(failure *helm.Error, now time.Time) attempts {
	if a.count == 0 || now.Sub(a.last) > resetAfter {
		a = attempts{backoff: wait.Backoff{Duration: firstTransientRetry, Factor: 2, Steps: math.MaxInt, Cap: longestRetry}}
	}
	if !a.failed() {
		a.first = now
	}
	a.count++
	a.last, a.failure = now, failure
	a.delay = a.backoff.Step()
	return a
}

// hold says why the next attempt must wait, or nil.
func (a attempts) blocker(now time.Time) *installation.Hold {
	if a.count == 0 {
		return nil
	}
	blocker := &installation.Hold{Status: metav1.ConditionUnknown, Reason: agentv1.ReasonInstalling}
	var delay time.Duration
	switch {
	case !a.failed():
		blocker.Message = "Something else changed the Helm release, and the agent will deploy it again; if another tool manages it, stop that tool"
		delay = a.delay
	case a.last.Sub(a.first) < a.failure.TransientFor:
		blocker.Message = "Trying again shortly: " + a.failure.Message
		delay = min(a.delay, longestTransientRetry)
	default:
		blocker.Status = metav1.ConditionFalse
		blocker.Reason, blocker.Message = a.failure.Reason, a.failure.Message
		// The wait doubles from when patience ran out, however many attempts that took.
		delay = min(firstRetry+a.last.Sub(a.first)-a.failure.TransientFor, longestRetry)
		if slices.Contains(permanentReasons, a.failure.Reason) {
			delay = longestRetry
		} else if a.failure.HookRunning {
			delay = firstTransientRetry // the next attempt only waits for it
		}
	}
	blocker.RecheckIn = a.last.Add(delay).Sub(now)
	if blocker.RecheckIn <= 0 {
		return nil
	}
	return blocker
}
