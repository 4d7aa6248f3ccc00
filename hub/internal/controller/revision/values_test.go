package revision

import (
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
)

var _ = Describe("valuesFrom", func() {
	BeforeEach(setUp)
	reading := func(references ...fleetv1.ValuesReference) *fleetv1.App {
		repository.Publish("web", "1.0.0")
		content := web("1.0.0")
		content.Chart.ValuesFrom = references
		return create("web", content)
	}
	secret := func(name string, data map[string]string) *corev1.Secret {
		GinkgoHelper()
		created := &corev1.Secret{ObjectMeta: named(name), StringData: data}
		Expect(server.Client.Create(ctx, created)).To(Succeed())
		return created
	}

	It("merges in order, as typed, and keeps the result out of the revision", func() {
		Expect(server.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: named("base"), Data: map[string]string{
			"values.yaml": "\uFEFFauth: {user: web, password: none}\r\nid: 20190612073634\r\nlimits: {memory: null}\r\n",
		}})).To(Succeed())
		secret("site", map[string]string{"site.yaml": "home: ${HOME} ${{ cluster.name }}", "password": "0123,a=b"})
		app := reading(
			fleetv1.ValuesReference{Kind: "ConfigMap", Name: "base"},
			fleetv1.ValuesReference{Kind: "Secret", Name: "site", Key: "site.yaml"},
			fleetv1.ValuesReference{Kind: "Secret", Name: "site", Key: "password", TargetPath: "auth.password"},
			fleetv1.ValuesReference{Kind: "Secret", Name: "site", Key: "password", TargetPath: `notes.example\.com/key`},
			fleetv1.ValuesReference{Kind: "Secret", Name: "site", Key: "absent", Optional: true},
			fleetv1.ValuesReference{Kind: "ConfigMap", Name: "absent", Optional: true},
		)
		latestOf(app).Should(beRevision(1))
		Expect(stored(revisionOf(app, 1).Spec.ValuesFrom)).
			To(HaveSuffix(`{"auth":{"password":"0123,a=b","user":"web"},"home":"${HOME} ${{ cluster.name }}",` +
				`"id":20190612073634,"limits":{"memory":null},"notes":{"example.com/key":"0123,a=b"}}`))
		Expect(json.Marshal(revisionOf(app, 1))).NotTo(ContainSubstring("0123,a=b"))
	})

	It("waits for its object, follows it, and keeps the revision when it goes", func() {
		app := reading(fleetv1.ValuesReference{Kind: "Secret", Name: "site"})
		latestOf(app).Should(report(0, fleetv1.ReasonValuesNotFound, "valuesFrom[0]", "no Secret site"))
		site := secret("site", map[string]string{"other": ""})
		latestOf(app).Should(report(0, fleetv1.ReasonValuesNotFound, "no key values.yaml"))

		for number, text := range []string{"a: 1", "a: 2"} {
			site.StringData = map[string]string{"values.yaml": text}
			Expect(server.Client.Update(ctx, site)).To(Succeed())
			latestOf(app).Should(beRevision(int64(number + 1)))
		}
		Expect(server.Client.Delete(ctx, site)).To(Succeed())
		latestOf(app).Should(report(2, fleetv1.ReasonValuesNotFound))
	})

	DescribeTable("says what is wrong without quoting the Secret",
		func(text, targetPath, reason, phrase string) {
			secret("site", map[string]string{"values.yaml": text})
			app := reading(fleetv1.ValuesReference{Kind: "Secret", Name: "site", TargetPath: targetPath})
			latestOf(app).Should(And(report(0, reason, "valuesFrom[0]", phrase), HaveField("Message", Not(ContainSubstring("hunter2")))))
		},
		Entry("a duplicate key", "a: hunter2\na: hunter2\n", "", fleetv1.ReasonInvalidSpec, "line 2"),
		Entry("a key that is secret itself", "hunter2: a\nhunter2: b\n", "", fleetv1.ReasonInvalidSpec, "line 2"),
		Entry("values in SOPS form", "user: hunter2\npassword: "+sourcetest.Ciphertext, "", fleetv1.ReasonInvalidSpec, "SOPS"),
		Entry("one value in SOPS form", sourcetest.Ciphertext+"\n", "password", fleetv1.ReasonInvalidSpec, "SOPS"),
		Entry("a Git LFS pointer", sourcetest.LFSPointer, "licence", fleetv1.ReasonInvalidSpec, "Git LFS"),
		Entry("no map", "hunter2", "", fleetv1.ReasonInvalidSpec, "must be a map"),
		Entry("a path into a list", "hunter2", "users[0].password", fleetv1.ReasonInvalidSpec, "targetPath"),
		Entry("too much", "a: &a "+strings.Repeat("hunter2", 100_000)+"\nb: *a\n", "", fleetv1.ReasonLimitExceeded, "1 MiB"),
	)
})
