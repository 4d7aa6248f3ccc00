package rollout

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

const (
	defaultConfirmAbove = 5
	// removalPeriod is the longest time between two removals that count towards one limit.
	removalPeriod = 10 * time.Minute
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

// awaitsEmptyConfirmation says whether the cluster refuses an upgrade that would delete every object, until someone confirms it.
// A cluster that is about to get another revision does not.
func (o Observation) awaitsEmptyConfirmation(app *fleetv1.App) bool {
	entry, status := o.Entry, app.Status.Rollout
	wanted := entry.Pinned || status != nil && entry.Revision == status.Target
	return entry.Reason == agentv1.ReasonReleaseEmpty && o.Selected() && entry.State != fleetv1.StatePending &&
		app.Is(entry.AppUID) && wanted && !slices.Contains(app.Status.Removal.AllowEmpty, entry.Revision)
}

// guardApp returns the deselected clusters from which the App may now be uninstalled.
// A confirmation also lets the latest revision, and any other that a cluster refuses as empty, delete every object.
func guardApp(app *fleetv1.App, clusters []Observation, now time.Time) (status fleetv1.RemovalStatus, remove []string) {
	status, request := app.Status.Removal, app.Annotations[fleetv1.AnnotationConfirmRemoval]
	confirmed := request != status.Confirmed && fleetv1.RequestedNumber(request) == app.Generation
	confirmedAll := confirmed && !fleetv1.IsEditOnly(request)

	var byCluster int32
	selectorEdited := false
	for _, cluster := range clusters {
		switch departure := cmp.Or(cluster.Entry.Departure(), &fleetv1.Departure{}); {
		case !cluster.Leaving():
		case departure.Unconfirmed && !confirmedAll:
			byCluster++
		case Uncounted(cluster.Entry) && !confirmedAll && (confirmed || !overLimit(status)):
			// GuardCluster decides first.
		default:
			remove = append(remove, cluster.Name)
			selectorEdited = selectorEdited || departure.Cause == fleetv1.CauseSelectorEdit
		}
	}

	if confirmed {
		status = fleetv1.RemovalStatus{Confirmed: request, AllowEmpty: allowEmpty(app, clusters)}
	} else {
		status = applyLimit(app, status, len(remove), selectorEdited && !selectsAny(app, clusters), now)
		status.UnconfirmedEmpty = int32(len(awaitingEmptyConfirmation(app, clusters)))
	}
	if status.Unconfirmed > 0 {
		remove = nil
	}
	status.Unconfirmed, status.UnconfirmedByCluster = status.Unconfirmed+byCluster, byCluster
	return status, remove
}

// guardDeletion decides whether a deleted App may be removed from the clusters that run it.
// It may if the status returned has none unconfirmed, once that has been stored.
func guardDeletion(app *fleetv1.App, running int, now time.Time) fleetv1.RemovalStatus {
	status := app.Status.Removal
	if app.Annotations[fleetv1.AnnotationConfirmRemoval] == fleetv1.ConfirmDeletion {
		return fleetv1.RemovalStatus{Confirmed: fleetv1.ConfirmDeletion, AllowEmpty: status.AllowEmpty}
	}
	if status.NoClusterLeft { // whoever deletes an App means to leave it no cluster
		status.Unconfirmed, status.NoClusterLeft = 0, false
	}
	status.UnconfirmedEmpty = 0
	return applyLimit(app, status, running, false, now)
}

// applyLimit counts the clusters that an App is about to leave, and makes all of them unconfirmed or none.
func applyLimit(app *fleetv1.App, status fleetv1.RemovalStatus, leaving int, noClusterLeft bool, now time.Time) fleetv1.RemovalStatus {
	total := int32(leaving)
	if inRemovalPeriod(status.LastAt, now) {
		total += status.Recent
	}
	switch {
	case leaving == 0:
		status.Unconfirmed, status.NoClusterLeft = 0, false
	// Removals that wait for confirmation go on waiting, however much time passes.
	case overLimit(status) || noClusterLeft || total > ConfirmAbove(app):
		status.Unconfirmed, status.NoClusterLeft = int32(leaving), status.NoClusterLeft || noClusterLeft
	default:
		status.Unconfirmed, status.Recent, status.LastAt = 0, total, new(metav1.NewTime(now.Truncate(time.Second)))
	}
	status.UnconfirmedByCluster = 0
	return status
}

// overLimit says whether removals wait because of the App's own limits.
func overLimit(status fleetv1.RemovalStatus) bool {
	return status.Unconfirmed > status.UnconfirmedByCluster
}

func inRemovalPeriod(last *metav1.Time, now time.Time) bool {
	return last != nil && now.Sub(last.Time) <= removalPeriod
}

// selectsAny says whether the App's present selector is known to match a cluster.
func selectsAny(app *fleetv1.App, clusters []Observation) bool {
	selector := app.Spec.Clusters.Digest()
	return slices.ContainsFunc(clusters, func(o Observation) bool {
		return o.Selected() && o.Entry.Claim != nil && o.Entry.Claim.Selector == selector
	})
}

func awaitingEmptyConfirmation(app *fleetv1.App, clusters []Observation) []Observation {
	var waiting []Observation
	for _, cluster := range clusters {
		if cluster.awaitsEmptyConfirmation(app) {
			waiting = append(waiting, cluster)
		}
	}
	return waiting
}

func allowEmpty(app *fleetv1.App, clusters []Observation) []int64 {
	allowed := appendBounded(app.Status.Removal.AllowEmpty, LatestRevision(app))
	for _, cluster := range awaitingEmptyConfirmation(app, clusters) {
		allowed = appendBounded(allowed, cluster.Entry.Revision)
	}
	return without(allowed, 0)
}

// allowEmptyWith returns the revisions that may delete every object, once latest is stored.
// A confirmation that was given while an edit's source was being fetched covers that edit's revision.
func allowEmptyWith(app *fleetv1.App, latest *fleetv1.Latest) []int64 {
	removal := app.Status.Removal
	if Resolving(app) && latest.Revision != 0 && fleetv1.RequestedNumber(removal.Confirmed) == app.Generation {
		return appendBounded(removal.AllowEmpty, latest.Revision)
	}
	return removal.AllowEmpty
}
