package server_test

import (
	"encoding/base64"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

func newSecret(name, password string) *corev1.Secret {
	GinkgoHelper()
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, StringData: map[string]string{"password": password},
	}
	Expect(api.Client.Create(ctx, secret)).To(Succeed())
	return secret
}

func withPassword(password string) OmegaMatcher {
	return ContainSubstring(base64.StdEncoding.EncodeToString([]byte(password)))
}

var _ = Describe("The list of copied Secrets", func() {
	It("goes through the stages with its revision, and comes back with a rollback", func() {
		canary, rest := join("copy-canary", nil), join("copy-rest", nil)
		newSecret("copy-old", "old password")
		newSecret("copy-new", "new password")
		spec := func(value, secret string) string {
			return plus(settings("{names: [copy-canary, copy-rest]}", value),
				"secrets: [{name: "+secret+"}], rollout: {timeout: 2s, stages: [{name: canary, clusters: {names: [copy-canary]}}]}")
		}
		apply("copy", spec("good", "copy-old"))
		Eventually(current(appNamed("copy"))).Should(And(beReady(), HaveField("Status.Rollout.Stable", int64(1))))

		apply("copy", spec("broken", "copy-new"))

		Eventually(current(appNamed("copy"))).Should(haveCondition("Stalled", "True", "RolledBack"))
		Eventually(canary.runs("copy")).Should(And(withPassword("old password"), Not(ContainSubstring("copy-new"))))
		Expect(rest.changed()).To(Equal(1))
	})

	It("is added to the revisions that 0.1.0 stored without it, which starts no rollout", func() {
		site := join("copy-stored", nil)
		newSecret("copy-stored", "stored password")
		spec := settings("{names: [copy-stored]}", "one")
		apply("copy-stored", spec)
		Eventually(current(appNamed("copy-stored"))).Should(beReady())
		stopHub()
		revision, err := current(&fleetv1.AppRevision{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "copy-stored-1"}})()
		Expect(err).NotTo(HaveOccurred())
		remove(revision)
		revision.ResourceVersion, revision.UID, revision.Spec.Secrets = "", "", nil
		Expect(api.Client.Create(ctx, revision)).To(Succeed())
		apply("copy-stored", plus(spec, "secrets: [{name: copy-stored}]"))

		startHub()

		Eventually(site.runs("copy-stored")).Should(withPassword("stored password"))
		Eventually(current(revision)).Should(HaveField("Spec.Secrets", ConsistOf(fleetv1.SecretCopy{Name: "copy-stored"})))
		Eventually(current(appNamed("copy-stored"))).Should(And(beReady(), HaveField("Status.Rollout.Target", int64(1))))
		revision, _ = current(revision)()
		revision.Spec.Secrets[0].Name = "another"
		Expect(api.Client.Update(ctx, revision)).To(MatchError(ContainSubstring("a revision cannot be changed")))
	})
})
