package document

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
)

var ciphertext = regexp.MustCompile(`ENC\[AES256_GCM,data:[^,\s]*,iv:[^,\s]+,tag:[^,\s]+,type:\w+\]`)

// EncryptedError means that a field holds SOPS ciphertext, which would be installed as it is.
type EncryptedError struct {
	// Field is the path of the field.
	Field string
	// Ciphertext is not part of the message.
	Ciphertext string
}

func (e *EncryptedError) Error() string {
	return fmt.Sprintf("%.200s is encrypted with SOPS, which Pennant does not decrypt; decrypt it with 'sops -d' into a Secret "+
		"on the hub's cluster, and use that through spec.secrets or valuesFrom", e.Field)
}

// RefuseEncrypted returns an EncryptedError if a field of a document is SOPS ciphertext. Text that only contains ciphertext passes.
func RefuseEncrypted(value any) error {
	return findCiphertext("", value, func(text string) string {
		if text = strings.TrimSpace(text); strings.HasPrefix(text, "ENC[") && ciphertext.FindString(text) == text {
			return text
		}
		return ""
	})
}

// RefuseEncryptedFiles is like RefuseEncrypted, but also refuses text that contains ciphertext, as an encrypted file does.
func RefuseEncryptedFiles(value any) error { return findCiphertext("", value, ciphertext.FindString) }

// RefuseEncryptedObject is RefuseEncrypted for a Kubernetes object. It also looks into the files that a Secret holds.
func RefuseEncryptedObject(object Map) error {
	switch object["kind"] {
	case "SopsSecret": // an operator on the cluster decrypts it
		return nil
	case "Secret":
		if err := findCiphertext("stringData.", object["stringData"], ciphertext.FindString); err != nil {
			return err
		}
		if err := findCiphertext("data.", object["data"], findInBase64); err != nil {
			return err
		}
	}
	return RefuseEncrypted(object)
}

func findInBase64(text string) string {
	decoded, _ := base64.StdEncoding.DecodeString(text) // the API server reports what is not base64
	return string(ciphertext.Find(decoded))
}

func findCiphertext(prefix string, value any, find func(text string) string) (err error) {
	Scalars(value, func(path *Path, scalar any) {
		if text, isText := scalar.(string); isText && err == nil {
			if found := find(text); found != "" {
				err = &EncryptedError{Field: prefix + path.String(), Ciphertext: found}
			}
		}
	})
	return err
}
