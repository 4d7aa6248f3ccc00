//go:build kind

package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var (
	fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")
	// figure is a word that differs from fleet to fleet: a count, a time, a version or a generated name.
	figure = regexp.MustCompile(`\d`)
)

// command is one that a page tells its reader to type.
type command struct {
	page  string
	block int
	text  string
	// shown is what the page says that it prints, if the page says.
	shown []string
	typed bool
}

// commands are those of the whole manual, in order. The demo's suite follows the tutorial.
var commands []*command

func readManual() {
	pages, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	Expect(err).NotTo(HaveOccurred())
	for _, path := range append(pages, filepath.Join(root, "README.md")) {
		if page := filepath.Base(path); page != "tutorial.md" {
			for i, block := range fenced.FindAllStringSubmatch(read(path), -1) {
				commands = append(commands, commandsOf(page, i, block[1], block[2])...)
			}
		}
	}
}

func commandsOf(page string, block int, language, text string) (found []*command) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		line = strings.TrimSpace(line)
		typed, prompted := strings.CutPrefix(line, "$ ")
		switch {
		case line == "":
		case language == "sh" || language == "console" && prompted:
			found = append(found, &command{page: page, block: block, text: typed})
		case language == "console":
			found[len(found)-1].shown = append(found[len(found)-1].shown, line)
		}
	}
	return found
}

func read(path string) string {
	GinkgoHelper()
	text, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}

// page is the name of a file of the manual.
type page string

// take returns the first command of the page that starts so and is yet to be typed, and counts it as typed.
func (p page) take(start string) *command {
	GinkgoHelper()
	i := slices.IndexFunc(commands, func(c *command) bool { return c.page == string(p) && !c.typed && strings.HasPrefix(c.text, start) })
	Expect(i).NotTo(Equal(-1), "%s has no further command that starts with %q", p, start)
	commands[i].typed = true
	return commands[i]
}

// following returns what is left to type of the block that a command is in.
func (c *command) following() []*command {
	after := commands[slices.Index(commands, c):]
	return slices.DeleteFunc(slices.Clone(after), func(other *command) bool {
		return other.typed || other.page != c.page || other.block != c.block
	})
}

// printAsShown matches output that has the words of each line that the page shows, figures aside.
// Lines about clusters that this fleet does not have are left out by how they start.
func (c *command) printAsShown(except ...string) OmegaMatcher {
	var lines []OmegaMatcher
	for _, line := range c.shown {
		if slices.ContainsFunc(except, func(start string) bool { return strings.HasPrefix(line, start) }) {
			continue
		}
		var words []string
		for word := range strings.FieldsSeq(standIn(line)) {
			if figure.MatchString(word) || word == "…" {
				words = append(words, `\S+`)
			} else {
				words = append(words, regexp.QuoteMeta(word))
			}
		}
		lines = append(lines, MatchRegexp(strings.Join(words, `[ \t].*`)))
	}
	return And(lines...)
}
