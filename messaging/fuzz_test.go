package messaging

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"

	"pennant.dev/pennant/messaging/blob"
	"pennant.dev/pennant/messaging/internal/fuzztest"
	"pennant.dev/pennant/messaging/internal/wire"
)

func FuzzToken(f *testing.F) {
	endpoint := Endpoint{Addresses: []string{"wss://hub.example.com/fleet"}, CAPin: blob.Digest(nil)}
	fuzztest.Seed(f, wire.Encode(Token{Endpoint: endpoint, ID: "edge-1-x", Secret: "hunter2"}))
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

func FuzzContent(f *testing.F) {
	chart := &Chart{Inline: "a: b", Values: json.RawMessage(`{"id":20190612073634}`)}
	fuzztest.Seed(f,
		wire.Encode(Content{TargetNamespace: "web", Secrets: []Secret{{Name: "s", Data: map[string][]byte{"k": {1}}}}, Chart: chart}),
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
		g.Expect(bytes.Equal(wire.Encode(again), first)).To(BeTrue(), "%s", first)
	})
}
