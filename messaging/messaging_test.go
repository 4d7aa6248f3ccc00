package messaging

import (
	"context"
	"strings"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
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

var _ = ginkgo.Describe("A report from an agent", func() {
	digest := blob.Digest(nil)
	var report Report
	ginkgo.BeforeEach(func() {
		report = Report{Installations: []Installation{{
			App: agentv1.AppReference{Namespace: "default", Name: "web"}, Stamp: agentv1.Stamp{Digest: digest, RevisionDigest: digest},
		}}}
	})

	ginkgo.It("is trimmed to what a status may hold", func() {
		report.Installations[0].Healthy = "Splendid"
		report.Installations[0].Message = "\x1b[2Jline\n" + strings.Repeat("é", 4000)

		Expect(report.admit()).To(Succeed())
		Expect(report.Installations[0].Healthy).To(BeEquivalentTo("Unknown"))
		Expect(report.Installations[0].Message).To(MatchRegexp(`^ \[2Jline é+…$`))
		Expect(len(report.Installations[0].Message)).To(BeNumerically("<=", MaxMessage))
	})

	ginkgo.It("is refused with a name that no App can have", func() {
		report.Installations[0].App.Name = "../web"
		Expect(report.admit()).To(MatchError(ContainSubstring("not the name of an App")))
	})

	ginkgo.It("is refused with too many apps", func() {
		report.Installations = make([]Installation, maxReported+1)
		Expect(report.admit()).To(MatchError(ContainSubstring("the limit is 500")))
	})
})

var _ = ginkgo.Describe("What a newer peer sends", func() {
	ginkgo.It("is tolerated in a message", func() {
		Expect(decode[Heartbeat]([]byte(`{"process": "a", "later": true}`))).To(Equal(Heartbeat{Process: "a"}))
	})

	ginkgo.It("is refused in content, which would be only half applied", func() {
		Expect(DecodeContent([]byte(`{"chart": {"releaseName": "web", "later": true}}`))).Error().To(MatchError(ContainSubstring(`"later"`)))
	})
})

var _ = ginkgo.Describe("Pulling a blob", func() {
	data := []byte(strings.Repeat("0123456789", 50_000))
	from := func(source []byte) func(context.Context, int) (blob.Chunk, error) {
		return func(_ context.Context, offset int) (blob.Chunk, error) { return blob.Whole(source).Cut(offset) }
	}

	ginkgo.It("gathers its chunks", func(ctx ginkgo.SpecContext) {
		Expect(blob.Pull(ctx, blob.Digest(data), from(data))).To(Equal(data))
	})

	ginkgo.It("refuses other content", func(ctx ginkgo.SpecContext) {
		Expect(blob.Pull(ctx, blob.Digest(data), from(data[1:]))).Error().To(MatchError(ContainSubstring("another digest")))
	})

	ginkgo.It("refuses one over the limit at its first chunk", func(ctx ginkgo.SpecContext) {
		Expect(blob.Pull(ctx, blob.Digest(data), from(make([]byte, blob.MaxSize+1)))).Error().To(MatchError(blob.ErrTooLarge))
	})
})
