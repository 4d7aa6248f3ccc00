package source_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"net"
	"time"

	sshserver "github.com/gliderlabs/ssh"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source"
	"pennant.dev/pennant/hub/internal/source/remote"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
)

func newKey() (private string, signer ssh.Signer) {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	return string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, "")))), must(ssh.NewSignerFromKey(key))
}

var _ = Describe("Git over SSH", func() {
	var (
		request source.Request
		host    string
		hostKey ssh.Signer
	)
	BeforeEach(func() {
		repository := sourcetest.NewGit()
		repository.Commit(sourcetest.Chart("web", "1.0.0"))
		identity, user := newKey()
		_, hostKey = newKey()
		// A client prefers this kind of key unless it asks for the one it knows.
		unknownKey := must(ssh.NewSignerFromKey(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
		server := &sshserver.Server{
			HostSigners: []sshserver.Signer{unknownKey, hostKey},
			PublicKeyHandler: func(_ sshserver.Context, key sshserver.PublicKey) bool {
				return sshserver.KeysEqual(key, user.PublicKey())
			},
			Handler: func(session sshserver.Session) {
				if session.RawCommand() == "git-upload-pack '/team/apps.git'" {
					repository.UploadPack(session, session)
				}
			},
		}
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		go func() { _ = server.Serve(listener) }()
		DeferCleanup(server.Close)

		host = listener.Addr().String()
		request = source.Request{
			Reference: source.Reference{Git: fleetv1.Git{URL: "ssh://git@" + host + "/team/apps.git"}},
			Credentials: remote.Credentials{
				Identity: identity, KnownHosts: "# scanned\r\n" + knownhosts.Line([]string{host}, hostKey.PublicKey()) + "\r\n",
			},
		}
	})

	It("fetches from a known host, by name, hash or wildcard", func() {
		Expect(fetch(request)).To(HaveField("Version", "1.0.0"))
		for _, pattern := range []string{knownhosts.HashHostname(knownhosts.Normalize(host)), "[127.0.0.?]:*"} {
			request.Credentials.KnownHosts = pattern + " " + string(ssh.MarshalAuthorizedKey(hostKey.PublicKey()))
			Expect(fetch(request)).To(HaveField("Version", "1.0.0"))
		}
	})

	It("unlocks a key with the password", func() {
		key := must(ssh.ParseRawPrivateKey([]byte(request.Credentials.Identity)))
		request.Credentials.Identity = string(pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("open")))))
		Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed, "passphrase"))
		request.Credentials.Password = "open"
		Expect(failure(request)).To(Succeed())
	})

	It("trusts no host whose key is absent, revoked or different", func() {
		request.Credentials.KnownHosts += "@revoked * " + string(ssh.MarshalAuthorizedKey(hostKey.PublicKey()))
		Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed, "no key for"))
		request.Credentials.KnownHosts = knownhosts.Line([]string{"git.example.com"}, hostKey.PublicKey())
		Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed, "no key for"))
		_, other := newKey()
		request.Credentials.KnownHosts = knownhosts.Line([]string{host}, other.PublicKey())
		Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed, "not the one in known_hosts"))
		request.Credentials.KnownHosts = ""
		Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed, "known_hosts", "ssh-keyscan"))
	})

	It("says when the path is wrong or the key is refused", func() {
		request.Git.URL += "/nowhere"
		Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed, "no Git repository answers"))
		request.Credentials.Identity, _ = newKey()
		Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed, "refused the key"))
	})

	It("gives up on a server that never speaks", func() {
		silent := must(net.Listen("tcp", "127.0.0.1:0"))
		defer silent.Close()
		request.Git.URL = "ssh://git@" + silent.Addr().String() + "/team/apps.git"
		request.Credentials.KnownHosts = knownhosts.Line([]string{silent.Addr().String()}, hostKey.PublicKey())
		ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
		defer cancel()
		_, err := fetcher.Fetch(ctx, request)
		Expect(err).To(failWith(fleetv1.ReasonFetchFailed, "did not answer in time"))
	})
})
