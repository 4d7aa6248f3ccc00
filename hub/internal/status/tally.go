package status

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/dispatch"
	"pennant.dev/pennant/hub/internal/rollout"
)

// group is some of an App's clusters, in name order.
type group []*rollout.Observation

// where allocates nothing if all pass or none does, as is usual however large the fleet.
func (g group) where(test func(*fleetv1.ClusterApp) bool) group {
	passed := 0
	for passed < len(g) && test(g[passed].Entry) {
		passed++
	}
	found := g[:passed:passed]
	for _, member := range g[passed:] {
		if test(member.Entry) {
			found = append(found, member)
		}
	}
	return found
}

func (g group) in(states ...fleetv1.AppState) group {
	return g.where(func(entry *fleetv1.ClusterApp) bool { return slices.Contains(states, entry.State) })
}

func (g group) names() string {
	names := make([]string, len(g))
	for i, member := range g {
		names[i] = member.Name
	}
	return rollout.Summarize(names)
}

// reasonForm is what the API server takes as a condition's reason. An agent may send anything.
var reasonForm = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)

// blame makes a condition from what the first of the clusters says.
func (g group) blame(conditionType string, status metav1.ConditionStatus, fallback, verdict string) metav1.Condition {
	first := g[0]
	reason, message := fallback, fmt.Sprintf("%s on %s", verdict, g.names())
	if reasonForm.MatchString(first.Entry.Reason) {
		reason = first.Entry.Reason
	}
	if detail := cmp.Or(first.Entry.Message, first.Entry.Reason); detail != "" && len(g) == 1 {
		message += ": " + detail
	} else if detail != "" {
		message += fmt.Sprintf(". On %s: %s", first.Name, detail)
	}
	return condition(conditionType, status, reason, message)
}

// tally sorts the clusters that an App selects by whether they can be heard,
// leaving aside those that are pinned or cordoned. It no longer selects those that it is leaving.
type tally struct{ heard, silent, aside, leaving group }

func count(observations []dispatch.Observation) tally {
	t := tally{heard: make(group, 0, len(observations))}
	for i := range observations {
		switch member := &observations[i].Observation; {
		case member.Leaving():
			t.leaving = append(t.leaving, member)
		case !member.Selected():
		case member.Entry.HeldBy != "":
			t.aside = append(t.aside, member)
		case member.Reachable:
			t.heard = append(t.heard, member)
		default:
			t.silent = append(t.silent, member)
		}
	}
	return t
}

func (t tally) moving() group { return t.heard.in(fleetv1.StatePending, fleetv1.StateProgressing) }

func (t tally) awaitingEmptyConfirmation(app *fleetv1.App) group {
	var waiting group
	for _, member := range t.heard {
		if member.AwaitsEmptyConfirmation(app) {
			waiting = append(waiting, member)
		}
	}
	return waiting
}

func (t tally) summary() *fleetv1.Summary {
	size := func(g group) int32 { return int32(len(g)) }
	return &fleetv1.Summary{
		Selected:    size(t.heard) + size(t.silent) + size(t.aside),
		Ready:       size(t.heard.in(fleetv1.StateReady)),
		Progressing: size(t.moving()),
		Failed:      size(t.heard.in(fleetv1.StateFailed)),
		Held:        size(t.heard.in(fleetv1.StateHeld)) + size(t.aside),
		Unknown:     size(t.silent),
	}
}
