package git

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"net"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"pennant.dev/pennant/hub/internal/source/fault"
)

// hostKeys are the keys that one server may show.
type hostKeys []ssh.PublicKey

// knownKeys reads known_hosts from memory; package knownhosts reads only files,
// and the hub can write none.
func knownKeys(knownHosts, address string) (hostKeys, error) {
	name := knownhosts.Normalize(strings.ToLower(address))
	var trusted, revoked hostKeys
	for line := range strings.Lines(knownHosts) {
		marker, patterns, key, _, _, err := ssh.ParseKnownHosts([]byte(line))
		switch {
		case err != nil: // a comment, or a line that ssh would pass over too
		case marker == "revoked":
			revoked = append(revoked, key)
		case marker == "" && matches(patterns, name):
			trusted = append(trusted, key)
		}
	}
	if trusted = slices.DeleteFunc(trusted, revoked.contain); len(trusted) == 0 {
		return nil, fault.FetchFailed("known_hosts in the Secret named by secretRef has no key for %s; add it with ssh-keyscan", name)
	}
	return trusted, nil
}

func matches(patterns []string, name string) bool {
	matched := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matchesOne(pattern, name) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

func matchesOne(pattern, name string) bool {
	if hashed, ok := strings.CutPrefix(pattern, "|1|"); ok {
		encodedSalt, sum, _ := strings.Cut(hashed, "|")
		salt, err := base64.StdEncoding.DecodeString(encodedSalt)
		hash := hmac.New(sha1.New, salt)
		hash.Write([]byte(name))
		return err == nil && base64.StdEncoding.EncodeToString(hash.Sum(nil)) == sum
	}
	// Only * and ? are wildcards: brackets set off a host from its port.
	matched, _ := path.Match(strings.NewReplacer("[", `\[`, "]", `\]`).Replace(strings.ToLower(pattern)), name)
	return matched
}

func (k hostKeys) contain(key ssh.PublicKey) bool {
	return slices.ContainsFunc(k, func(known ssh.PublicKey) bool { return bytes.Equal(known.Marshal(), key.Marshal()) })
}

func (k hostKeys) verify(host string, _ net.Addr, key ssh.PublicKey) error {
	if !k.contain(key) {
		return fault.FetchFailed("the host key of %s is not the one in known_hosts; "+
			"if it was changed on purpose, update the Secret named by secretRef", host)
	}
	return nil
}

// algorithms makes a server that has several keys show one that is known.
func (k hostKeys) algorithms() []string {
	var names []string
	for _, key := range k {
		if key.Type() == ssh.KeyAlgoRSA {
			names = append(names, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else {
			names = append(names, key.Type())
		}
	}
	return names
}
