package revision

import (
	"cmp"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/equality"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source/fault"
)

const maxMessage = 1024

// Result is the status.latest that an App should have.
type Result struct {
	Latest *fleetv1.Latest
	// Revisions are all of the App's, which the cache may not have yet.
	Revisions []fleetv1.AppRevision
	// app is the App as it was read.
	app *fleetv1.App
}

// Changed says whether the result differs from the status.latest that it was worked out from.
func (r Result) Changed() bool { return !equality.Semantic.DeepEqual(r.app.Status.Latest, r.Latest) }

// AppliesTo says whether an App still has the spec and the status.latest that the result was worked out from.
func (r Result) AppliesTo(app *fleetv1.App) bool {
	return r.app != nil && r.app.UID == app.UID && r.app.Generation == app.Generation &&
		equality.Semantic.DeepEqual(r.app.Status.Latest, app.Status.Latest)
}

// Repeats says whether an earlier result gave the same status.latest for the same state of the App.
func (r Result) Repeats(earlier Result) bool {
	return earlier.AppliesTo(r.app) && equality.Semantic.DeepEqual(earlier.Latest, r.Latest)
}

// outcome is what one reconcile of an App found.
type outcome struct {
	// revision holds the App's content, or is 0 if that could not be gathered.
	revision int64
	problem  error
	// pending is set while some source has yet to answer for the first time, or since a request to refresh.
	pending bool
}

// nextLatest decides status.latest.
func nextLatest(app *fleetv1.App, revisions history, found outcome) *fleetv1.Latest {
	before := app.Status.Latest
	sameSpec := before != nil && before.Generation == app.Generation
	latest := &fleetv1.Latest{Generation: app.Generation, Revision: found.revision, Refreshed: app.Annotations[fleetv1.AnnotationRefresh]}
	if found.pending {
		latest.Refreshed = cmp.Or(before, &fleetv1.Latest{}).Refreshed
	}
	if found.problem == nil {
		// A restart forgets failures. Clearing one before the source answers would only flap.
		if found.revision == 0 || found.pending && sameSpec && before.Revision == found.revision && isAboutSource(before.Reason) {
			return before
		}
		return latest
	}
	latest.Reason, latest.Message = fault.Reason(found.problem), oneLine(found.problem.Error())
	if latest.Revision == 0 && sameSpec && revisions.has(before.Revision) {
		latest.Revision = before.Revision
	}
	return latest
}

func isAboutSource(reason string) bool {
	return reason != fleetv1.ReasonValuesNotFound && reason != fleetv1.ReasonInvalidSpec
}

// oneLine bounds a message, and removes the control characters that a source may have put in it.
func oneLine(message string) string {
	message = strings.Join(strings.FieldsFunc(message, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	if len(message) > maxMessage {
		// The cause and the advice come last.
		message = message[:maxMessage/2] + " … " + message[len(message)-maxMessage/2:]
	}
	return strings.ToValidUTF8(message, "")
}
