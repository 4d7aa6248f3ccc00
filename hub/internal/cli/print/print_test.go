package print_test

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"unicode"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"pennant.dev/pennant/hub/internal/cli/print"
)

func TestTerminal(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Terminal")
}

var _ = Describe("Escaping", func() {
	It("shows a log's control characters as text, however it is cut into writes", func() {
		var shown strings.Builder
		lines := &print.LineWriter{To: &shown}
		for _, b := range []byte("é\tone\r\n\x1b[2Jtwo") {
			Expect(lines.Write([]byte{b})).To(Equal(1))
		}
		Expect(lines.Flush()).To(Succeed())
		Expect(shown.String()).To(Equal("é\tone\n" + `\u001b[2Jtwo`))
	})

	It("leaves only visible characters of any text, and keeps the meaning of JSON", func() {
		texts := rapid.StringOf(rapid.OneOf(rapid.Rune(), rapid.RuneFrom(nil, unicode.Cc, unicode.Cf)))
		for seed := range 500 {
			text := texts.Example(seed)
			Expect(strings.IndexFunc(print.Line(text), func(r rune) bool { return !unicode.IsGraphic(r) })).To(Equal(-1), text)

			encoded, err := json.Marshal(text)
			Expect(err).NotTo(HaveOccurred())
			Expect(print.Lines(string(encoded))).To(MatchJSON(encoded))
		}
	})

	It("keeps a cell from adding a column or a row", func() {
		var out strings.Builder
		print.Table(&out, [][]string{{"a\tb\nc", "é"}, {"d", ""}})
		Expect(out.String()).To(Equal(`a\u0009b\nc   é` + "\nd\n"))
	})
})

var _ = Describe("Progress, off a terminal,", func() {
	It("is one plain line for each change", func() {
		var out strings.Builder
		progress := print.NewProgress(&out)
		for _, text := range []string{"one", "one", "two"} {
			progress.Show(text)
		}
		progress.Clear()
		Expect(out.String()).To(Equal("  one\n  two\n"))
	})
})

var _ = Describe("A question", func() {
	DescribeTable("is answered", func(ctx context.Context, typed string, yes bool) {
		Expect(print.Confirm(ctx, strings.NewReader(typed), io.Discard, "Go ahead?")).To(Equal(yes))
	},
		Entry("yes by y", "y\n", true),
		Entry("yes by YES", " YES\r\n", true),
		Entry("no by Enter", "\n", false),
		Entry("no by the end of input", "", false),
		Entry("no by anything else", "yesterday\n", false),
	)

	It("is answered no by an interrupt", func(ctx context.Context) {
		in, keyboard := io.Pipe()
		DeferCleanup(keyboard.Close)
		ctx, interrupt := context.WithCancel(ctx)
		interrupt()
		Expect(print.Confirm(ctx, in, io.Discard, "Go ahead?")).To(BeFalse())
	})
})
