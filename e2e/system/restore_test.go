package system

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nkeys"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/user"
	"pennant.dev/pennant/messaging"
	msgclient "pennant.dev/pennant/messaging/client"
)

// This fleet is its own, since its hub is replaced.
var _ = Describe("A hub that is restored from an old backup", Ordered, func() {
	const onShop = "\n  clusters: {names: [shop]}"
	var (
		u             = &user.User{}
		backup, token string
	)
	setSecret := func(ctx context.Context, name, password string) {
		GinkgoHelper()
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, StringData: map[string]string{"password": password},
		}
		Expect(client.IgnoreAlreadyExists(u.Cluster(fleet.Hub).Create(ctx, secret.DeepCopy()))).To(Succeed())
		Expect(u.Cluster(fleet.Hub).Update(ctx, secret)).To(Succeed())
	}
	copied := func(ctx context.Context, app, name string) (string, error) {
		var secret corev1.Secret
		err := u.Cluster("shop").Get(ctx, client.ObjectKey{Namespace: app, Name: name}, &secret)
		return string(secret.Data["password"]), err
	}
	expectShopUnchanged := func(ctx context.Context) {
		GinkgoHelper()
		Consistently(ctx, func(g Gomega) {
			g.Expect(copied(ctx, "rotated", "login")).To(Equal("new"))
			g.Expect(copied(ctx, "extended", "extra")).To(Equal("extra"))
			g.Expect(u.Releases(ctx, "shop", "deleted")).To(BeEmpty())
			g.Expect(u.Releases(ctx, "shop", "moved")).To(BeEmpty())
			g.Expect(u.Page(ctx, "shop", "fixed")).To(Equal("hotfix"))
		}).WithTimeout(2 * heartbeat).Should(Succeed())
	}

	BeforeAll(func(ctx context.Context) {
		var err error
		dir := GinkgoT().TempDir()
		u.Fleet, err = fleet.Start(ctx, fleet.Options{
			Dir: dir, Heartbeat: heartbeat, Progress: GinkgoWriter, Members: []fleet.Member{{Name: "shop"}, {Name: "stolen", OnHub: true}},
		})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(u.Close)
		setSecret(ctx, "login", "old")
		setSecret(ctx, "extra", "extra")
		u.Apply(ctx, "rotated", user.Setting("rotated", "one")+"\n  clusters: {all: true}\n  secrets: [{name: login}]", "--wait")
		for _, name := range []string{"extended", "deleted", "fixed", "moved"} {
			u.Apply(ctx, name, user.Setting(name, "one")+onShop, "--wait")
		}
		Eventually(ctx, u.Entries).WithArguments("shop").Should(And(HaveLen(5), HaveEach(HaveField("State", fleetv1.StateReady))))
		grant := filepath.Join(dir, "grant.yaml")
		Expect(os.WriteFile(grant, grantYAML("team", "[bound, unbound]"), 0o600)).To(Succeed())
		u.Run(ctx, "apply", "-f", grant)
		Expect(u.Cluster(fleet.Hub).Delete(ctx, hubBindingIn("unbound"))).To(Succeed())
		token, backup = strings.TrimSpace(u.Run(ctx, "token", "create", "late")), filepath.Join(dir, "hub.backup")
		u.Run(ctx, "backup", backup, "--unencrypted")

		By("changing every kind of input after the backup")
		u.Run(ctx, "revoke", "stolen", "--yes")
		setSecret(ctx, "login", "new")
		u.Apply(ctx, "extended", user.Setting("extended", "one")+onShop+"\n  secrets: [{name: extra}]", "--wait")
		u.Remove(ctx, "deleted")
		u.Apply(ctx, "moved", user.Setting("moved", "one")+"\n  clusters: {names: [stolen]}", "--yes")
		u.Run(ctx, "cordon", "shop", "--app", "fixed")
		Eventually(ctx, u.Entries).WithArguments("shop").Should(And(
			HaveKeyWithValue("fixed", HaveField("Stamp.CordonedAt", Not(BeZero()))), Not(HaveKey("moved"))))
		Eventually(ctx, copied).WithArguments("rotated", "login").Should(Equal("new"))
		Expect(u.Cluster("shop").Update(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "fixed", Name: "fixed"}, Data: map[string]string{"index.html": "hotfix"},
		})).To(Succeed())
	})
	JustAfterEach(func(ctx context.Context) { u.ShowIfFailed(ctx, fleet.Hub, "shop", "stolen") })

	It("hears its agents, sends them nothing and takes no token, until that is confirmed", func(ctx context.Context) {
		Expect(u.RestoreHub(ctx, "new-hub", backup)).To(Succeed())
		u.Apply(ctx, "fresh", user.Setting("fresh", "one")+"\n  clusters: {all: true}")
		for _, name := range []string{"shop", "stolen"} {
			Eventually(ctx, u.Entries).WithArguments(name).Should(user.HaveReason("fresh", fleetv1.ReasonHubHeld))
		}
		Expect(u.Run(ctx, "status")).To(ContainSubstring("The hub is held"))

		parsed, err := messaging.ParseToken(token)
		Expect(err).NotTo(HaveOccurred())
		key, err := nkeys.CreateUser()
		Expect(err).NotTo(HaveOccurred())
		Expect(msgclient.Enrol(ctx, parsed, key, "late", "")).Error().To(MatchError(ContainSubstring("The hub is held")))

		expectShopUnchanged(ctx)
		Expect(u.Releases(ctx, "shop", "fresh")).To(BeEmpty())
	})

	It("is let into the teams' namespaces that the old hub was, and no others", func(ctx context.Context) {
		bound, unbound := hubBindingIn("bound"), hubBindingIn("unbound")
		Expect(u.Cluster(fleet.Hub).Get(ctx, client.ObjectKeyFromObject(bound), bound)).To(Succeed())
		Expect(bound.Subjects).To(Equal(unbound.Subjects))
		Expect(u.Cluster(fleet.Hub).Get(ctx, client.ObjectKeyFromObject(unbound), unbound)).To(MatchError(ContainSubstring("not found")))
	})

	It("shows what would change and who is let in, and then leaves alone whatever is newer", func(ctx context.Context) {
		shown, err := u.Pennant(ctx, "restore", "--confirm")
		Expect(err).To(MatchError(ContainSubstring("still held")))
		Expect(shown + err.Error()).To(And(
			MatchRegexp(`default/fresh +shop, stolen +Revision 1 would be installed`), MatchRegexp(`(?s)are let in.*stolen.*tokens.*late`),
			MatchRegexp(`default/rotated +shop +The cluster has newer copied Secrets`),
			MatchRegexp(`default/fixed +shop +The cluster has a cordon`),
			MatchRegexp(`default/deleted +shop +The App was removed`), MatchRegexp(`default/moved +shop +The App was removed`),
			MatchRegexp(`default/extended +shop `)))
		u.Run(ctx, "revoke", "stolen", "--yes")

		u.Run(ctx, "restore", "--confirm", "--yes")

		Eventually(ctx, u.Page).WithArguments("shop", "fresh").Should(Equal("one"))
		expectShopUnchanged(ctx)
		Expect(u.Releases(ctx, "stolen", "fresh")).To(BeEmpty())
	})

	It("sends no old Secret with an edit, and takes each App back once it has caught up or is resumed", func(ctx context.Context) {
		u.Apply(ctx, "rotated", user.Setting("rotated", "two")+"\n  clusters: {all: true}\n  secrets: [{name: login}]")
		expectShopUnchanged(ctx)

		setSecret(ctx, "login", "new")
		Eventually(ctx, u.Page).WithArguments("shop", "rotated").Should(Equal("two"))
		for _, app := range []string{"deleted", "fixed"} {
			u.Run(ctx, "rollout", "resume", app, "--yes")
			Eventually(ctx, u.Page).WithArguments("shop", app).Should(Equal("one"))
		}
	})
})
