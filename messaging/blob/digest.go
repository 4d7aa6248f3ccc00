// Package blob handles content by its digest: it moves it over the wire in chunks, and stores it in immutable Secrets.
package blob

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// MaxSize is the size in bytes of the largest blob that is stored or moved.
const MaxSize = 20 << 20

const digestPrefix = "sha256:"

// Digest returns the name of content.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return digestPrefix + hex.EncodeToString(sum[:])
}

// IsDigest says whether text has the form of a digest.
func IsDigest(text string) bool {
	sum, ok := strings.CutPrefix(text, digestPrefix)
	return ok && len(sum) == 2*sha256.Size && strings.Trim(sum, "0123456789abcdef") == ""
}
