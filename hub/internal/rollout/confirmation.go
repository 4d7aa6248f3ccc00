package rollout

import (
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// AllowEmptyWith returns the revisions that may leave a release with no objects, once latest is stored.
// A confirmation that Guard took while the edit's source was being fetched covers that edit's revision.
func AllowEmptyWith(app *fleetv1.App, latest *fleetv1.Latest) []int64 {
	removal := app.Status.Removal
	if Resolving(app) && latest.Revision != 0 && fleetv1.RequestedNumber(removal.Confirmed) == app.Generation {
		return appendBounded(removal.AllowEmpty, latest.Revision)
	}
	return removal.AllowEmpty
}
