package daemon_test

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nkeys"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/agenttest/scripted"
	"pennant.dev/pennant/agent/internal/identity"
	"pennant.dev/pennant/agent/internal/uplink"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("The agent's identity", func() {
	var (
		namespace string
		hub       *scripted.Hub
		logs      *journal
		name      identity.Name
	)
	BeforeEach(func() {
		namespace, hub, logs, name = cluster.NewNamespace(ctx), scripted.Start(), &journal{}, identity.Name{}
	})

	startOn := func(uid types.UID, addresses ...string) (stop func()) {
		installations := &identity.Manager{
			Client: cluster, Namespace: namespace, TokenSecret: tokenSecret, Name: name,
			Addresses: addresses, BaseDelay: 10 * time.Millisecond,
			ClusterUID: func(context.Context) (types.UID, error) { return uid, nil },
			NewSession: new(uplink.Uplink).NewSession,
		}
		return logs.run(installations.Run)
	}
	start := func() (stop func()) { return startOn("first") }
	stored := func() (map[string][]byte, error) {
		var secret corev1.Secret
		err := cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: identity.SecretName}, &secret)
		return secret.Data, err
	}
	storedKey := func() string {
		GinkgoHelper()
		data, err := stored()
		Expect(err).NotTo(HaveOccurred())
		key, err := nkeys.FromSeed(data["seed"])
		Expect(err).NotTo(HaveOccurred())
		public, err := key.PublicKey()
		Expect(err).NotTo(HaveOccurred())
		return public
	}
	enrolledKey := func() (key string) {
		hub.Do(func(script *scripted.Script) { key = script.Key })
		return key
	}
	expectHeartbeats := func(hub *scripted.Hub) {
		GinkgoHelper()
		Eventually(hub.Heard).Should(HaveField("Beats", BeNumerically(">", hub.Heard().Beats+1)))
	}
	enrolled := func() (stop func()) {
		GinkgoHelper()
		setToken(namespace, hub.Token().Encode()+"\n")
		stop = start()
		expectHeartbeats(hub)
		return stop
	}
	secretNamed := func(name string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	}

	It("needs the token only once, and logs neither it nor the key", func() {
		token := hub.Token()
		setToken(namespace, token.Encode())
		stop := start()
		expectHeartbeats(hub)
		stop()

		Expect(cluster.Delete(ctx, secretNamed(tokenSecret))).To(Succeed())
		start()
		expectHeartbeats(hub)
		Expect(hub.Heard().Enrolments).To(Equal(1))
		data, err := stored()
		Expect(err).NotTo(HaveOccurred())
		Expect(logs.count(token.Secret) + logs.count(token.Encode()) + logs.count(string(data["seed"]))).To(BeZero())
	})

	It("enrols the same key after dying between spending the token and hearing back", func() {
		hub.Do(func(script *scripted.Script) { script.Enrol = func() error { return errors.New("the reply is lost") } })
		setToken(namespace, hub.Token().Encode())
		stop := start()
		Eventually(enrolledKey).ShouldNot(BeEmpty())
		stop()
		spentOn := enrolledKey()
		Expect(storedKey()).To(Equal(spentOn))

		hub.Do(func(script *scripted.Script) { script.Enrol = nil })
		start()
		expectHeartbeats(hub)
		Expect(enrolledKey()).To(Equal(spentOn))
	})

	It("logs each refusal once, keeps trying, and picks up a new token", func() {
		start()
		Eventually(logs.count).WithArguments("there is no join token").Should(Equal(1))

		token := hub.Token()
		setToken(namespace, token.Encode()[:40])
		Eventually(logs.count).WithArguments("altered or cut short").Should(Equal(1))

		token.Secret = "guessed"
		setToken(namespace, token.Encode())
		Eventually(hub.Heard).Should(HaveField("Enrolments", BeNumerically(">=", 3)))
		Expect(logs.count("this hub did not make the token")).To(Equal(1))

		setToken(namespace, hub.Token().Encode())
		expectHeartbeats(hub)
	})

	It("keeps trying both its key and its token on a hub that knows neither", func() {
		enrolled()
		key := hub.Forget()
		Eventually(hub.Heard).Should(HaveField("Enrolments", BeNumerically(">=", 3)))

		By("restoring the hub")
		hub.Do(func(script *scripted.Script) { script.Key = key })
		expectHeartbeats(hub)

		By("losing it again, and issuing a new token")
		hub.Forget()
		setToken(namespace, hub.Token().Encode())
		Eventually(enrolledKey).Should(Equal(key))
		expectHeartbeats(hub)
	})

	It("moves to another hub when it is given that hub's token", func() {
		enrolled()
		other := scripted.Start()
		setToken(namespace, other.Token().Encode())
		expectHeartbeats(other)
	})

	It("dials the addresses that it is given in place of the token's", func() {
		other := scripted.Start()
		token := hub.Token()
		token.Addresses = other.Endpoint.Addresses
		setToken(namespace, token.Encode())
		startOn("first", hub.Endpoint.Addresses...)
		expectHeartbeats(hub)
	})

	It("is stored again if its Secret is deleted while the agent runs", func() {
		enrolled()
		before, err := stored()
		Expect(err).NotTo(HaveOccurred())
		Expect(cluster.Delete(ctx, secretNamed(identity.SecretName))).To(Succeed())
		Eventually(stored).Should(Equal(before))
	})

	It("is not used on another cluster that its Secret was copied to", func() {
		enrolled()()
		original := storedKey()
		Expect(cluster.Delete(ctx, secretNamed(tokenSecret))).To(Succeed())

		startOn("second")
		Eventually(storedKey).ShouldNot(Equal(original))
		Expect(hub.Heard().Heartbeats).To(HaveLen(1))
	})

	It("waits for its name in a Secret", func() {
		name.Secret = "site"
		setToken(namespace, hub.Token().Encode())
		start()
		Eventually(logs.count).WithArguments("the cluster has no name yet").Should(Equal(1))

		site := secretNamed("site")
		site.StringData = map[string]string{"name": "\uFEFFshop-12\r\n"}
		Expect(cluster.Create(ctx, site)).To(Succeed())
		Eventually(hub.Heard).Should(HaveField("Name", "shop-12"))
	})

	It("takes its name from the oldest node, without its domain", func() {
		for _, node := range []string{"shop-7.example.com", "till-1.example.com"} {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}
			Expect(cluster.Create(ctx, node)).To(Succeed())
			DeferCleanup(cluster.Delete, ctx, node)
		}
		name.FromNode = true
		enrolled()
		Expect(hub.Heard().Name).To(Equal("shop-7"))
	})

	It("logs its key while it waits to be accepted, and then needs no token", func() {
		hub.Do(func(script *scripted.Script) { script.Pending = true })
		setToken(namespace, hub.Token().Encode())
		start()
		Eventually(logs.count).WithArguments("waits to be accepted").Should(Equal(1))
		key := storedKey()
		Expect(logs.count(key)).To(Equal(1))
		Expect(hub.Heard().Beats).To(BeZero())

		hub.Forget()
		hub.Do(func(script *scripted.Script) { script.Key = key })
		expectHeartbeats(hub)
	})

	It("enrols another key once its own has been revoked", func() {
		enrolled()
		revoked := hub.Forget()
		hub.Do(func(script *scripted.Script) { script.Revoked = revoked })
		setToken(namespace, hub.Token().Encode())

		Eventually(enrolledKey).ShouldNot(BeElementOf("", revoked))
		expectHeartbeats(hub)
		Eventually(storedKey).Should(Equal(enrolledKey()))
	})

	Describe("when the hub asks for a new key", func() {
		offered := func() string { return hub.Heard().Custody.Offer.Key }
		take := func(key string) {
			hub.Do(func(script *scripted.Script) { script.Key = key })
			hub.Kick()
		}

		DescribeTable("ends up with it, and still suits a hub from before", func(crash string) {
			stop, old := enrolled(), enrolledKey()
			Expect(cluster.Delete(ctx, secretNamed(tokenSecret))).To(Succeed())
			step := func(name string, do func()) {
				if name != crash {
					do()
					return
				}
				stop()
				do()
				stop = start()
			}

			step("asked", func() { hub.Do(func(script *scripted.Script) { script.Retire = old }) })
			Eventually(offered).ShouldNot(BeEmpty())
			next := offered()
			Expect(hub.Heard().Custody.Offer.Proven(scripted.Cluster)).To(BeTrue())
			step("offered", func() {})
			expectHeartbeats(hub)
			Expect(offered()).To(Equal(next))
			step("taken", func() { take(next) })
			Eventually(storedKey).Should(Equal(next))
			step("stored", func() {})
			expectHeartbeats(hub)

			By("restoring the hub to before the rotation")
			hub.Do(func(script *scripted.Script) { script.Retire = "" })
			take(old)
			Eventually(storedKey).Should(Equal(old))
			Expect(hub.Heard().Enrolments).To(Equal(1))
		},
			Entry("with no crash", ""),
			Entry("after a crash before it is asked", "asked"),
			Entry("after a crash once it has offered one", "offered"),
			Entry("after a crash while the hub takes it", "taken"),
			Entry("after a crash once it has stored the outcome", "stored"),
		)
	})

	Describe("when the hub announces another endpoint", func() {
		announce := func(endpoint messaging.Endpoint) {
			GinkgoHelper()
			hub.Do(func(script *scripted.Script) { script.Announce = &endpoint })
			Eventually(hub.Heard).Should(HaveField("Custody.Endpoint", endpoint.Digest()))
		}

		It("finds the hub at its new address, under its new CA, after a restart", func() {
			stop, moved := enrolled(), scripted.Start()
			announce(messaging.Endpoint{
				Addresses: slices.Concat(hub.Endpoint.Addresses, moved.Endpoint.Addresses),
				CAPin:     hub.Endpoint.CAPin, AlsoTrust: moved.Endpoint.Pins(),
			})
			stop()
			key := hub.Forget()
			moved.Do(func(script *scripted.Script) { script.Key = key })

			start()
			expectHeartbeats(moved)
		})

		It("is not stranded by an address that leads nowhere", func() {
			stop, stranger := enrolled(), scripted.Start()
			announce(messaging.Endpoint{Addresses: stranger.Endpoint.Addresses, CAPin: hub.Endpoint.CAPin})
			stop()
			start()
			expectHeartbeats(hub)

			announce(hub.Endpoint)
			Expect(stored()).NotTo(HaveKey("fallbackAddress"))
		})

		It("says that it keeps to addresses of its own", func() {
			setToken(namespace, hub.Token().Encode())
			startOn("first", hub.Endpoint.Addresses...)
			announce(messaging.Endpoint{Addresses: scripted.Start().Endpoint.Addresses, CAPin: hub.Endpoint.CAPin})

			Expect(hub.Heard().Custody.OwnAddresses).To(BeTrue())
			hub.Kick()
			expectHeartbeats(hub)
		})
	})
})
