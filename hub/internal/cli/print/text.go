// Package print writes tables, JSON, YAML, progress and prompts. It escapes text from agents, charts
// and users, so that a terminal never takes that text for control sequences.
package print

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"go.yaml.in/yaml/v3"
	kjson "sigs.k8s.io/json"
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

// Format is the value of -o. The empty one is a table.
type Format string

// The formats other than the default table.
const (
	Wide Format = "wide"
	JSON Format = "json"
	YAML Format = "yaml"
)

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (f *Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	if *f = Format(value); *f != Wide && !f.IsData() {
		return errors.New("use wide, json or yaml")
	}
	return nil
}

// IsData says whether the format is JSON or YAML.
func (f *Format) IsData() bool { return *f == JSON || *f == YAML }

// Write prints a value as JSON or YAML. again says that another was printed before it.
func (f *Format) Write(w io.Writer, value any, again bool) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if *f == JSON {
		// JSON's own escapes leave out characters that some terminals obey.
		_, err = fmt.Fprintln(w, Lines(string(data)))
		return err
	}
	if again {
		fmt.Fprintln(w, "---")
	}
	// Going by way of JSON gives both formats the same field names.
	var plain any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &plain); err != nil {
		return err
	}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	return errors.Join(encoder.Encode(plain), encoder.Close())
}
