package daemon_test

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"syscall"

	"github.com/nats-io/nkeys"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/agenttest/scripted"
	"pennant.dev/pennant/agent/internal/daemon/lease"
	"pennant.dev/pennant/agent/internal/daemon/link"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	msgclient "pennant.dev/pennant/messaging/client"
)

var _ = Describe("The agent's link", func() {
	It("shows on the Lease, from no token to a key that is refused", func() {
		namespace, hub := cluster.NewNamespace(ctx), scripted.Start()
		shown := func() (shown agentv1.Link, err error) {
			var held coordinationv1.Lease
			if err = cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: lease.Name}, &held); err == nil {
				err = json.Unmarshal([]byte(held.Annotations[agentv1.AnnotationLink]), &shown)
			}
			return shown, err
		}
		startProcess(namespace, "one")
		Eventually(shown).
			Should(And(HaveField("State", agentv1.LinkTokenRefused), HaveField("Cause", ContainSubstring("there is no join token"))))

		hub.Do(func(script *scripted.Script) { script.Pending = true })
		setToken(namespace, hub.Token().Encode())
		waiting := regexp.MustCompile(`^key (\w+) waits to be accepted`)
		var key string
		Eventually(func(g Gomega) {
			state, err := shown()
			g.Expect(state.Cause, err).To(MatchRegexp(waiting.String()))
			key = waiting.FindStringSubmatch(state.Cause)[1]
		}).Should(Succeed())

		enrolments := hub.Heard().Enrolments
		hub.Do(func(script *scripted.Script) { script.Key, script.Pending = key, false })
		Eventually(shown).
			Should(And(HaveField("State", agentv1.LinkConnected), HaveField("Cluster", scripted.Cluster), HaveField("Cause", "")))
		Consistently(hub.Heard, "3s").Should(HaveField("Enrolments", enrolments), "an agent that is let in does not enrol again")

		hub.Forget()
		Eventually(shown).Should(HaveField("State", agentv1.LinkKeyRefused))
	})

	DescribeTable("tells apart", func(state agentv1.LinkState, spoil func(*messaging.Token)) {
		token := scripted.Start().Token()
		spoil(&token)
		key, err := nkeys.CreateUser()
		Expect(err).NotTo(HaveOccurred())
		_, err = msgclient.Enrol(ctx, token, key, "uid", "")
		Expect(link.StateOf(err)).To(Equal(state), "for %v", err)
	},
		Entry("a port that nothing listens on", agentv1.LinkRefused, func(token *messaging.Token) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			Expect(err).NotTo(HaveOccurred())
			Expect(listener.Close()).To(Succeed())
			token.Addresses = []string{"wss://" + listener.Addr().String()}
		}),
		Entry("another hub", agentv1.LinkCertificateRejected,
			func(token *messaging.Token) { token.Addresses = scripted.Start().Endpoint.Addresses }),
		Entry("a name that the certificate lacks", agentv1.LinkCertificateRejected, func(token *messaging.Token) {
			token.Addresses = []string{strings.Replace(token.Addresses[0], "127.0.0.1", "localhost", 1)}
		}),
		Entry("a server that is no broker", agentv1.LinkFailed, func(token *messaging.Token) {
			web := httptest.NewTLSServer(http.NotFoundHandler())
			DeferCleanup(web.Close)
			token.Addresses, token.CAPin = []string{"wss://" + web.Listener.Addr().String()}, messaging.Pin(web.Certificate())
		}),
		Entry("a token that the hub did not make", agentv1.LinkTokenRefused, func(token *messaging.Token) { token.Secret = "another" }),
	)

	DescribeTable("knows, of what would take long or leave this machine to provoke,", func(state agentv1.LinkState, cause error) {
		Expect(link.StateOf(fmt.Errorf("connecting: %w", &net.OpError{Op: "dial", Err: cause}))).To(Equal(state))
	},
		Entry("a DNS server that does not answer", agentv1.LinkNameNotResolved, &net.DNSError{IsTimeout: true}),
		Entry("lost packets", agentv1.LinkNoAnswer, os.ErrDeadlineExceeded),
		Entry("a missing route", agentv1.LinkNoAnswer, syscall.ENETUNREACH),
		Entry("a cloned disk", agentv1.LinkIdentityConflict, messaging.Errorf(messaging.CodeIdentityConflict, "")),
		Entry("an enrolment that waits", agentv1.LinkAwaitingAcceptance, messaging.Errorf(messaging.CodePending, "")),
		Entry("a wrong clock", agentv1.LinkCertificateExpired, x509.CertificateInvalidError{Reason: x509.Expired}),
	)
})
