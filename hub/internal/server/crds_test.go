package server_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/server/crds"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("The hub's CRDs", func() {
	key := client.ObjectKey{Name: "jointokens.fleet.pennant.dev"}
	stored := func() *apiextensionsv1.CustomResourceDefinition {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		Expect(api.Client.Get(ctx, key, crd)).To(Succeed())
		return crd
	}
	// writeAs gives the CRD another description, as the hub of another version would.
	writeAs := func(version string) {
		crd := stored()
		before := crd.DeepCopy()
		crd.Annotations["pennant.dev/version"] = version
		crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Description = "From " + version
		Expect(api.Client.Patch(ctx, crd, client.MergeFrom(before))).To(Succeed())
	}

	It("are not written again when they are current", func() {
		var before, after apiextensionsv1.CustomResourceDefinitionList
		Expect(api.Client.List(ctx, &before)).To(Succeed())
		Expect(crds.Ensure(ctx, api.Client)).To(Succeed())
		Expect(api.Client.List(ctx, &after)).To(Succeed())
		Expect(after.Items).To(Equal(before.Items))
	})

	It("stay as a newer hub wrote them, when an older replica runs or starts", func() {
		writeAs("99.0.0")
		DeferCleanup(func() {
			writeAs(messaging.Version)
			Expect(crds.Ensure(ctx, api.Client)).To(Succeed())
		})
		newer := stored().Spec
		Expect(crds.Ensure(ctx, api.Client)).To(Succeed())
		Consistently(stored, 2*time.Second, 200*time.Millisecond).Should(HaveField("Spec", newer))
	})

	It("are put right after a replica of 0.1.0 has applied its own", func() {
		current := stored().Spec
		text, err := fleetv1.CRDs.ReadFile("crds/fleet.pennant.dev_jointokens.yaml")
		Expect(err).NotTo(HaveOccurred())
		older := object(string(text))
		delete(older.Object["spec"].(map[string]any)["versions"].([]any)[0].(map[string]any), "additionalPrinterColumns")
		applied := client.ApplyConfigurationFromUnstructured(older)
		Expect(api.Client.Apply(ctx, applied, client.FieldOwner("pennant-hub"), client.ForceOwnership)).To(Succeed())
		Eventually(stored).Should(HaveField("Spec", current))
	})
})
