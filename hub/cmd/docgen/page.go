package main

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// page is Markdown that is being written.
type page struct{ bytes.Buffer }

func newPage(title, source, introduction string) *page {
	p := &page{}
	fmt.Fprintf(p, "<!-- Generated from %s by `make generate`. Do not edit. -->\n", source)
	p.paragraph("# " + title)
	p.paragraph(introduction)
	return p
}

func (p *page) paragraph(text string) { fmt.Fprintf(p, "\n%s\n", text) }

func (p *page) block(language, text string) { p.paragraph("```" + language + "\n" + text + "\n```") }

func (p *page) table(header ...string) {
	p.WriteByte('\n')
	p.row(header...)
	fmt.Fprintf(p, "|%s\n", strings.Repeat("---|", len(header)))
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(p, "| %s ", strings.ReplaceAll(strings.Join(strings.Fields(cell), " "), "|", `\|`))
	}
	p.WriteString("|\n")
}

var markup = strings.NewReplacer("<", `\<`, "*", `\*`, "$", `\$`)

// prose keeps plain text from being read as markup, outside its own backquotes.
func prose(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = markup.Replace(parts[i])
	}
	return strings.Join(parts, "`")
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

// link leads to a heading on the same page.
func link(heading string) string {
	return fmt.Sprintf("[%s](#%s)", heading, strings.NewReplacer(" ", "-", ".", "").Replace(strings.ToLower(heading)))
}

func capitalized(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}
