package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// Member is one cluster, as an App's rollout sees it.
type Member struct {
	Cluster string
	// Stage is the index of its stage. That of the implicit last one is the number of stages.
	Stage     int
	Reachable bool
	// Heard is true if the entry comes from a report to this leader, made since the cluster was last out of reach.
	Heard bool
	// LastBeat is when its latest heartbeat came.
	LastBeat time.Time
	// Entry is never nil, and never changed.
	Entry *fleetv1.ClusterApp
}

// Selected says whether the App wants the cluster, or might.
func (m Member) Selected() bool {
	switch m.Entry.State {
	case "", fleetv1.StateRemoving, fleetv1.StateUnclaimed:
		return false
	default:
		return !m.Leaving()
	}
}

// Leaving says whether the App waits for the guard's leave to be removed from the cluster.
func (m Member) Leaving() bool {
	return m.Entry.State == fleetv1.StateHeld && m.Entry.HeldBy == "" && m.Entry.Reason == fleetv1.ReasonRemovalUnconfirmed
}

// Names lists clusters, briefly on a fleet of any size.
func Names(members []Member) string {
	names := make([]string, len(members))
	for i, member := range members {
		names[i] = member.Cluster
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

// Begin returns the attempt that gives a cluster its turn. One that still has the
// attempt of a superseded rollout, or holds a rejected revision, may owe its trouble to that revision, so the trouble is no excuse.
func Begin(entry fleetv1.ClusterApp, intent Intent) *fleetv1.Attempt {
	failing := entry.State == fleetv1.StateFailed || agentv1.Failed(entry.Installed, entry.Reason)
	return &fleetv1.Attempt{Serial: intent.Serial, WasFailing: failing && entry.Attempt == nil && !slices.Contains(intent.Rejected, entry.Revision)}
}

// standing is how a member counts in its stage.
type standing int

const (
	queued standing = iota
	changing
	waiting
	ready
	failed
	skipped
	silent
	// lost is silent, having had its turn. Nobody knows what the change did to it.
	lost
)

// listenAgain is how soon a member whose time is up is looked at again, until its next heartbeat comes.
const listenAgain = 2 * time.Second

// standingOf judges a member. A turn that began before floor counts from then,
// since no leader was there to serve it. The time returned, if any, is when the
// verdict may change by itself.
func standingOf(m Member, serial int64, timeout time.Duration, floor, now time.Time) (standing, time.Time) {
	entry, attempt := *m.Entry, m.Entry.Attempt
	begun := attempt != nil && attempt.Serial == serial
	switch {
	case entry.State == fleetv1.StateHeld:
		return skipped, time.Time{}
	case !m.Reachable && begun:
		return lost, time.Time{}
	case !m.Reachable:
		return silent, time.Time{}
	case entry.Reason == fleetv1.ReasonSelectorFailed:
		return skipped, time.Time{}
	case !begun:
		return queued, time.Time{}
	case !m.Heard || attempt.Since == nil:
		return changing, time.Time{}
	}
	deadline := floor.Add(timeout)
	if attempt.Since.After(floor) {
		deadline = attempt.Since.Add(timeout)
	}
	switch {
	case now.Before(deadline):
		return verdictOn(entry, false), deadline
	// It takes three heartbeats to know that a cluster is silent, and those may outlast the timeout.
	case entry.State != fleetv1.StateFailed && m.LastBeat.Before(deadline):
		return verdictOn(entry, false), now.Add(listenAgain)
	default:
		return verdictOn(entry, true), time.Time{}
	}
}

// inHindsight is how a member counts once its stage has passed. What then befalls
// it is reported, and no more, unless it came late and has yet to get a verdict.
func inHindsight(standing standing, entry fleetv1.ClusterApp) standing {
	switch attempt := entry.Attempt; {
	case (standing == failed || standing == changing) && attempt.Succeeded:
		return skipped
	case standing == lost && (attempt.Succeeded || attempt.Waiting || entry.State == fleetv1.StateFailed):
		return silent
	default:
		return standing
	}
}

func verdictOn(entry fleetv1.ClusterApp, overdue bool) standing {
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
