package preview

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// Limits that keep a preview within one object, and the hub's memory bounded.
const (
	maxGroupsPerOutcome = 10
	maxNamesPerGroup    = 100
	maxDiffsInStatus    = 384 << 10
	maxDiffsInMemory    = 16 << 20
)

// ownName stands for each cluster's name in what several clusters have in common.
const ownName = "${{ cluster.name }}"

var outcomes = []fleetv1.PreviewOutcome{
	fleetv1.OutcomeChanged, fleetv1.OutcomeGained, fleetv1.OutcomeLost, fleetv1.OutcomeFailed,
	fleetv1.OutcomeUnchanged, fleetv1.OutcomePinned, fleetv1.OutcomeSilent, fleetv1.OutcomeUnanswered,
}

// result is what a change would do to one cluster.
type result struct {
	outcome       fleetv1.PreviewOutcome
	message, diff string
	truncated     bool
}

func failure(err error) *result {
	return &result{outcome: fleetv1.OutcomeFailed, message: messaging.Truncate(err.Error())}
}

func resultOf(answer messaging.PreviewAnswer) result {
	switch {
	case answer.Failure != "":
		return result{outcome: fleetv1.OutcomeFailed, message: answer.Failure}
	case answer.New:
		return result{outcome: fleetv1.OutcomeGained, diff: answer.Diff, truncated: answer.Truncated}
	case answer.Diff != "" || answer.Truncated:
		return result{outcome: fleetv1.OutcomeChanged, diff: answer.Diff, truncated: answer.Truncated}
	}
	return result{outcome: fleetv1.OutcomeUnchanged}
}

type fingerprint [sha256.Size]byte

func (r result) fingerprint() fingerprint {
	return sha256.Sum256(fmt.Appendf(nil, "%s %q %t %s", r.outcome, r.message, r.truncated, r.diff))
}

func (r result) nameless(cluster string) result {
	r.message, r.diff = strings.ReplaceAll(r.message, cluster, ownName), strings.ReplaceAll(r.diff, cluster, ownName)
	return r
}

// cohort is clusters with one result.
type cohort struct {
	result
	clusters []string
	// likeness is the fingerprint of the result without its first cluster's name.
	likeness fingerprint
}

// tally gathers clusters by their result. The zero value is empty.
type tally struct {
	cohorts map[fingerprint]*cohort
	held    int
}

func (t *tally) add(cluster string, r result) {
	key := r.fingerprint()
	if t.cohorts == nil {
		t.cohorts = map[fingerprint]*cohort{}
	}
	if t.cohorts[key] == nil {
		c := &cohort{result: r, likeness: r.nameless(cluster).fingerprint()}
		if t.held += len(r.diff); t.held > maxDiffsInMemory && r.diff != "" {
			c.diff, c.truncated = "", true
		}
		t.cohorts[key] = c
	}
	t.cohorts[key].clusters = append(t.cohorts[key].clusters, cluster)
}

// merged joins the lone clusters whose results differ only by their own names.
func (t *tally) merged() []cohort {
	var all []cohort
	alike := map[fingerprint][]cohort{}
	for _, c := range t.cohorts {
		if len(c.clusters) > 1 {
			all = append(all, *c)
		} else {
			alike[c.likeness] = append(alike[c.likeness], *c)
		}
	}
	for lone := range maps.Values(alike) {
		joined := slices.MaxFunc(lone, func(a, b cohort) int { return cmp.Compare(len(a.diff), len(b.diff)) })
		if len(lone) > 1 {
			joined = cohort{result: joined.nameless(joined.clusters[0]), clusters: clustersOf(lone)}
		}
		all = append(all, joined)
	}
	return all
}

func clustersOf(cohorts []cohort) (clusters []string) {
	for _, c := range cohorts {
		clusters = append(clusters, c.clusters...)
	}
	slices.Sort(clusters)
	return clusters
}

// groups returns the tally as a status holds it: sorted, and bounded.
func (t *tally) groups() []fleetv1.PreviewGroup {
	byOutcome := map[fleetv1.PreviewOutcome][]cohort{}
	for _, c := range t.merged() {
		slices.Sort(c.clusters)
		byOutcome[c.outcome] = append(byOutcome[c.outcome], c)
	}
	var groups []fleetv1.PreviewGroup
	room := maxDiffsInStatus
	for _, outcome := range outcomes {
		cohorts := byOutcome[outcome]
		slices.SortFunc(cohorts, func(a, b cohort) int {
			return cmp.Or(cmp.Compare(len(b.clusters), len(a.clusters)), cmp.Compare(a.clusters[0], b.clusters[0]))
		})
		shown := min(len(cohorts), maxGroupsPerOutcome)
		for _, c := range cohorts[:shown] {
			group := groupOf(outcome, c.clusters)
			diff, cut := messaging.TruncateDiff(c.diff, room)
			group.Message, group.Diff, group.Truncated = c.message, diff, cut || c.truncated
			groups, room = append(groups, group), room-len(diff)
		}
		if rest := cohorts[shown:]; len(rest) > 0 {
			group := groupOf(outcome, clustersOf(rest))
			group.Assorted = true
			groups = append(groups, group)
		}
	}
	return groups
}

func groupOf(outcome fleetv1.PreviewOutcome, clusters []string) fleetv1.PreviewGroup {
	return fleetv1.PreviewGroup{Outcome: outcome, Count: int32(len(clusters)), Clusters: clusters[:min(len(clusters), maxNamesPerGroup)]}
}
