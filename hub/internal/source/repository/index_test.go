package repository

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"
	kubeyaml "sigs.k8s.io/yaml"
)

func TestRepository(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Repository")
}

// padding makes an index too large to be parsed whole.
var padding = strings.Repeat(strings.Repeat(" ", 1023)+"\n", wholeIndexSize/1024+1)

func read(text string) (map[string][]release, error) {
	x, err := readIndex(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return x.charts, nil
}

var _ = Describe("reading an index", func() {
	DescribeTable("finds the same in a small one and a large one",
		func(text string) {
			want := map[string][]release{"web": {{"1.10", "abc", "web.tgz"}}}
			Expect(read(text)).To(Equal(want))
			Expect(read(text + padding)).To(Equal(want))
		},
		Entry("as Helm writes it", `apiVersion: v1
entries:
  web:
  - annotations:
      changes: |
        - version: 9.9.9
        urls:
    dependencies:
    - name: redis
      version: 2.0.0
    digest: abc
    urls:
    - web.tgz
    - mirror.tgz
    version: "1.10"
generated: "2026-01-01T00:00:00Z"
`),
		Entry("with a byte-order mark, CRLF and comments", "\uFEFF---\r\nentries:\r\n# all\r\n    \"web\":\r\n        -\r\n            version: 1.10 # new\r\n            urls: [web.tgz]\r\n            digest: sha256:ABC\r\n"),
		Entry("with entries in flow style",
			"entries:\n  empty: []\n  web:\n    - {version: '1.10',\n       urls: [web.tgz], digest: abc}\n"),
		Entry("with anchors and damaged entries", "entries:\n  web:\n  - keywords: &k [a]\n    urls: {}\n  - keywords: *k\n    version: '1.10'\n    urls: [web.tgz]\n    digest: abc\n"),
		Entry("as JSON", `{"serverInfo": {}, "entries": {"none": null, "web": [{"version": 1}, {"version": "1.10", "urls": ["web.tgz"], "digest": "abc"}]}}`),
	)

	DescribeTable("refuses what is no index, small or large",
		func(text string) {
			Expect(read(text)).Error().To(MatchError(errNotAnIndex))
			Expect(read(text + padding)).Error().To(MatchError(errNotAnIndex))
		},
		Entry("nothing", ""),
		Entry("a web page", "<html><body>Sign in</body></html>\n"),
		Entry("other JSON", `{"message": "moved"}`),
	)

	It("refuses an entry that would have to be held whole", func() {
		huge := strings.Repeat("x", 4*wholeIndexSize)
		Expect(read("entries:\n  web:\n  - version: " + huge)).Error().To(MatchError(errEntryTooLarge))
		Expect(read(`{"entries": {"web": [{"version": "` + huge)).Error().To(MatchError(errEntryTooLarge))
	})

	It("skims whatever a YAML writer makes of awkward text", func() {
		fragments := rapid.SampledFrom([]string{
			"version: 6.6.6", "- urls:", "\n", "\n\n", "  ", "#", "entries:", "'", `"`, "{", strings.Repeat("long words ", 12),
		})
		indexes := rapid.Custom(func(t *rapid.T) map[string][]map[string]any {
			entries := map[string][]map[string]any{}
			for i := range rapid.IntRange(1, 6).Draw(t, "releases") {
				text := strings.Join(rapid.SliceOfN(fragments, 0, 8).Draw(t, "text"), "")
				name := rapid.SampledFrom([]string{"web", "entries", "123", "version"}).Draw(t, "name")
				entries[name] = append(entries[name], map[string]any{
					"annotations": map[string]string{"version": text}, "description": text, "keywords": []string{text}, "zzz": text,
					"version": fmt.Sprintf("1.%d.0", i), "urls": []string{fmt.Sprintf("%d.tgz", i)},
				})
			}
			return entries
		})
		for seed := range 60 {
			file := map[string]any{"entries": indexes.Example(seed)}
			encoded, err := json.Marshal(file)
			Expect(err).NotTo(HaveOccurred())
			want, err := read(string(encoded))
			Expect(want, err).NotTo(BeEmpty())
			for _, write := range []func(any) ([]byte, error){kubeyaml.Marshal, yaml.Marshal} {
				text, err := write(file)
				Expect(err).NotTo(HaveOccurred())
				Expect(read(string(text)+padding)).To(Equal(want), "%s", text)
			}
		}
	})

	It("holds a fraction of a 44 MB index while reading it", func() {
		filler := strings.Repeat("      note: "+strings.Repeat("x", 50)+"\n", 22)
		var before, during runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		body, server := io.Pipe()
		go func() {
			defer server.Close()
			fmt.Fprint(server, "entries:\n")
			for chart := range 300 {
				text := bytes.NewBufferString(fmt.Sprintf("  chart-%d:\n", chart))
				for i := range 100 {
					fmt.Fprintf(text, "  - annotations:\n%s    digest: a%063d\n    urls:\n    - %d.tgz\n    version: 1.%d.0\n",
						filler, i, i, i)
				}
				_, _ = text.WriteTo(server)
			}
			runtime.GC()
			runtime.ReadMemStats(&during)
		}()

		x, err := readIndex(body)
		Expect(err).NotTo(HaveOccurred())
		Expect(x.releases).To(Equal(30_000))
		Expect(during.HeapAlloc).To(BeNumerically("<", before.HeapAlloc+12<<20))
	})
})
