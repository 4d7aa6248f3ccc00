// Package print writes tables, JSON, YAML, progress and prompts. It escapes text from agents, charts
// and users, so that a terminal never takes that text for control sequences.
package print

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
)

// Line escapes text that must stay on one line. The escapes are those of JSON.
func Line(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsGraphic(r):
			escaped.WriteRune(r)
		case r == '\n':
			escaped.WriteString(`\n`)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&escaped, `\u%04x`, unit)
			}
		}
	}
	return escaped.String()
}

// Lines escapes text and keeps its line breaks.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = Line(lines[i])
	}
	return strings.Join(lines, "\n")
}

// Linef writes one escaped line.
func Linef(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, Line(fmt.Sprintf(format, args...)))
}

// Table writes rows in aligned columns.
func Table(w io.Writer, rows [][]string) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(columns, Row(row))
	}
	_ = columns.Flush() // a strings.Builder takes every write
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

// Row escapes cells and joins them for a tab writer.
func Row(cells []string) string {
	escaped := make([]string, len(cells))
	for i, cell := range cells {
		escaped[i] = Line(cell)
	}
	return strings.Join(escaped, "\t")
}
