package rollout

import (
	"slices"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// Group is some of an App's clusters, in name order.
type Group []*Observation

// Where returns the clusters whose entries pass a test. It allocates nothing if all pass or none does, as is usual.
func (g Group) Where(test func(*fleetv1.ClusterApp) bool) Group {
	passed := 0
	for passed < len(g) && test(g[passed].Entry) {
		passed++
	}
	found := g[:passed:passed]
	for _, cluster := range g[passed:] {
		if test(cluster.Entry) {
			found = append(found, cluster)
		}
	}
	return found
}

// In returns the clusters on which the App is in one of some states.
func (g Group) In(states ...fleetv1.AppState) Group {
	return g.Where(func(entry *fleetv1.ClusterApp) bool { return slices.Contains(states, entry.State) })
}

// Names lists the first few clusters, and counts the rest.
func (g Group) Names() string {
	names := make([]string, len(g))
	for i, cluster := range g {
		names[i] = cluster.Name
	}
	return messaging.Summarize(names)
}

// Tally sorts an App's clusters into groups that do not overlap.
type Tally struct {
	// Reachable and Unreachable are the clusters that the App selects, apart from those that are pinned or cordoned.
	Reachable, Unreachable Group
	PinnedOrCordoned       Group
	// Leaving are deselected, and wait for the removal guard.
	Leaving Group
}

// Count makes a tally.
func Count(clusters []Observation) Tally {
	t := Tally{Reachable: make(Group, 0, len(clusters))}
	for i := range clusters {
		switch cluster := &clusters[i]; {
		case cluster.Leaving():
			t.Leaving = append(t.Leaving, cluster)
		case !cluster.Selected():
		case cluster.Entry.HeldBy != "":
			t.PinnedOrCordoned = append(t.PinnedOrCordoned, cluster)
		case cluster.Reachable:
			t.Reachable = append(t.Reachable, cluster)
		default:
			t.Unreachable = append(t.Unreachable, cluster)
		}
	}
	return t
}

// MinReady returns the number of clusters that spec.readiness asks for, or 0 if the App has none.
func (t Tally) MinReady(app *fleetv1.App) int {
	if app.Spec.Readiness == nil {
		return 0
	}
	return scaledCount(app.Spec.Readiness.MinReady, len(t.Reachable)+len(t.Unreachable))
}

// EnoughReady says whether the App is ready on as many clusters as spec.readiness asks for. The default is all within reach.
func (t Tally) EnoughReady(app *fleetv1.App) bool {
	needed := t.MinReady(app)
	if needed == 0 {
		needed = max(len(t.Reachable), 1)
	}
	return len(t.Reachable.In(fleetv1.StateReady)) >= needed
}

// AwaitingEmptyConfirmation returns the clusters within reach that refuse to delete every object of the App.
func (t Tally) AwaitingEmptyConfirmation(app *fleetv1.App) Group {
	return slices.DeleteFunc(slices.Clone(t.Reachable), func(cluster *Observation) bool { return !cluster.awaitsEmptyConfirmation(app) })
}

// Changing returns the clusters within reach that have not finished with the content that they should run.
func (t Tally) Changing() Group {
	return t.Reachable.In(fleetv1.StatePending, fleetv1.StateProgressing)
}

// Summary returns the counts for an App's status.
func (t Tally) Summary() *fleetv1.Summary {
	size := func(g Group) int32 { return int32(len(g)) }
	return &fleetv1.Summary{
		Selected:    size(t.Reachable) + size(t.Unreachable) + size(t.PinnedOrCordoned),
		Ready:       size(t.Reachable.In(fleetv1.StateReady)),
		Progressing: size(t.Changing()),
		Failed:      size(t.Reachable.In(fleetv1.StateFailed)),
		Held:        size(t.Reachable.In(fleetv1.StateHeld)) + size(t.PinnedOrCordoned),
		Unknown:     size(t.Unreachable),
	}
}
