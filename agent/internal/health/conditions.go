package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

var (
	// summaryTypes sum an object up, the first that it has. While that one is True, the conditions of its parts do not count.
	summaryTypes = []string{"ready", "available", "healthy"}
	// essentialTypes must be True, whatever the other conditions say.
	essentialTypes = wordSet(`accepted admitted available established healthy installed programmed ready reconciled resolvedrefs
		succeeded synced valid`)
)

// customCondition is a condition of a custom resource. Many controllers leave out fields, or give them other types.
type customCondition struct {
	// name is the type as written, and id the same in lower case.
	name, id                string
	status, reason, message string
	// generation is zero if the condition does not give one.
	generation int64
	changedAt  string
	// informational is Knative's mark for a condition that has no bearing on readiness.
	informational bool
}

func (a *assessment) conditionsOf(part fields) (list []customCondition) {
	for _, item := range part.items("conditions") {
		c := customCondition{
			name: item.text("type"), id: strings.ToLower(item.text("type")), status: fmt.Sprint(item["status"]),
			reason: item.text("reason"), message: item.text("message"),
			changedAt: item.text("lastTransitionTime"), informational: item.text("severity") == "Info",
		}
		c.generation, _ = item.number("observedGeneration")
		if c.name != "" && !blank(item["status"]) && !slices.Contains(a.ignored, c.name) {
			list = append(list, c)
		}
	}
	return withoutHistory(list)
}

// withoutHistory keeps only the newest condition, if the controller appends one at each change and never takes one back.
func withoutHistory(list []customCondition) []customCondition {
	seen := map[string]bool{}
	repeats := slices.ContainsFunc(list, func(c customCondition) bool {
		subject := strings.TrimPrefix(strings.TrimPrefix(c.id, "partially"), "not")
		again := seen[subject]
		seen[subject] = c.is("True") && meaningOf(c.name) != meansNothing
		return again && seen[subject]
	})
	if !repeats {
		return list
	}
	slices.SortStableFunc(list, func(a, b customCondition) int { return cmp.Compare(a.changedAt, b.changedAt) })
	return list[len(list)-1:]
}

func (c customCondition) is(status string) bool { return strings.EqualFold(c.status, status) }

func (c customCondition) olderThan(generation int64) bool {
	return c.generation > 0 && c.generation < generation
}

func (c customCondition) String() string {
	// Some controllers put a whole message where the reason belongs.
	if c.reason == "" || c.reason == c.name || strings.Contains(c.reason, " ") {
		return c.name + "=" + c.status
	}
	return fmt.Sprintf("%s=%s (%s)", c.name, c.status, c.reason)
}

func summaryOf(list []customCondition) (summary customCondition) {
	for _, id := range summaryTypes {
		if i := slices.IndexFunc(list, func(c customCondition) bool { return c.id == id }); i >= 0 {
			return list[i]
		}
	}
	return summary
}

// outdated says whether conditions describe an earlier spec. A controller may leave a minor one behind, having no news of it.
func outdated(list []customCondition, generation int64) bool {
	if summary := summaryOf(list); summary.id == "ready" && summary.generation > 0 {
		return summary.olderThan(generation)
	}
	var newest customCondition
	for _, c := range list {
		if essentialTypes.Has(c.id) && c.olderThan(generation) {
			return true
		}
		newest.generation = max(newest.generation, c.generation)
	}
	return newest.olderThan(generation)
}

func (a *assessment) readConditions() {
	list := a.conditionsOf(a.status)
	a.outdated = outdated(list, a.generation)
	a.ready = summaryOf(list).is("True")
	a.working = a.working || a.ready
	a.addConditions(list, "", a.generation)
}

// readPartConditions reads conditions below the top of the status. If the object says that it is ready, only the essential ones count.
func (a *assessment) readPartConditions(part fields, path string, generation int64) {
	list := a.conditionsOf(part)
	if a.ready {
		list = slices.DeleteFunc(list, func(c customCondition) bool { return !essentialTypes.Has(c.id) })
	}
	a.addConditions(list, " in "+path, generation)
}

// currentEntries drops the entries that a controller left behind for an earlier spec. If all are such, the status is outdated.
func (a *assessment) currentEntries(entries []fields) []fields {
	current := slices.DeleteFunc(slices.Clone(entries), func(entry fields) bool { return outdated(a.conditionsOf(entry), a.generation) })
	a.outdated = a.outdated || (len(current) == 0 && len(entries) > 0)
	return current
}

func (a *assessment) addConditions(list []customCondition, where string, generation int64) {
	summary := summaryOf(list)
	for _, c := range list {
		if c.olderThan(generation) {
			continue
		}
		a.types = append(a.types, c.name)
		if severity := c.severity(summary); severity != 0 {
			a.add(sign{severity: severity, what: c.String() + where, quote: c.message})
		}
	}
}

// severity is zero for a condition that gives no cause for concern.
func (c customCondition) severity(summary customCondition) severity {
	switch meaning := meaningOf(c.name); {
	case essentialTypes.Has(c.id):
		return c.severityOfEssential()
	case c.informational:
		return 0
	case c.is("True"):
		return c.severityIfTrue(meaning, summary)
	case c.is("Unknown") && meaning == meansWorking && meaningOf(c.reason) == meansChanging && !summary.is("True"):
		return changing
	case !c.is("False") || meaning >= meansNotWorking || mentions(c.reason, intendedWords):
		return 0
	case c.id == "progressing" && strings.Contains(c.reason, "Deadline"):
		return failing
	case summary.is("True") || meaning == meansChanging:
		return 0
	case meaningOf(c.reason) == meansFailure:
		return failing
	case workingWords.Has(lastWord(c.name)):
		return notReady
	}
	return 0
}

func (c customCondition) severityOfEssential() severity {
	switch {
	case c.is("True"), c.id != "ready" && mentions(c.reason, intendedWords):
		return 0
	case c.is("False") && meaningOf(c.reason) == meansFailure:
		return failing
	}
	return notReady
}

func (c customCondition) severityIfTrue(meaning meaning, summary customCondition) severity {
	switch reason := meaningOf(c.reason); {
	case c.id == "stalled":
		return stalled
	case c.id == "reconciling", lastWord(c.name) == "updating":
		return changing
	case meaning == meansFailure, meaning == meansNotWorking && reason == meansFailure:
		return failing
	case meaning == meansNotWorking:
		return notReady
	case strings.HasPrefix(c.id, "complete") && reason == meansFailure:
		return failing
	// Like a Deployment, many kinds stay Progressing once they are done, and say so in the reason.
	case meaning == meansChanging && reason != meansWorking && (summary.id != "ready" || !summary.is("True")):
		return changing
	}
	return 0
}
