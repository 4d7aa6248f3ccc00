package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const (
	// shownObjects is how many objects a message names.
	shownObjects = 5
	// lineLimit bounds what is said of each, in bytes.
	lineLimit = 320
	// messageLimit leaves room for the count of the rest within what a status holds.
	messageLimit = 960
)

// describe names objects and what ails them: those with a known cause first,
// then by name. Hints are for trouble, and would be noise in an ordinary update.
func describe(findings []finding, hints bool) string {
	unexplained := func(f finding) int {
		if f.cause != "" || f.state == failed {
			return 0
		}
		return 1
	}
	findings = slices.SortedFunc(slices.Values(findings), func(a, b finding) int {
		return cmp.Or(unexplained(a)-unexplained(b), strings.Compare(a.ref.String(), b.ref.String()),
			strings.Compare(a.ref.Group, b.ref.Group))
	})
	var lines []string
	for _, f := range findings[:min(len(findings), shownObjects)] {
		line, why := f.ref.String()+" "+f.detail, f.cause
		if hints {
			why = cmp.Or(why, f.hint)
		}
		if why != "" {
			line += ": " + why
		}
		if f.quote != "" {
			line += ": " + f.quote
		}
		if f.advice != "" {
			line += "; " + f.advice
		}
		lines = append(lines, plain(line))
		if len(strings.Join(lines, ". ")) > messageLimit {
			lines = lines[:len(lines)-1]
			break
		}
	}
	if hidden := len(findings) - len(lines); hidden > 0 {
		lines = append(lines, fmt.Sprintf("And %d more", hidden))
	}
	return strings.Join(lines, ". ")
}

// plain makes one short printable line of text that others wrote.
func plain(text string) string {
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	if len(text) > lineLimit {
		return strings.ToValidUTF8(text[:lineLimit], "") + "…"
	}
	return strings.TrimSuffix(text, ".")
}
