package installation_test

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

var _ = Describe("Copied Secrets", func() {
	var s *site
	BeforeEach(func() { s = startSite(&agentv1.Chart{}) })

	login := messaging.Secret{Name: "login", Data: map[string][]byte{"password": []byte("hunter2")}}
	pull := messaging.Secret{
		Name: "pull", Type: corev1.SecretTypeDockerConfigJson, Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte("{}")},
	}

	with := func(secrets ...messaging.Secret) change {
		GinkgoHelper()
		encoded, err := json.Marshal(secrets)
		Expect(err).NotTo(HaveOccurred())
		digest, err := cluster.Blobs(s.namespace).Put(ctx, encoded)
		Expect(err).NotTo(HaveOccurred())
		return func(object agentv1.Installation) { object.Assigned().Secrets = digest }
	}
	copies := func() (found []messaging.Secret, err error) {
		var list corev1.SecretList
		err = cluster.List(ctx, &list, client.InNamespace(s.target))
		for _, secret := range list.Items {
			if secret.Type == corev1.SecretTypeOpaque {
				secret.Type = ""
			}
			found = append(found, messaging.Secret{Name: secret.Name, Type: secret.Type, Data: secret.Data})
		}
		return found, err
	}
	named := func(name string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.target, Name: name}}
	}

	It("keep their types, follow the list, and go with the App", func() {
		web := s.chart("web", with(login, pull))
		Eventually(copies).Should(ConsistOf(login, pull))

		retyped := messaging.Secret{Name: "login", Type: corev1.SecretTypeBasicAuth, Data: map[string][]byte{"password": []byte("rotated")}}
		edit(web, with(retyped))
		Eventually(copies).Should(ConsistOf(retyped))

		edit(web, remove)
		Eventually(exists).WithArguments(web).Should(BeFalse())
		Expect(copies()).To(BeEmpty())
	})

	It("stay when they leave the list, until the new content is ready", func() {
		web := s.chart("web", with(login))
		Eventually(ready).WithArguments(web).Should(BeTrue())

		edit(web, func(object agentv1.Installation) {
			with(pull)(object)
			object.SetAnnotations(map[string]string{annotationStall: "true"})
		})
		Eventually(copies).Should(ContainElement(pull))
		Consistently(copies, "500ms").Should(ConsistOf(login, pull))

		edit(web, func(object agentv1.Installation) { object.SetAnnotations(nil) })
		Eventually(copies).Should(ConsistOf(pull))
	})

	DescribeTable("are restored",
		func(tamper func() error) {
			Eventually(ready).WithArguments(s.chart("web", with(login))).Should(BeTrue())
			Expect(tamper()).To(Succeed())
			Eventually(copies).Should(ConsistOf(login))
		},
		Entry("after a deletion", func() error { return cluster.Delete(ctx, named("login")) }),
		Entry("after an edit", func() error {
			return cluster.Patch(ctx, named("login"),
				client.RawPatch(types.MergePatchType, []byte(`{"stringData":{"password":"x","extra":"y"}}`)))
		}),
		Entry("after an edit that makes them immutable", func() error {
			return cluster.Patch(ctx, named("login"),
				client.RawPatch(types.MergePatchType, []byte(`{"stringData":{"password":"x"},"immutable":true}`)))
		}),
	)

	It("are not written at rest", func() {
		web := s.chart("web", with(login, pull))
		Eventually(ready).WithArguments(web).Should(BeTrue())
		Eventually(s.writes.List).Should(ContainElement(HaveSuffix("/events")))
		writes, reconciles := s.writes.List(), s.reconciles.Load()

		edit(web, func(object agentv1.Installation) { object.SetAnnotations(map[string]string{"test/poke": "1"}) })
		Eventually(s.reconciles.Load).Should(BeNumerically(">", reconciles))
		Consistently(s.writes.List, "300ms").Should(Equal(writes))
	})

	It("never replace or delete a Secret that is not the App's", func() {
		Eventually(ready).WithArguments(s.chart("first", with(login))).Should(BeTrue())
		theirs := named("pull")
		Expect(cluster.Create(ctx, theirs)).To(Succeed())

		second := s.chart("second", with(messaging.Secret{Name: "login"}, pull))
		Eventually(installed).WithArguments(second).
			Should(blocked(metav1.ConditionFalse, agentv1.ReasonOwnershipConflict, s.target+"/login"))
		edit(second, remove)
		Eventually(exists).WithArguments(second).Should(BeFalse())
		Expect(copies()).To(ConsistOf(login, messaging.Secret{Name: "pull"}))
	})

	It("are left alone by a Chart whose name gives the same label, as an Operator's does", func() {
		web := s.chart("web", with(login))
		Eventually(ready).WithArguments(web).Should(BeTrue())

		part := s.chart("part", func(object agentv1.Installation) { object.SetName(agentv1.Label(web.GetName(), 253)) })
		Eventually(ready).WithArguments(part).Should(BeTrue())
		edit(part, remove)
		Eventually(exists).WithArguments(part).Should(BeFalse())
		Expect(s.writes.List()).NotTo(ContainElement("DELETE /api/v1/namespaces/" + s.target + "/secrets/login"))
	})

	It("stay as they are when the new one is invalid, which is named without its data", func() {
		web := s.chart("web", with(login))
		Eventually(ready).WithArguments(web).Should(BeTrue())

		edit(web,
			with(messaging.Secret{Name: "login", Type: pull.Type, Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte("hunter3")}}))
		Eventually(installed).WithArguments(web).Should(blocked(metav1.ConditionFalse, agentv1.ReasonRefused, "(data[.dockerconfigjson])"))
		Expect(installed(web).Message).NotTo(ContainSubstring("hunter"))
		Expect(copies()).To(ConsistOf(login))
	})

	It("stay as they are when their stored list has gone", func() {
		web := s.chart("web", with(login))
		Eventually(ready).WithArguments(web).Should(BeTrue())

		edit(web, func(object agentv1.Installation) { object.Assigned().Secrets = blob.Digest([]byte("lost")) })
		Eventually(installed).WithArguments(web).Should(HaveField("Reason", agentv1.ReasonContentMissing))
		Expect(copies()).To(ConsistOf(login))
	})
})
