package system

import (
	"context"
	"encoding/pem"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/process"
	"pennant.dev/pennant/e2e/user"
)

// This fleet is its own, since its hub leaves for good, and its agents dial whatever they are told to.
var _ = Describe("A fleet whose hub moves", Ordered, func() {
	var (
		u       = &user.User{}
		members = []string{"ship", "office"}
		dir     string
		listen  netip.AddrPort
	)
	write := func(name string, content []byte) string {
		GinkgoHelper()
		Expect(os.WriteFile(filepath.Join(dir, name), content, 0o600)).To(Succeed())
		return filepath.Join(dir, name)
	}
	keyOf := func(ctx context.Context, name string) (string, error) {
		var member fleetv1.Cluster
		err := u.Cluster(fleet.Hub).Get(ctx, client.ObjectKey{Name: name}, &member)
		return member.Spec.Identity.Key, err
	}
	deploy := func(ctx context.Context, greeting string) {
		GinkgoHelper()
		u.Run(ctx, "apply", "web", "--chart", filepath.Join(root, "docs", "examples", "web"),
			"--all", "--set", "greeting="+greeting, "--wait")
	}
	// expectReleases waits until each App is ready on both members, and checks its Helm revision there.
	expectReleases := func(ctx context.Context, revisions map[string]string) {
		GinkgoHelper()
		for app, revision := range revisions {
			Eventually(ctx, u.AppStatus).WithArguments(app).Should(bothReady)
			for _, name := range members {
				Expect(u.Releases(ctx, name, app)).To(user.BeAtRevision(revision), "%s on %s", app, name)
			}
		}
	}

	BeforeAll(func(ctx context.Context) {
		var err error
		dir = GinkgoT().TempDir()
		u.Fleet, err = fleet.Start(ctx, fleet.Options{
			Dir: dir, Heartbeat: heartbeat, Progress: GinkgoWriter, Members: []fleet.Member{{Name: "ship", Values: []string{fleet.Direct}}},
		})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(u.Close)
		listen, err = process.ReserveAddress()
		Expect(err).NotTo(HaveOccurred())
	})
	JustAfterEach(func(ctx context.Context) { u.ShowIfFailed(ctx, append(members, fleet.Hub)...) })

	It("takes in an agent that names itself, once it is accepted", func(ctx context.Context) {
		token := strings.TrimSpace(u.Run(ctx, "token", "create", "--max-uses", "2"))
		Expect(u.Add(ctx, fleet.Member{Name: "office", OnHub: true, Token: token, Values: []string{fleet.Direct, "clusterName=office"}})).
			To(Succeed())
		Expect(u.Cluster(fleet.Hub).Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "till"}, StringData: map[string]string{"pin": "4711"},
		})).To(Succeed())
		u.Apply(ctx, "memo", user.Setting("memo", "${{ cluster.name }}")+"\n  clusters: {all: true}\n  secrets: [{name: till}]")
		deploy(ctx, "first")
		Eventually(ctx, u.Pennant).WithArguments("status").Should(MatchRegexp(`office .*waits to be accepted`))
		Expect(u.Releases(ctx, "office", "web")).To(BeEmpty())

		u.Run(ctx, "accept", "office")
		expectReleases(ctx, map[string]string{"web": "1", "memo": "1"})
		deploy(ctx, "second")
	})

	It("hears of a new address and a new CA, and shows who has not", func(ctx context.Context) {
		Expect(u.Kill(ctx, "office")).To(Succeed())
		Expect(u.Announce(ctx, fleet.MovedAddress(listen))).To(Succeed())
		u.Run(ctx, "endpoint", "rotate-ca", "--yes")
		u.Run(ctx, "endpoint", "retire-ca", "--yes")
		Eventually(ctx, u.Pennant).WithArguments("endpoint").Should(And(
			ContainSubstring(fleet.MovedAddress(listen)), ContainSubstring("1 of 2 clusters"), MatchRegexp(`office +has not heard`)))

		Expect(u.Start(ctx, "office")).To(Succeed())
		Expect(u.Run(ctx, "endpoint", "--wait")).To(ContainSubstring("2 of 2 clusters"))
	})

	It("all comes back to an empty cluster at that address, with no new Helm revision", func(ctx context.Context) {
		identity, err := age.GenerateX25519Identity()
		Expect(err).NotTo(HaveOccurred())
		file := filepath.Join(dir, "hub.backup")
		u.Run(ctx, "backup", file, "--recipient", identity.Recipient().String())

		By("replacing a key after the backup, which the restored hub cannot know")
		saved, err := keyOf(ctx, "ship")
		Expect(err).NotTo(HaveOccurred())
		u.Run(ctx, "rotate-key", "ship", "--wait")
		Expect(keyOf(ctx, "ship")).NotTo(Equal(saved))
		Eventually(ctx, u.Logs).WithArguments("ship").Should(ContainSubstring("now uses another key"))

		Expect(u.MoveHub(ctx, "new-hub", listen, file, "--identity", write("key", []byte(identity.String())), "--confirm", "--yes")).
			To(Succeed())
		Expect(u.Run(ctx, "endpoint", "--wait")).To(ContainSubstring("2 of 2 clusters"))
		expectReleases(ctx, map[string]string{"web": "2", "memo": "1"})
		Expect(u.Run(ctx, "rollout", "history", "web")).To(MatchRegexp(`(?m)^\W*1 `))
	})

	It("is steered by the restored hub, which can undo, and remove", func(ctx context.Context) {
		u.Run(ctx, "rollout", "undo", "web")
		u.Remove(ctx, "memo")
		for _, name := range members {
			Eventually(ctx, u.Page).WithArguments(name, "web").Should(Equal("first"))
			Expect(u.Releases(ctx, name, "memo")).To(BeEmpty())
		}
	})

	It("follows the hub to a given certificate, under which an agent also enrols", func(ctx context.Context) {
		chain, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
		Expect(err).NotTo(HaveOccurred())
		leaf, authority := pem.Decode(chain)
		Expect(u.Cluster(fleet.Hub).Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: fleet.Namespace, Name: "given"}, Type: corev1.SecretTypeTLS,
			Data: map[string][]byte{"tls.crt": pem.EncodeToMemory(leaf), "tls.key": key, "ca.crt": authority},
		})).To(Succeed())
		pin := strings.TrimSpace(u.Run(ctx, "endpoint", "pin", write("ca.crt", authority)))
		Expect(u.ConfigureHub(ctx, "tls.alsoTrust={"+pin+"}")).To(Succeed())
		u.Run(ctx, "endpoint", "--wait")

		revoked, err := keyOf(ctx, "ship")
		Expect(err).NotTo(HaveOccurred())
		u.Run(ctx, "revoke", "ship", "--yes")
		Expect(u.ConfigureHub(ctx, "tls.secretName=given", "tls.alsoTrust=null")).To(Succeed())
		Eventually(ctx, u.Pennant).WithArguments("endpoint").
			Should(And(MatchRegexp(`Trusted: +`+pin+`\n`), ContainSubstring("1 of 1 cluster")))

		Expect(u.Join(ctx, fleet.Member{Name: "ship", Values: []string{fleet.Direct}})).To(Succeed())
		Expect(u.AwaitConnected(ctx, "ship")).To(Succeed())
		Expect(keyOf(ctx, "ship")).NotTo(BeElementOf("", revoked))
	})
})
