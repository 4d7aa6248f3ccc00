package print

import (
	"bytes"
	"context"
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
