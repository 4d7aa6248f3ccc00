package view

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/print"
)

// RestorePreview is what a restored hub would do once its hold is ended.
type RestorePreview struct {
	// Changes and Ahead hold the names of clusters, by App and by what would happen there.
	Changes, Ahead map[Outcome][]string
	// Admitted are the clusters whose agents are let in, and Unheard those of them that have not reported to the held hub.
	Admitted, Unheard []string
	// Tokens are those that would work again.
	Tokens []string
}

// Outcome is what would happen to one App.
type Outcome struct{ App, Message string }

// NewRestorePreview reads what a held hub has stored.
func NewRestorePreview(clusters []fleetv1.Cluster, tokens []fleetv1.JoinToken, now time.Time) RestorePreview {
	r := RestorePreview{Changes: map[Outcome][]string{}, Ahead: map[Outcome][]string{}}
	for _, cluster := range clusters {
		if cluster.Spec.Identity.Key == "" {
			continue
		}
		r.Admitted = append(r.Admitted, cluster.Name)
		ready := meta.FindStatusCondition(cluster.Status.Conditions, fleetv1.ConditionReady)
		if ready == nil || ready.Reason != fleetv1.ReasonHubHeld {
			r.Unheard = append(r.Unheard, cluster.Name)
		}
		for _, entry := range cluster.Status.Apps {
			switch outcome := (Outcome{entry.String(), entry.Message}); entry.Reason {
			case fleetv1.ReasonHubHeld:
				r.Changes[outcome] = append(r.Changes[outcome], cluster.Name)
			case fleetv1.ReasonAhead:
				r.Ahead[outcome] = append(r.Ahead[outcome], cluster.Name)
			}
		}
	}
	for _, token := range tokens {
		if token.Expiry().After(now) && !token.UsedUp() {
			r.Tokens = append(r.Tokens, token.Name)
		}
	}
	return r
}

// Write prints all of it. No list is shortened, since the reader must look for a name that should not be there.
func (r RestorePreview) Write(w io.Writer) {
	if len(r.Changes) == 0 {
		fmt.Fprintln(w, "Nothing would change on the clusters that have reported.")
	}
	writeOutcomes(w, "WOULD CHANGE", r.Changes)
	writeOutcomes(w, "LEFT ALONE", r.Ahead)
	writeNames(w, "These clusters are let in. Revoke any that was revoked after the backup:", r.Admitted)
	writeNames(w, "These have not reported yet, so they may differ from the above. Whatever is newer on them is left alone:", r.Unheard)
	writeNames(w, "These tokens work again. Delete any that was deleted or used after the backup:", r.Tokens)
}

func writeOutcomes(w io.Writer, heading string, outcomes map[Outcome][]string) {
	if len(outcomes) == 0 {
		return
	}
	rows := [][]string{{heading, "CLUSTERS", "DETAIL"}}
	for _, outcome := range slices.SortedFunc(maps.Keys(outcomes), func(a, b Outcome) int {
		return cmp.Or(cmp.Compare(a.App, b.App), cmp.Compare(a.Message, b.Message))
	}) {
		rows = append(rows, []string{outcome.App, Summarize(outcomes[outcome]), outcome.Message})
	}
	print.Table(w, rows)
}

func writeNames(w io.Writer, heading string, names []string) {
	const perLine = 6
	if len(names) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s\n", heading)
	var rows [][]string
	for line := range slices.Chunk(names, perLine) {
		rows = append(rows, append([]string{""}, line...))
	}
	print.Table(w, rows)
}
