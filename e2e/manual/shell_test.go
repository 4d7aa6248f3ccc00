//go:build kind

package manual

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/creack/pty"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

const interrupt = "\x03"

var (
	// standIns replace what the manual makes up, such as hosts, with what this fleet has.
	standIns = map[string]string{}
	// assignments are the variables that the reader has set so far.
	assignments []string
	assignment  = regexp.MustCompile(`^[A-Z]+=`)
)

func standIn(text string) string {
	var pairs []string
	for _, madeUp := range slices.SortedFunc(maps.Keys(standIns), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, madeUp, standIns[madeUp])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// shell prepares a command line to run in the reader's folder.
func shell(ctx context.Context, line string) *exec.Cmd {
	GinkgoHelper()
	line = standIn(line)
	Expect(line).NotTo(MatchRegexp(`example\.(com|net|org)`), "a made-up host needs a stand-in")
	fmt.Fprintln(GinkgoWriter, time.Now().Format(time.TimeOnly), "$", line)
	script := slices.Concat([]string{`make() { command make -C "$CHECKOUT" "$@"; }`}, assignments, []string{line})
	cmd := exec.CommandContext(ctx, "bash", "-e", "-c", strings.Join(script, "\n"))
	cmd.Dir, cmd.WaitDelay = workDir, time.Second
	cmd.Env = append(os.Environ(), "CHECKOUT="+root, "KUBECONFIG="+filepath.Join(workDir, "kubeconfig"),
		"PATH="+filepath.Join(workDir, "bin")+string(os.PathListSeparator)+os.Getenv("PATH"),
		"CONTAINERS_REGISTRIES_CONF="+filepath.Join(workDir, "registries.conf"))
	return cmd
}

// try returns all that a command line prints.
func try(ctx context.Context, line string) (string, error) {
	GinkgoHelper()
	printed, err := shell(ctx, line).CombinedOutput()
	GinkgoWriter.Print(string(printed))
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", line, err, printed)
	}
	return string(printed), err
}

// run is try for command lines that must succeed.
func run(ctx context.Context, lines ...string) (printed string) {
	GinkgoHelper()
	for _, line := range lines {
		output, err := try(ctx, line)
		Expect(err).NotTo(HaveOccurred())
		printed += output
		if assignment.MatchString(line) {
			assignments = append(assignments, standIn(line))
		}
	}
	return printed
}

// await runs a command line until it succeeds, and prints what matches.
func await(ctx context.Context, line string, matcher OmegaMatcher) {
	GinkgoHelper()
	Eventually(ctx, try).WithArguments(line).Should(matcher)
}

// enter types one command of the page.
func (p page) enter(ctx context.Context, start string) string {
	GinkgoHelper()
	return run(ctx, p.take(start).text)
}

// follow types a command of the page, and the rest of its block.
func (p page) follow(ctx context.Context, start string) string {
	GinkgoHelper()
	first := p.take(start)
	lines := []string{first.text}
	for _, next := range first.following() {
		next.typed, lines = true, append(lines, next.text)
	}
	return run(ctx, lines...)
}

// see types a command that only looks, until it prints what the page shows. The command must succeed, unless
// the page shows an error, or it is a diff, whose exit code for the differences that the page shows is 1.
func (p page) see(ctx context.Context, start string, except ...string) {
	GinkgoHelper()
	c := p.take(start)
	line, isError := c.text, func(shown string) bool { return strings.HasPrefix(shown, "error:") }
	if slices.ContainsFunc(c.shown, isError) || strings.HasPrefix(line, "pennant diff ") {
		line += " || [ $? = 1 ]"
	}
	await(ctx, line, c.printAsShown(except...))
}

// converse types a command of the page at a terminal, presses some keys once it has printed a cue, and returns the screen when it has ended.
func (p page) converse(ctx context.Context, start, cue, keys string) string {
	GinkgoHelper()
	cmd := shell(ctx, p.take(start).text)
	keyboard, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 200})
	Expect(err).NotTo(HaveOccurred())
	defer keyboard.Close()
	screen := gbytes.NewBuffer()
	go func() {
		defer screen.Close()
		_, _ = io.Copy(io.MultiWriter(screen, GinkgoWriter), keyboard) // a terminal ends with an error
	}()

	Eventually(ctx, screen).Should(gbytes.Say(cue))
	Expect(keyboard.WriteString(keys)).Error().To(Succeed())
	if err := cmd.Wait(); keys != interrupt {
		Expect(err).NotTo(HaveOccurred())
	}
	Eventually(ctx, screen.Closed).Should(BeTrue())
	return string(screen.Contents())
}

// agree types a command that asks first, and says yes.
func (p page) agree(ctx context.Context, start string) string {
	GinkgoHelper()
	return p.converse(ctx, start, `\[y/N\]`, "y\n")
}

// use changes the reader's current context.
func use(ctx context.Context, name string) {
	GinkgoHelper()
	run(ctx, "kubectl config use-context "+name)
}

// write puts a file in the reader's folder.
func write(name, text string) {
	GinkgoHelper()
	path := filepath.Join(workDir, name)
	Expect(os.MkdirAll(filepath.Dir(path), 0o700)).To(Succeed())
	Expect(os.WriteFile(path, []byte(standIn(text)), 0o600)).To(Succeed())
}
