package messaging

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"pennant.dev/pennant/messaging/blob"
)

var _ = ginkgo.Describe("A join token", func() {
	token := Token{Endpoint: Endpoint{Addresses: []string{"wss://hub.example.com"}, CAPin: "sha256:ab"}, ID: "edge-1-x", Secret: "hunter2"}

	ginkgo.It("is one plain word, and survives stray white space", func() {
		Expect(token.Encode()).To(MatchRegexp(`^[-_.A-Za-z0-9]+$`))
		Expect(ParseToken(" " + token.Encode() + "\r\n")).To(Equal(token))
	})

	ginkgo.It("is refused as altered when any one character is changed or cut off", func() {
		encoded := token.Encode()
		for i := len(tokenPrefix); i < len(encoded); i++ {
			other := "A"
			if encoded[i] == 'A' {
				other = "B"
			}
			Expect(ParseToken(encoded[:i] + other + encoded[i+1:])).Error().To(MatchError(ContainSubstring("altered")))
			Expect(ParseToken(encoded[:i])).Error().To(MatchError(ContainSubstring("cut short")))
		}
	})

	ginkgo.It("is never quoted in an error", func() {
		Expect(ParseToken("hunter2")).Error().To(MatchError(And(ContainSubstring("not a join token"), Not(ContainSubstring("hunter2")))))
	})
})

var _ = ginkgo.Describe("A field from a newer hub", func() {
	ginkgo.It("is refused in content, which would be only half applied", func() {
		content := `{"chart": {"releaseName": "web", "later": true}}`
		Expect(DecodeContent([]byte(content))).Error().To(MatchError(ContainSubstring(`"later"`)))
	})
})

var _ = ginkgo.DescribeTable("A list of names in a message",
	func(names, want string) { Expect(Summarize(strings.Fields(names))).To(Equal(want)) },
	ginkgo.Entry("is empty with no names", "", ""),
	ginkgo.Entry("is whole at the limit", "c a b", "c, a, b"),
	ginkgo.Entry("counts the names beyond the limit", "a b c d e", "a, b, c and 2 more"),
)

var _ = ginkgo.Describe("Downloading a blob", func() {
	data := []byte(strings.Repeat("0123456789", 50_000))
	// download asks for all that it can. Then one of the ranges, at random, is lost, cut short or answered in full.
	download := func(source []byte, from, readAhead int) ([]byte, error) {
		var out bytes.Buffer
		d, random := blob.NewDownload(&out, from, blob.MaxSize), rand.New(rand.NewPCG(1, 2))
		var asked []blob.Range
		for d.Wants(readAhead) || len(asked) > 0 {
			for d.Wants(readAhead) {
				asked = append(asked, d.Next(1+random.IntN(blob.ChunkSize)))
				Expect(asked[len(asked)-1].Offset).To(BeNumerically("<", from+out.Len()+readAhead))
			}
			i := random.IntN(len(asked))
			next := asked[i]
			asked = slices.Delete(asked, i, i+1)
			chunk, err := blob.Whole(source).Cut(next.Offset)
			Expect(err).NotTo(HaveOccurred())
			chunk.Data = chunk.Data[:min(len(chunk.Data), next.Length, 1+random.IntN(blob.ChunkSize))]
			if random.IntN(4) == 0 {
				d.Retry(next)
			} else if err := d.Add(next, chunk); err != nil {
				return nil, err
			}
		}
		return out.Bytes(), nil
	}

	ginkgo.It("gathers chunks that are lost, short or out of order", func() {
		Expect(download(data, 0, len(data))).To(Equal(data))
	})

	ginkgo.It("gathers an empty one", func() {
		Expect(download(nil, 0, 1)).To(BeEmpty())
	})

	ginkgo.It("resumes from an offset, and asks for little beyond what it has written", func() {
		Expect(download(data, 1234, 100_000)).To(Equal(data[1234:]))
	})

	ginkgo.It("refuses one over the limit at its first chunk", func() {
		Expect(download(make([]byte, blob.MaxSize+1), 0, 1)).Error().To(MatchError(blob.ErrTooLarge))
	})
})

func TestMessaging(t *testing.T) {
	RegisterFailHandler(ginkgo.Fail)
	ginkgo.RunSpecs(t, "Messaging")
}
