package server_test

import (
	"cmp"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

func refusal(code messaging.Code, text string) OmegaMatcher {
	return And(WithTransform(messaging.CodeOf, Equal(code)), MatchError(ContainSubstring(text)))
}

var _ = Describe("Enrolment", func() {
	It("labels a Cluster that was made beforehand, and keeps what it had", func() {
		Expect(api.Client.Create(ctx, &fleetv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "early", Labels: map[string]string{"a": "1"}}})).
			To(Succeed())
		Eventually(current(clusterNamed("early"))).Should(haveCondition("Ready", "Unknown", "NotJoined"))

		join("early", map[string]string{"b": "2"})
		Expect(current(clusterNamed("early"))()).To(HaveField("Labels", map[string]string{"a": "1", "b": "2"}))
	})

	It("answers the same key again, and no other", func() {
		token, key := newToken(fleetv1.JoinTokenSpec{ClusterName: "twice"}), newKey()

		Expect(enrol(token, key, "twice")).To(Equal("twice"))
		Expect(enrol(token, key, "twice")).To(Equal("twice"))
		Expect(enrol(token, newKey(), "twice")).Error().To(refusal(messaging.CodeTokenUsed, "already been used"))
	})

	It("refuses an expired token", func() {
		token := newToken(fleetv1.JoinTokenSpec{ClusterName: "late", TTL: new(agentv1.Duration("1ms"))})
		Expect(enrol(token, newKey(), "uid")).Error().To(refusal(messaging.CodeTokenExpired, "expired at"))
	})

	It("refuses an altered token, and leaves the real one unspent", func() {
		token := newToken(fleetv1.JoinTokenSpec{ClusterName: "altered"})
		secret, pin := token, token
		secret.Secret, pin.CAPin = "guess", blob.Digest(nil)

		Expect(enrol(secret, newKey(), "uid")).Error().To(refusal(messaging.CodeTokenInvalid, "altered"))
		Expect(enrol(pin, newKey(), "uid")).Error().To(MatchError(ContainSubstring("not from the CA that the join token names")))
		Expect(enrol(token, newKey(), "altered")).To(Equal("altered"))
	})

	It("refuses a second cluster of one name, and leaves the first alone", func() {
		first := join("taken", nil)
		before, err := current(clusterNamed("taken"))()
		Expect(err).NotTo(HaveOccurred())
		token := newToken(fleetv1.JoinTokenSpec{ClusterName: "taken", Labels: map[string]string{"env": "other"}})

		Expect(enrol(token, newKey(), "another cluster")).Error().To(refusal(messaging.CodeNameTaken, "belongs to another cluster"))
		Expect(current(&fleetv1.JoinToken{ObjectMeta: metav1.ObjectMeta{Name: token.ID}})()).
			To(HaveField("Status.Refusal", ContainSubstring("belongs to another cluster")))
		Expect(current(clusterNamed("taken"))()).To(And(HaveField("Spec", before.Spec), HaveField("Labels", BeEmpty())))
		Expect(first.ended).NotTo(Receive())
	})

	It("lets the same cluster come back with a new key, and drops the old one", func() {
		old := join("reinstalled", nil)

		Expect(enrol(newToken(fleetv1.JoinTokenSpec{ClusterName: "reinstalled"}), newKey(), "reinstalled")).To(Equal("reinstalled"))
		Eventually(old.ended).Should(Receive(MatchError(messaging.ErrUnknownKey)))
	})

	It("is revoked by deleting the Cluster, which removes nothing", func() {
		revoked := join("revoked", nil)
		apply("left-running", settings("{names: [revoked]}", "1"))
		Eventually(revoked.runs("left-running")).ShouldNot(BeEmpty())

		remove(clusterNamed("revoked"))
		Eventually(revoked.ended).Should(Receive(MatchError(messaging.ErrUnknownKey)))
		Expect(enrol(revoked.token, revoked.key, "revoked")).Error().To(refusal(messaging.CodeTokenUsed, "was revoked"))
		Expect(revoked.changed()).To(Equal(1))
		Eventually(current(appNamed("left-running"))).Should(haveCondition("Ready", "True", "NoClustersSelected"))
	})
})

var _ = Describe("With one cluster's credentials", Ordered, func() {
	const theirs = "pennant.v1.cluster.shop-2."
	var (
		own, other *agent
		archive    string
	)

	connect := func(name string, key nkeys.KeyPair, signer nkeys.KeyPair) (*nats.Conn, <-chan error, error) {
		public, err := key.PublicKey()
		Expect(err).NotTo(HaveOccurred())
		violations := make(chan error, 10)
		conn, err := nats.Connect(options.Addresses[0], nats.Name(name), nats.Nkey(public, signer.Sign), nats.Timeout(time.Minute),
			nats.Secure(own.token.TLSConfig("127.0.0.1")), nats.CustomInboxPrefix("pennant.v1.cluster."+cmp.Or(name, "none")+".inbox"),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { violations <- err }))
		if err == nil {
			DeferCleanup(conn.Close)
		}
		return conn, violations, err
	}
	as := func(name string, key nkeys.KeyPair) (*nats.Conn, <-chan error) {
		conn, violations, err := connect(name, key, key)
		Expect(err).NotTo(HaveOccurred())
		return conn, violations
	}

	BeforeAll(func() {
		own, other = join("shop", nil), join("shop-2", nil)
		var err error
		archive, err = blob.Store{Client: api.Client, Owner: blob.Hub, Namespace: "default"}.
			Put(ctx, []byte("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: private\n"))
		Expect(err).NotTo(HaveOccurred())

		other.goDark() // so that the App stays assigned, and its blobs on offer
		apply("private", fmt.Sprintf("{clusters: {names: [shop-2]}, manifests: {digest: %q}}", archive))
		Eventually(current(appNamed("private"))).Should(HaveField("Status.Rollout", Not(BeNil())))
		Eventually(entry("shop-2", "private")).Should(inState(fleetv1.StatePending))
	})

	It("connecting as another fails, as does using its public key", func() {
		// The broker hangs up as it refuses, and the client may notice either first.
		beRefused := Or(MatchError(nats.ErrAuthorization), MatchError(ContainSubstring("closed by remote")))
		_, _, err := connect("shop-2", own.key, own.key)
		Expect(err).To(beRefused)
		_, _, err = connect("shop-2", other.key, own.key)
		Expect(err).To(beRefused)
	})

	DescribeTable("listening to another fails",
		func(subject string) {
			conn, violations := as("shop", own.key)
			Expect(conn.SubscribeSync(subject)).NotTo(BeNil())
			Eventually(violations).Should(Receive(MatchError(nats.ErrPermissionViolation)))
		},
		Entry(nil, theirs+"inbox.>"), Entry(nil, theirs+"report"), Entry(nil, "pennant.v1.cluster.*.inbox.nudge"), Entry(nil, ">"),
	)

	DescribeTable("speaking for another, or for the hub, fails",
		func(subject string) {
			conn, violations := as("shop", own.key)
			Expect(conn.PublishRequest(subject, "pennant.v1.cluster.shop.inbox.1", []byte("{}"))).To(Succeed())
			Eventually(violations).Should(Receive(MatchError(nats.ErrPermissionViolation)))
		},
		Entry(nil, theirs+"desired"), Entry(nil, theirs+"blob"), Entry(nil, theirs+"report"), Entry(nil, theirs+"heartbeat"),
		Entry(nil, theirs+"inbox.1"), Entry(nil, "pennant.v1.cluster.shop.inbox.nudge"), Entry(nil, "$SYS.REQ.SERVER.PING"),
	)

	It("fetching another's blob fails, though its owner gets it", func(ctx SpecContext) {
		Expect(own.session.Fetch(ctx, reference("private"), archive)).Error().
			To(refusal(messaging.CodeNotFound, "not assigned to cluster shop"))

		conn, _ := as("shop-2", other.key)
		reply, err := conn.Request(theirs+"blob",
			fmt.Appendf(nil, `{"app": {"namespace": "default", "name": "private"}, "digest": %q}`, archive), time.Minute)
		Expect(err).NotTo(HaveOccurred())
		Expect(blob.Digest(reply.Data)).To(Equal(archive))
	})

	It("redirecting a reply to another fails", func() {
		listener, _ := as("shop-2", other.key)
		overheard, err := listener.SubscribeSync(theirs + "inbox.>")
		Expect(err).NotTo(HaveOccurred())
		Expect(listener.Flush()).To(Succeed())

		conn, _ := as("shop", own.key)
		Expect(conn.PublishRequest("pennant.v1.cluster.shop.desired", theirs+"inbox.1", []byte("{}"))).To(Succeed())
		Expect(conn.Request("pennant.v1.cluster.shop.desired", []byte("{}"), time.Minute)).NotTo(BeNil())
		Expect(overheard.NextMsg(500 * time.Millisecond)).Error().To(MatchError(nats.ErrTimeout))
	})

	It("a key that is not enrolled reaches no cluster's subjects", func() {
		conn, violations := as("", newKey())
		Expect(conn.Publish(theirs+"heartbeat", []byte("{}"))).To(Succeed())
		Eventually(violations).Should(Receive(MatchError(nats.ErrPermissionViolation)))
	})
})
