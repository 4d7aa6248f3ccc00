package deploy

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/cli/view"
)

// namesShown is how many of a group's clusters its heading names.
const namesShown = 5

var outcomeLabels = map[fleetv1.PreviewOutcome]string{
	fleetv1.OutcomeChanged:    "would change",
	fleetv1.OutcomeGained:     "would gain the app",
	fleetv1.OutcomeLost:       "would lose the app",
	fleetv1.OutcomeFailed:     "would fail",
	fleetv1.OutcomeUnchanged:  "unchanged",
	fleetv1.OutcomePinned:     "pinned",
	fleetv1.OutcomeSilent:     "silent",
	fleetv1.OutcomeUnanswered: "did not answer",
}

// outcomeLabel falls back on the name of an outcome that only a newer hub knows.
func outcomeLabel(outcome fleetv1.PreviewOutcome) string {
	return cmp.Or(outcomeLabels[outcome], string(outcome))
}

// writeGroups writes each group with its diff, and then one line on them all.
func writeGroups(w io.Writer, groups []fleetv1.PreviewGroup) {
	var summary []string
	for i, group := range groups {
		fmt.Fprintln(w)
		print.Linef(w, "# %s %s: %s", view.Count(int(group.Count), "cluster"), outcomeLabel(group.Outcome), namesOf(group))
		if note := noteOn(group); note != "" {
			print.Linef(w, "# %s", note)
		}
		fmt.Fprint(w, print.Lines(group.Diff))
		if group.Truncated {
			print.Linef(w, "# The rest of this diff is left out for its size.")
		}
		if i == 0 || groups[i-1].Outcome != group.Outcome {
			summary = append(summary, fmt.Sprintf("%d %s", clustersWith(groups, group.Outcome), outcomeLabel(group.Outcome)))
		}
	}
	fmt.Fprintln(w)
	print.Linef(w, "Clusters: %s.", cmp.Or(strings.Join(summary, "; "), "none is selected"))
}

func namesOf(group fleetv1.PreviewGroup) string {
	shown := group.Clusters[:min(len(group.Clusters), namesShown)]
	if more := int(group.Count) - len(shown); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
	}
	return strings.Join(shown, ", ")
}

func noteOn(group fleetv1.PreviewGroup) string {
	switch {
	case group.Assorted:
		return "These differ from one another, in more ways than there is room to show."
	case group.Outcome == fleetv1.OutcomeUnanswered:
		return "The agent is slow, or too old for previews; raise --timeout, or upgrade it."
	}
	return group.Message
}

// diffResult is what diff tells a script of one object.
type diffResult struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Outcome is what apply would do to the object on the hub, and Groups to the clusters.
	Outcome string                 `json:"outcome"`
	Groups  []fleetv1.PreviewGroup `json:"groups,omitempty"`
	Error   string                 `json:"error,omitempty"`
}
