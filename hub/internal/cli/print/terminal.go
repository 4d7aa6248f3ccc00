package print

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	// sizeEvery is how often a window is measured. Not every system signals a change.
	sizeEvery = 100 * time.Millisecond
	// longestLine bounds what a LineWriter holds back.
	longestLine = 64 << 10
)

// IsScreen says whether what is written to out goes to a terminal.
func IsScreen(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// FollowSize calls back with a terminal's size, and with each change to it, until ctx ends.
func FollowSize(ctx context.Context, screen io.Writer, resized func(width, height uint16)) {
	file, ok := screen.(*os.File)
	for lastWidth, lastHeight := 0, 0; ok && ctx.Err() == nil; time.Sleep(sizeEvery) {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && (width != lastWidth || height != lastHeight) {
			lastWidth, lastHeight = width, height
			resized(uint16(width), uint16(height))
		}
	}
}

// RawReader passes on every key, Ctrl-C too. It makes a terminal raw when it is first read.
type RawReader struct {
	in      io.Reader
	once    sync.Once
	restore func()
}

// NewRawReader takes any reader, and leaves alone one that is no terminal.
func NewRawReader(in io.Reader) *RawReader { return &RawReader{in: in, restore: func() {}} }

func (r *RawReader) Read(buffer []byte) (int, error) {
	r.once.Do(func() {
		if file, ok := r.in.(*os.File); ok {
			if state, err := term.MakeRaw(int(file.Fd())); err == nil {
				r.restore = func() { _ = term.Restore(int(file.Fd()), state) } // it fails only if the terminal has gone
			}
		}
	})
	return r.in.Read(buffer)
}

// Restore puts the terminal back as it was, for good.
func (r *RawReader) Restore() {
	r.once.Do(func() {})
	r.restore()
}

// LineWriter escapes what is written to it, a line at a time. Tabs stay.
type LineWriter struct {
	To   io.Writer
	held []byte
}

func (w *LineWriter) Write(data []byte) (int, error) {
	w.held = append(w.held, data...)
	end := bytes.LastIndexByte(w.held, '\n') + 1
	if len(w.held)-end > longestLine {
		end = len(w.held)
	}
	return len(data), w.release(end)
}

// Flush writes a last line that has no end.
func (w *LineWriter) Flush() error { return w.release(len(w.held)) }

func (w *LineWriter) release(end int) error {
	cells := strings.Split(strings.ReplaceAll(string(w.held[:end]), "\r\n", "\n"), "\t")
	for i := range cells {
		cells[i] = Lines(cells[i])
	}
	w.held = w.held[end:]
	_, err := io.WriteString(w.To, strings.Join(cells, "\t"))
	return err
}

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
