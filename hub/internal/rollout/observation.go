package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// Observation is one cluster, as an App's rollout sees it.
type Observation struct {
	Name string
	// Stage is the index of its stage. That of the implicit last one is the number of stages.
	Stage     int
	Reachable bool
	// HasReported is true if the entry comes from a report to this leader, made since the cluster was last out of reach.
	HasReported bool
	// LastHeartbeat is when its latest heartbeat came.
	LastHeartbeat time.Time
	// Entry is never nil, and never changed.
	Entry *fleetv1.ClusterApp
}

// Selected says whether the App wants the cluster, or might.
func (o Observation) Selected() bool {
	switch o.Entry.State {
	case "", fleetv1.StateRemoving, fleetv1.StateUnclaimed:
		return false
	default:
		return !o.Leaving()
	}
}

// Leaving says whether the App waits for the guard's leave to be removed from the cluster.
func (o Observation) Leaving() bool {
	return o.Entry.State == fleetv1.StateHeld && o.Entry.HeldBy == "" && o.Entry.Reason == fleetv1.ReasonRemovalUnconfirmed
}

// Names lists clusters, briefly on a fleet of any size.
func Names(clusters []Observation) string {
	names := make([]string, len(clusters))
	for i, cluster := range clusters {
		names[i] = cluster.Name
	}
	return Summarize(names)
}

// Summarize keeps a list of names short.
func Summarize(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// NewAttempt returns the attempt that gives a cluster its turn. One that still has the
// attempt of a superseded rollout, or holds a rejected revision, may owe its trouble to that revision, so the trouble is no excuse.
func NewAttempt(entry fleetv1.ClusterApp, intent Intent) *fleetv1.Attempt {
	failing := entry.State == fleetv1.StateFailed || agentv1.Failed(entry.Installed, entry.Reason)
	return &fleetv1.Attempt{Serial: intent.Serial, WasFailing: failing && entry.Attempt == nil && !slices.Contains(intent.Rejected, entry.Revision)}
}

// progress is how a member counts in its stage.
type progress int

const (
	queued progress = iota
	changing
	waiting
	ready
	failed
	skipped
	silent
	// silentInAttempt is silent, having had its turn. Nobody knows what the change did to it.
	silentInAttempt
)

// overdueRecheck is how soon a member whose time is up is looked at again, until its next heartbeat comes.
const overdueRecheck = 2 * time.Second

// progressOf judges a member. A turn that began before floor counts from then,
// since no leader was there to serve it. The time returned, if any, is when the
// verdict may change by itself.
func progressOf(o Observation, serial int64, timeout time.Duration, floor, now time.Time) (progress, time.Time) {
	entry, attempt := *o.Entry, o.Entry.Attempt
	begun := attempt != nil && attempt.Serial == serial
	switch {
	case entry.State == fleetv1.StateHeld:
		return skipped, time.Time{}
	case !o.Reachable && begun:
		return silentInAttempt, time.Time{}
	case !o.Reachable:
		return silent, time.Time{}
	case entry.Reason == fleetv1.ReasonSelectorFailed:
		return skipped, time.Time{}
	case !begun:
		return queued, time.Time{}
	case !o.HasReported || attempt.Since == nil:
		return changing, time.Time{}
	}
	deadline := floor.Add(timeout)
	if attempt.Since.After(floor) {
		deadline = attempt.Since.Add(timeout)
	}
	switch {
	case now.Before(deadline):
		return attemptProgress(entry, false), deadline
	// It takes three heartbeats to know that a cluster is silent, and those may outlast the timeout.
	case entry.State != fleetv1.StateFailed && o.LastHeartbeat.Before(deadline):
		return attemptProgress(entry, false), now.Add(overdueRecheck)
	default:
		return attemptProgress(entry, true), time.Time{}
	}
}

// afterStagePassed is how a member counts once its stage has passed. What then befalls
// it is reported, and no more, unless it came late and has yet to get a verdict.
func afterStagePassed(progress progress, entry fleetv1.ClusterApp) progress {
	switch attempt := entry.Attempt; {
	case (progress == failed || progress == changing) && attempt.Succeeded:
		return skipped
	case progress == silentInAttempt && (attempt.Succeeded || attempt.Waiting || entry.State == fleetv1.StateFailed):
		return silent
	default:
		return progress
	}
}

func attemptProgress(entry fleetv1.ClusterApp, overdue bool) progress {
	attempt, broken := entry.Attempt, entry.State == fleetv1.StateFailed
	switch {
	case attempt.Succeeded && entry.State == fleetv1.StateReady:
		return ready
	case entry.Reason == fleetv1.ReasonSecretNotFound:
		return skipped
	case attempt.Waiting && (entry.Reason == agentv1.ReasonWaitingForWindow || entry.Reason == agentv1.ReasonReleaseEmpty):
		return waiting
	case attempt.Waiting && (broken || overdue):
		return skipped
	case attempt.Waiting:
		return waiting
	case attempt.Succeeded && broken:
		return failed
	case attempt.Succeeded || !broken && !overdue:
		return changing
	case attempt.WasFailing:
		return skipped
	default:
		return failed
	}
}
