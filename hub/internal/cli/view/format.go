package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

const namesShown = 5

// Count gives a number with its noun, as in "1 cluster" and "2 clusters".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Summarize keeps a list of names short on a fleet of any size.
func Summarize(names []string) string { return messaging.SummarizeAfter(names, namesShown) }

// GroupNames summarizes the clusters of a preview's group, which has count of them and lists only the first.
func GroupNames(listed []string, count int32) string {
	unlisted := make([]string, max(int(count)-len(listed), 0))
	return messaging.SummarizeAfter(slices.Concat(listed, unlisted), min(len(listed), namesShown))
}

// OutcomeLabels are a command's words for the outcomes of a preview.
type OutcomeLabels map[fleetv1.PreviewOutcome]string

// Of falls back on the name of an outcome that only a newer hub knows.
func (l OutcomeLabels) Of(outcome fleetv1.PreviewOutcome) string {
	return cmp.Or(l[outcome], string(outcome))
}

// join leaves out parts that are empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

func clauses(clauses ...string) string { return join("; ", clauses...) }

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func ago(then *metav1.Time, now time.Time) string {
	if then == nil {
		return ""
	}
	// This machine's clock may be behind the hub's.
	return duration.HumanDuration(max(now.Sub(then.Time), 0)) + " ago"
}

func revision(number int64) string {
	if number == 0 {
		return ""
	}
	return fmt.Sprintf("revision %d", number)
}

func formatVersions(number int64, versions agentv1.Versions) string {
	text := join(", ", revision(number), prefixed("chart ", versions.Chart), prefixed("version ", versions.App))
	if versions.Release > 0 {
		text += fmt.Sprintf(", Helm revision %d", versions.Release)
	}
	return text
}

// formatSummary spells out an App's summary, as in "2/3 ready, 1 unknown".
func formatSummary(summary *fleetv1.Summary) string {
	if summary == nil {
		return ""
	}
	parts := []string{fmt.Sprintf("%d/%d ready", summary.Ready, summary.Selected)}
	add := func(count int32, word string) {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, word))
		}
	}
	add(summary.Failed, "failed")
	add(summary.Progressing, "progressing")
	add(summary.Held, "held")
	add(summary.Unknown, "unknown")
	return strings.Join(parts, ", ")
}

// withoutAdvice keeps the first clause of a message. The others say what to do, which is for explain.
func withoutAdvice(message string) string {
	clause, _, _ := strings.Cut(message, "; ")
	return clause
}

// withoutCommand drops the command that ends a message from the hub, which would send the user back here.
func withoutCommand(message string) string {
	text, _, _ := strings.Cut(message, "; run 'pennant ")
	return text
}

func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

func describeSkew(skew time.Duration) string {
	side := "ahead of"
	if skew < 0 {
		side = "behind"
	}
	return fmt.Sprintf("the agent's clock is %s %s the hub's", duration.HumanDuration(skew.Abs()), side)
}
