package rollout

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

const (
	defaultConfirmAbove = 5
	// quickSuccession is the longest gap between removals that are counted together.
	quickSuccession = 10 * time.Minute
)

// ConfirmAbove returns the most clusters that an App may leave unconfirmed.
func ConfirmAbove(app *fleetv1.App) int32 {
	if removal := app.Spec.Removal; removal != nil && removal.ConfirmAbove != nil {
		return *removal.ConfirmAbove
	}
	return defaultConfirmAbove
}

// Keeps says whether an App leaves its workload running on a cluster that it leaves.
func Keeps(app *fleetv1.App) bool {
	return app.Spec.Removal != nil && app.Spec.Removal.Policy == fleetv1.RemovalKeep
}

// AwaitsEmptyConfirmation says whether the cluster refuses an upgrade that would delete every object, until someone confirms it.
// A cluster that is about to get another revision does not.
func (m Member) AwaitsEmptyConfirmation(app *fleetv1.App) bool {
	entry, status := m.Entry, app.Status.Rollout
	return entry.Reason == agentv1.ReasonReleaseEmpty && m.Selected() && entry.State != fleetv1.StatePending && app.Is(entry.AppUID) &&
		(entry.Pinned || status != nil && entry.Revision == status.Target) && !slices.Contains(app.Status.Removal.AllowEmpty, entry.Revision)
}

// Guard decides whether an App may now be removed from this many clusters. They
// go if the status returned has none unconfirmed, once it has been stored.
// The same confirmation lets the newest revision, and any other that waits for it, leave a release with no objects.
func Guard(app *fleetv1.App, members []Member, leaving int, now time.Time) fleetv1.RemovalStatus {
	status, request := app.Status.Removal, app.Annotations[fleetv1.AnnotationConfirmRemoval]
	deleted := app.DeletionTimestamp != nil
	if deleted && request == fleetv1.ConfirmDeletion ||
		!deleted && request != status.Confirmed && fleetv1.RequestedNumber(request) == app.Generation {
		allowed := remember(status.AllowEmpty, Frozen(app))
		for _, member := range members {
			if member.AwaitsEmptyConfirmation(app) {
				allowed = remember(allowed, member.Entry.Revision)
			}
		}
		return fleetv1.RemovalStatus{Confirmed: request, AllowEmpty: without(allowed, 0)}
	}

	status.UnconfirmedEmpty = 0
	for _, member := range members {
		if member.AwaitsEmptyConfirmation(app) {
			status.UnconfirmedEmpty++
		}
	}

	total := int32(leaving)
	if status.LastAt != nil && now.Sub(status.LastAt.Time) <= quickSuccession {
		total += status.Recent
	}
	switch {
	case leaving == 0:
		status.Unconfirmed = 0
	// Once tripped, the guard stays so. Time alone confirms nothing.
	case status.Unconfirmed > 0 || total > ConfirmAbove(app):
		status.Unconfirmed = int32(leaving)
	default:
		status.Recent, status.LastAt = total, new(metav1.NewTime(now.Truncate(time.Second)))
	}
	return status
}
