package input

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"pennant.dev/pennant/hub/internal/content/document"
)

// The patterns for keys match a key in snake case.
var (
	wordStart = regexp.MustCompile(`([a-z\d])([A-Z])|[-.]`)
	// credentialKey names a credential, whatever its value looks like.
	credentialKey = regexp.MustCompile(`(password|passwd|passphrase|(^|_)(pass|pwd|token)|` +
		`(api|access|private|license|encryption|signing|master)_?key|(client|jwt|shared|cookie|session)_?secret)$`)
	// ambiguousKey names a credential in some charts, and a Secret or one of its keys in others.
	ambiguousKey = regexp.MustCompile(`(secret|secret_?key|credentials)$`)
	// referenceKey holds the name of something, or a setting about a credential.
	referenceKey = regexp.MustCompile(`(^|_)existing|^(use|enable|create|automount|require|allow)_`)

	objectName = regexp.MustCompile(`^[a-z][a-zA-Z]*\d{0,2}([-._][a-z\d]+)*$|^[A-Z_]+$`)
	// placeholder is an expression, a variable, a path, a switch, or a reference to a secret store.
	placeholder = regexp.MustCompile(`\{\{|\$[{(]|^\$[A-Z_]+$|^<.*>$|^(/[-\w.]+){2,}$|` +
		`^(vault:|ref\+|https?://)|^(?i:true|false|yes|no|none|)$`)
	// credentialText is a private key, a URL with a password, or a token with a well-known prefix.
	credentialText = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY|://[^\s/:@]*:[^\s/@${<][^\s/@]*@|` +
		`\b(gh[pos]_|github_pat_|glpat-|xox[bp]-|sk_live_|AGE-SECRET-KEY-|pennant1\.)[-\w]{16,}`)
)

// Credentials returns the paths in an object's spec whose values look like passwords, tokens or private keys.
func Credentials(spec document.Map) []string { return credentialsInMap("spec", spec) }

func credentialsIn(path, key string, value any) (paths []string) {
	switch value := value.(type) {
	case document.Map:
		return credentialsInMap(path, value)
	case []any:
		for i, item := range value {
			paths = append(paths, credentialsIn(fmt.Sprintf("%s[%d]", path, i), "", item)...)
		}
		return paths
	case nil, bool:
		return nil
	case string:
		// These fields of an App may hold YAML as a string.
		if key == "values" || key == "inline" || key == "patch" {
			if documents, err := document.Parse([]byte(value)); err == nil {
				for _, parsed := range documents {
					paths = append(paths, credentialsIn(path, "", parsed.Value)...)
				}
				return slices.Compact(paths)
			}
		}
	}
	if isCredential(key, fmt.Sprint(value)) {
		return []string{path}
	}
	return nil
}

func credentialsInMap(path string, fields document.Map) (paths []string) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		value, fieldPath := fields[key], path+"."+key
		if data, ok := value.(document.Map); ok && fields["kind"] == "Secret" && (key == "data" || key == "stringData") {
			for _, name := range slices.Sorted(maps.Keys(data)) {
				paths = append(paths, credentialsIn(fieldPath+"."+name, "password", data[name])...)
			}
			continue
		}
		// An environment variable is written as {name: DB_PASSWORD, value: …}.
		if name, ok := fields["name"].(string); ok && key == "value" {
			key = name
		}
		paths = append(paths, credentialsIn(fieldPath, key, value)...)
	}
	return paths
}

func isCredential(key, value string) bool {
	key = strings.ToLower(wordStart.ReplaceAllString(key, "${1}_${2}"))
	switch {
	case credentialText.MatchString(value):
		return true
	case placeholder.MatchString(value) || referenceKey.MatchString(key):
		return false
	default:
		return credentialKey.MatchString(key) || ambiguousKey.MatchString(key) && !objectName.MatchString(value)
	}
}
