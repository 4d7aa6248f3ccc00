package revision

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging/blob"
)

var _ = Describe("The digests of valuesFrom", func() {
	const plain = `{"password":"hunter2"}`
	var (
		login   *corev1.Secret
		content fleetv1.Content
	)
	BeforeEach(func() {
		setUp()
		repository.Publish("web", "1.0.0")
		login = &corev1.Secret{ObjectMeta: named("login"), StringData: map[string]string{"values.yaml": plain}}
		Expect(server.Client.Create(ctx, login)).To(Succeed())
		content = web("1.0.0")
		content.Chart.ValuesFrom = []fleetv1.ValuesReference{{Kind: "Secret", Name: "login"}}
	})
	setValues := func(text string) {
		GinkgoHelper()
		login.StringData = map[string]string{"values.yaml": text}
		Expect(server.Client.Update(ctx, login)).To(Succeed())
	}

	It("do not confirm a guessed password, and are the same when the password comes back", func() {
		app := create("web", content)
		latestOf(app).Should(beRevision(1))
		Expect(json.Marshal(revisionOf(app, 1))).NotTo(ContainSubstring(blob.Digest([]byte(plain))))

		setValues("password: other")
		latestOf(app).Should(beRevision(2))
		setValues(plain)
		latestOf(app).Should(beRevision(1))
	})

	It("stay as release 0.1.0 stored them, until the values change", func() {
		app := create("web", content)
		latestOf(app).Should(beRevision(1))
		stopHub()
		released := revisionOf(app, 1)
		Expect(server.Client.Delete(ctx, released)).To(Succeed())
		unsalted, err := blobsIn(namespace).Put(ctx, []byte(plain))
		Expect(err).NotTo(HaveOccurred())
		released.ResourceVersion, released.Spec.ValuesSources, released.Spec.ValuesFrom = "", nil, fleetv1.Digest(unsalted)
		released.Spec.Digest, err = digestOf(&released.Spec)
		Expect(err).NotTo(HaveOccurred())
		Expect(server.Client.Create(ctx, released)).To(Succeed())
		startHub()

		edit(app, func(spec *fleetv1.AppSpec) { spec.Clusters = fleetv1.ClusterSelector{Names: []string{"edge-1"}} })
		latestOf(app).Should(beRevision(1))

		setValues("password: other")
		latestOf(app).Should(beRevision(2))
		Expect(revisionOf(app, 2).Spec.ValuesFrom).NotTo(BeEquivalentTo(blob.Digest([]byte(`{"password":"other"}`))))
	})
})
