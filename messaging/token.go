package messaging

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strings"

	"pennant.dev/pennant/messaging/blob"
	"pennant.dev/pennant/messaging/internal/wire"
)

const (
	tokenPrefix    = "pennant1."
	maxTokenLength = 8192
)

// Token is a join token: where the hub is, how to verify it, and a secret.
type Token struct {
	Endpoint
	// ID is the name of the JoinToken on the hub.
	ID     string `json:"id"`
	Secret string `json:"secret"`
}

// NewSecret returns a fresh secret for a token, and the hash that the hub keeps of it.
func NewSecret() (secret, hash string) {
	secret = rand.Text()
	return secret, HashSecret(secret)
}

// HashSecret returns the hash of a token's secret, which is all that the hub stores.
func HashSecret(secret string) string { return blob.Digest([]byte(secret)) }

// Encode returns the token as one word that is safe in a shell, in YAML and in
// Helm's --set. It ends in a checksum, so that a bad copy is caught at once.
func (t Token) Encode() string {
	body := base64.RawURLEncoding.EncodeToString(wire.Encode(t))
	return tokenPrefix + body + "." + checksum(body)
}

// ParseToken reads an encoded token. Errors never quote the token.
func ParseToken(text string) (Token, error) {
	rest, ok := strings.CutPrefix(strings.TrimSpace(text), tokenPrefix)
	if !ok || len(rest) > maxTokenLength {
		return Token{}, Errorf(CodeTokenInvalid,
			"this is not a join token, which starts with %q; make one with 'pennant token create NAME'", tokenPrefix)
	}
	altered := Errorf(CodeTokenInvalid, "the join token was altered or cut short; copy it again, whole")
	body, sum, _ := strings.Cut(rest, ".")
	data, err := base64.RawURLEncoding.DecodeString(body)
	if err != nil || sum != checksum(body) {
		return Token{}, altered
	}
	var token Token
	if json.Unmarshal(data, &token) != nil || token.ID == "" || token.Secret == "" || len(token.Addresses) == 0 {
		return Token{}, altered
	}
	return token, nil
}

func checksum(body string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(body))) }
