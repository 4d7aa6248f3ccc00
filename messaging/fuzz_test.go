package messaging

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging/blob"
)

// mutants is how many seeded variants of each sample a plain `go test` tries. With -fuzz they are only the start.
const mutants = 1500

var (
	jsonValue = regexp.MustCompile(`"[^"]*"|-?[0-9]+|true|false`)
	awkward   = []string{
		`null`, `""`, `[]`, `{}`, `[null]`, `-1`, `0`, `1.5`, `1e999`, `9223372036854775807`, `-9223372036854775808`, `true`,
		`"\u001b[2J\n"`, `"\ud800"`, "\"\xff\"", `"\u202e"`, `"../*.>"`, `"\\"`, `"wss://"`, `"` + strings.Repeat("é", 3000) + `"`,
	}
)

// seed adds samples of JSON, and mutants of them: mostly with values swapped, so that they still parse.
func seed(f *testing.F, samples ...[]byte) {
	random := rand.New(rand.NewPCG(7, 7))
	for _, sample := range samples {
		f.Add(sample)
		for range mutants {
			data := slices.Clone(sample)
			for range 1 + random.IntN(3) {
				values, at := jsonValue.FindAllIndex(data, -1), random.IntN(len(data)+1)
				switch choice := random.IntN(10); {
				case choice < 7 && len(values) > 0:
					span := values[random.IntN(len(values))]
					data = slices.Replace(data, span[0], span[1], []byte(awkward[random.IntN(len(awkward))])...)
				case choice < 9:
					data = slices.Insert(data, at, byte(random.IntN(256)))
				default:
					data = slices.Delete(data, at, min(len(data), at+random.IntN(20)))
				}
			}
			f.Add(data)
		}
	}
}

func FuzzToken(f *testing.F) {
	seed(f, encode(Token{Endpoint: Endpoint{Addresses: []string{"wss://hub.example.com/fleet"}, CAPin: blob.Digest(nil)}, ID: "edge-1-x", Secret: "hunter2"}))
	f.Fuzz(func(t *testing.T, data []byte) {
		g := NewWithT(t)
		body := base64.RawURLEncoding.EncodeToString(data)
		// Only the last has a checksum, without which nothing would get far.
		for _, text := range []string{string(data), tokenPrefix + string(data), tokenPrefix + body + "." + checksum(body)} {
			token, err := ParseToken(text)
			if err != nil {
				g.Expect(CodeOf(err)).To(Equal(CodeTokenInvalid))
				g.Expect(err.Error()).NotTo(ContainSubstring("hunter2"))
				continue
			}
			g.Expect([]string{token.ID, token.Secret}).NotTo(ContainElement(""))
			g.Expect(token.Network).To(BeZero(), "a token cannot name a proxy or a file")
			for _, address := range token.Addresses {
				if parsed, err := ParseAddress(address); err == nil {
					g.Expect(parsed.Scheme).To(Equal("wss"))
				}
			}
			if again, err := ParseToken(token.Encode()); err == nil { // escapes may take it over the limit
				g.Expect(again.Encode()).To(Equal(token.Encode()))
			}
		}
	})
}

// sink is a hub that keeps the last report, and has one blob.
type sink struct {
	Hub
	report *Report
}

func (s *sink) Report(_ context.Context, _, _ string, report Report) (Advice, error) {
	s.report = &report
	return Advice{}, nil
}

func (*sink) Desired(context.Context, string, DesiredRequest) (Desired, error) {
	return Desired{Assignments: []Assignment{{Content: []byte("content")}}}, nil
}

func (*sink) Blob(context.Context, string, BlobRequest) (blob.Part, error) {
	return blob.Whole(make([]byte, 1000)), nil
}

func FuzzRequest(f *testing.F) {
	app, digest := agentv1.AppReference{Namespace: "default", Name: "web"}, blob.Digest(nil)
	report := Report{AgentVersion: "1.0.0", Removed: []string{"r"}, Refusals: []Refusal{{App: app, Digest: digest, Reason: "Unsupported", Message: "m"}}}
	report.Facts.KubernetesVersion, report.Facts.Architectures = "v1.34.0", []string{"arm64"}
	report.Installations = []Installation{{
		App: app, Stamp: agentv1.Stamp{AppUID: "uid", Serial: 1, Digest: digest, RevisionDigest: digest}, Installed: "True", Healthy: "False",
		Reason: "Unhealthy", Message: "m", Versions: agentv1.Versions{Chart: "1", App: "2"}, Outputs: map[string]string{"host": "db"},
	}}
	seed(f, encode(report), encode(BlobRequest{App: app, Digest: digest, Offset: 10, Limit: 100}), encode(DesiredRequest{Reported: "d", Limit: 3}))

	f.Fuzz(func(t *testing.T, data []byte) {
		g, hub := NewWithT(t), &sink{}
		for _, handle := range []handler{reportHandler(hub), desiredHandler(hub), blobHandler(hub)} {
			if _, err := handle(t.Context(), "edge-1", data); err != nil {
				g.Expect(CodeOf(err)).To(Equal(CodeInvalid))
			}
		}
		if hub.report == nil {
			return
		}
		shown := append([]string{hub.report.AgentVersion, hub.report.Facts.KubernetesVersion}, hub.report.Facts.Architectures...)
		for _, refusal := range hub.report.Refusals {
			shown = append(shown, refusal.Reason, refusal.Message)
		}
		for _, i := range hub.report.Installations {
			shown = append(shown, i.App.Namespace, i.App.Name, string(i.AppUID), i.Digest, i.RevisionDigest, i.Reason, i.Message, i.Versions.Chart, i.Versions.App)
			for key, value := range i.Outputs {
				shown = append(shown, key, value)
			}
			g.Expect([]string{string(i.Installed), string(i.Healthy), string(i.Progressing)}).To(HaveEach(BeElementOf("True", "False", "Unknown")))
		}
		for _, text := range shown {
			g.Expect(len(text)).To(BeNumerically("<=", MaxMessage))
			g.Expect(strings.IndexFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })).To(Equal(-1), "%q would reach a status", text)
		}
	})
}

func FuzzContent(f *testing.F) {
	seed(f,
		encode(Content{TargetNamespace: "web", Secrets: []Secret{{Name: "s", Data: map[string][]byte{"k": {1}}}}, Chart: &Chart{Inline: "a: b", Values: json.RawMessage(`{"id":20190612073634}`)}}),
		[]byte(`{"targetNamespace":"bus","dependsOn":[{"name":"web"}],"nats":{"size":3}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		content, err := DecodeContent(data)
		if err != nil {
			return
		}
		g := NewWithT(t)
		g.Expect(len(content.Blobs())).To(BeNumerically("<=", 1))
		// A digest names the encoding, so decoding and encoding again must not change it.
		first, err := content.Encode()
		g.Expect(err).NotTo(HaveOccurred())
		again, err := DecodeContent(first)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(bytes.Equal(encode(again), first)).To(BeTrue(), "%s", first)
	})
}
