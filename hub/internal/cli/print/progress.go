package print

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Progress shows how a wait is going. On a terminal it is one line, rewritten in
// place; elsewhere it is a line for each change.
type Progress struct {
	w     io.Writer
	width int // 0 off a terminal
	last  string
}

// NewProgress returns a Progress that has shown nothing yet.
func NewProgress(w io.Writer) *Progress {
	p := &Progress{w: w}
	if file, ok := w.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		p.width, _, _ = term.GetSize(int(file.Fd())) // this fails for a file or a pipe
	}
	return p
}

// Show replaces what is shown, if text differs from it.
func (p *Progress) Show(text string) {
	if text == p.last {
		return
	}
	p.last = text
	line := []rune("  " + Line(text))
	if p.width <= 0 {
		fmt.Fprintln(p.w, string(line))
		return
	}
	// A line that wrapped could not be erased.
	if len(line) >= p.width {
		line = append(line[:max(p.width-2, 0)], '…')
	}
	fmt.Fprint(p.w, "\r\x1b[K", string(line))
}

// Clear makes way for the outcome.
func (p *Progress) Clear() {
	if p.width > 0 && p.last != "" {
		fmt.Fprint(p.w, "\r\x1b[K")
	}
	p.last = ""
}

// Interactive says whether a person can be asked a question through in.
func Interactive(in io.Reader) bool {
	file, ok := in.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Confirm asks a question to which anything but yes means no.
func Confirm(ctx context.Context, in io.Reader, out io.Writer, question string) bool {
	fmt.Fprintf(out, "%s [y/N] ", Line(question))
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(in).ReadString('\n') // no answer is no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		fmt.Fprintln(out)
		return false
	}
}
