// Package check tests an installation of the hub or the agent, from what its own
// cluster shows, and gives a fix for each thing that is wrong. It changes nothing.
package check

import (
	"fmt"
	"io"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/cli/view"
)

// Verdict is the outcome of one check.
type Verdict string

const (
	// OK means that nothing is wrong.
	OK Verdict = "OK"
	// Skipped means that the user may not see what the check needs.
	Skipped Verdict = "Skipped"
	// Warning means that Pennant works, and something wants attention.
	Warning Verdict = "Warning"
	// Failed means that Pennant itself does not work as it should.
	Failed Verdict = "Failed"
)

// Result is what one check found.
type Result struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message"`
	Fix     string  `json:"fix,omitempty"`
	// Run are commands that mend it, or show more.
	Run []string `json:"run,omitempty"`
}

// checkName is the name of a check, and makes its results.
type checkName string

func (t checkName) result(verdict Verdict, format string, args ...any) Result {
	return Result{Name: string(t), Verdict: verdict, Message: fmt.Sprintf(format, args...)}
}

func (t checkName) ok(format string, args ...any) Result   { return t.result(OK, format, args...) }
func (t checkName) warn(format string, args ...any) Result { return t.result(Warning, format, args...) }
func (t checkName) fail(format string, args ...any) Result { return t.result(Failed, format, args...) }

// readError is the result of a check that could not read what it needs.
func (t checkName) readError(err error) Result {
	if apierrors.IsForbidden(err) {
		return t.result(Skipped, "%v", err)
	}
	return t.fail("%v", err).fix("Make sure that the API server is healthy, and check again.", "kubectl get --raw '/readyz?verbose'")
}

func (r Result) fix(text string, run ...string) Result {
	r.Fix, r.Run = text, run
	return r
}

// Section is the results for one program.
type Section struct {
	// Program is "hub" or "agent".
	Program   string   `json:"program"`
	Namespace string   `json:"namespace"`
	Results   []Result `json:"results"`
}

// Report is the results for each program that a cluster has.
type Report []Section

// Count returns how many checks had a verdict.
func (r Report) Count(verdict Verdict) int {
	count := 0
	for _, section := range r {
		for _, result := range section.Results {
			if result.Verdict == verdict {
				count++
			}
		}
	}
	return count
}

var marks = map[Verdict]string{OK: "ok", Skipped: "skip", Warning: "warn", Failed: "FAIL"}

// Write prints one line for each check, and under it what to do.
func (r Report) Write(w io.Writer, cluster string) {
	for _, section := range r {
		print.Linef(w, "The %s in namespace %s of %s:", section.Program, section.Namespace, cluster)
		width := 0
		for _, result := range section.Results {
			width = max(width, min(len(result.Name), 30))
		}
		for _, result := range section.Results {
			print.Linef(w, "  %-4s  %-*s  %s", marks[result.Verdict], width, result.Name, result.Message)
			view.WriteAdvice(w, strings.Repeat(" ", 6), result.Fix, result.Run)
		}
		fmt.Fprintln(w)
	}
}
