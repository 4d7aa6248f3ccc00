package server_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/hub/internal/broker/certificate"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("The hub's certificate", func() {
	const host = "hub.example.com"
	var namespace string
	BeforeEach(func() {
		created := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "certificate-"}}
		Expect(api.Client.Create(ctx, created)).To(Succeed())
		namespace = created.Name
	})
	chainOf := func(server *certificate.Server) *tls.Certificate {
		chain, err := server.Certificate(nil)
		Expect(err).NotTo(HaveOccurred())
		return chain
	}
	// handshake is the check that an agent makes.
	handshake := func(endpoint messaging.Endpoint, server *certificate.Server) error {
		var state tls.ConnectionState
		for _, der := range chainOf(server).Certificate {
			parsed, err := x509.ParseCertificate(der)
			Expect(err).NotTo(HaveOccurred())
			state.PeerCertificates = append(state.PeerCertificates, parsed)
		}
		return endpoint.TLSConfig(host).VerifyConnection(state)
	}
	own := func() *certificate.Server {
		server, err := certificate.SelfSigned(ctx, api.Client, namespace, []string{host})
		Expect(err).NotTo(HaveOccurred())
		return server
	}
	edit := func(name string, change func(*corev1.Secret) error) {
		GinkgoHelper()
		var secret corev1.Secret
		Expect(api.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret)).To(Succeed())
		Expect(change(&secret)).To(Succeed())
		Expect(api.Client.Update(ctx, &secret)).To(Succeed())
	}

	It("renews itself long before it expires, even with its CA's Secret gone", func() {
		server := own()
		first, endpoint := chainOf(server), server.Endpoint(nil, nil)
		Expect(server.Renew(ctx, time.Now().Add(time.Hour))).To(Succeed())
		Expect(chainOf(server)).To(BeIdenticalTo(first))

		remove(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: certificate.AuthoritySecret}})
		later := time.Now().AddDate(0, 2, 0)
		Expect(server.Renew(ctx, later)).To(MatchError(ContainSubstring("not found")))
		Expect(chainOf(server).Leaf.NotAfter).To(BeTemporally(">", later.AddDate(0, 11, 0)))
		Expect(server.Endpoint(nil, nil)).To(Equal(endpoint))
	})

	It("is known to a site that slept through four rotations of the CA, and a retired CA is refused", func() {
		server, stale := own(), own()
		asleep := server.Endpoint(nil, nil)
		rotate := func() {
			edit(certificate.AuthoritySecret, func(ca *corev1.Secret) error { return certificate.Rotate(ca, time.Now()) })
			Expect(server.Renew(ctx, time.Now())).To(Succeed())
		}
		for range 4 {
			rotate()
			Expect(handshake(asleep, server)).To(Succeed())
			Expect(handshake(server.Endpoint(nil, nil), stale)).To(Succeed())
		}
		edit(certificate.AuthoritySecret, certificate.Retire)
		Expect(server.Renew(ctx, time.Now())).To(Succeed())

		awake := server.Endpoint(nil, nil)
		Expect(awake.Pins()).To(HaveExactElements(Not(Equal(asleep.CAPin))))
		Expect(handshake(awake, server)).To(Succeed())
		Expect(handshake(awake, stale)).To(MatchError(ContainSubstring("not from the CA")))
		awake.AlsoTrust = []string{messaging.PublicCAs}
		Expect(handshake(awake, server)).To(Succeed())
		Expect(handshake(awake, stale)).NotTo(Succeed())
	})

	It("follows a given Secret, but not to a ca.crt that would lock agents out", func() {
		issue := func() map[string][]byte {
			chain, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
			Expect(err).NotTo(HaveOccurred())
			leaf, authority := pem.Decode(chain)
			return map[string][]byte{"tls.crt": pem.EncodeToMemory(leaf), "tls.key": key, "ca.crt": authority}
		}
		first, second := issue(), issue()
		given := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "given"}, Data: maps.Clone(first)}
		Expect(api.Client.Create(ctx, given)).To(Succeed())
		server, err := certificate.FromSecret(ctx, api.Client, client.ObjectKeyFromObject(given))
		Expect(err).NotTo(HaveOccurred())
		change := func(data map[string][]byte) error {
			edit("given", func(secret *corev1.Secret) error { maps.Copy(secret.Data, data); return nil })
			return server.Renew(ctx, time.Now())
		}

		before := server.Endpoint(nil, nil)
		for _, authority := range [][]byte{second["ca.crt"], {}} {
			Expect(change(map[string][]byte{"ca.crt": authority})).To(MatchError(ContainSubstring("must come from its ca.crt")))
			Expect(server.Endpoint(nil, nil)).To(Equal(before))
		}
		Expect(change(map[string][]byte{"ca.crt": slices.Concat(first["ca.crt"], second["ca.crt"])})).To(Succeed())
		told := server.Endpoint(nil, nil)
		Expect(change(second)).To(Succeed())
		Expect(handshake(told, server)).To(Succeed())
		Expect(handshake(before, server)).NotTo(Succeed())
	})
})
