package daemon_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/daemon/bootstrap"
)

var _ = Describe("Bootstrap", func() {
	chartCRD := func() *apiextensionsv1.CustomResourceDefinition {
		GinkgoHelper()
		crd := &apiextensionsv1.CustomResourceDefinition{}
		Expect(cluster.Get(ctx, client.ObjectKey{Name: "charts.agent.pennant.dev"}, crd)).To(Succeed())
		return crd
	}
	// differ stands for the definition of another release.
	differ := func() {
		GinkgoHelper()
		crd := chartCRD()
		crd.Spec.Names.ShortNames = []string{"other"}
		Expect(cluster.Patch(ctx, crd, client.MergeFrom(chartCRD()))).To(Succeed())
	}
	removeCRDs := func() {
		Expect(cluster.DeleteAllOf(ctx, &apiextensionsv1.CustomResourceDefinition{})).To(Succeed())
		Eventually(func() ([]apiextensionsv1.CustomResourceDefinition, error) {
			var list apiextensionsv1.CustomResourceDefinitionList
			err := cluster.List(ctx, &list)
			return list.Items, err
		}).Should(BeEmpty())
	}

	It("establishes the Chart CRD first, writes nothing on a rerun, upgrades, and never downgrades", func() {
		removeCRDs()
		DeferCleanup(removeCRDs)
		recorded, writes := cluster.Recording()
		Expect(bootstrap.Ensure(ctx, recorded, "1.9.0")).To(Succeed())
		Expect(apihelpers.IsCRDConditionTrue(chartCRD(), apiextensionsv1.Established)).To(BeTrue())
		crds, err := bootstrap.CRDs()
		Expect(err).NotTo(HaveOccurred())
		Expect(crds[0].Name).To(Equal(chartCRD().Name))
		Expect(writes.List()).To(HaveLen(len(crds)))

		By("running again")
		Expect(bootstrap.Ensure(ctx, recorded, "1.9.0")).To(Succeed())
		Expect(writes.List()).To(HaveLen(len(crds)))

		By("running a newer agent")
		differ()
		Expect(bootstrap.Ensure(ctx, recorded, "1.10.0")).To(Succeed())
		Expect(chartCRD().Spec).To(Equal(crds[0].Spec))

		By("running the older agent")
		differ()
		written := writes.List()
		Expect(bootstrap.Ensure(ctx, recorded, "1.9.0")).To(Succeed())
		Expect(writes.List()).To(Equal(written))
	})
})
