package crds_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/hubtest"
	"pennant.dev/pennant/hub/internal/server/crds"
	"pennant.dev/pennant/messaging/crd"
)

func TestCRDs(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "CRDs")
}

var api *hubtest.APIServer

var _ = BeforeSuite(func() { api = hubtest.Start() })

func clientAs(user string) client.WithWatch {
	config := rest.CopyConfig(api.Config)
	config.Impersonate.UserName = user
	c, err := client.NewWithWatch(config, client.Options{Scheme: crds.Scheme()})
	Expect(err).NotTo(HaveOccurred())
	return c
}

var _ = It("A starting hub that has no right to its CRDs says so at once", func(ctx context.Context) {
	Expect(crds.EnsureWithRetry(ctx, clientAs("nobody"))).To(MatchError(apierrors.IsForbidden, "Forbidden"))
}, SpecTimeout(20*time.Second))

var _ = It("The hub creates and repairs its CRDs with a role that names them", func(ctx context.Context) {
	definitions, err := crd.Read(fleetv1.CRDs)
	Expect(err).NotTo(HaveOccurred())
	rule := rbacv1.PolicyRule{
		APIGroups: []string{"apiextensions.k8s.io"}, Resources: []string{"customresourcedefinitions"},
		Verbs: []string{"get", "watch", "create", "patch"},
	}
	for _, definition := range definitions {
		rule.ResourceNames = append(rule.ResourceNames, definition.Name)
	}
	named := metav1.ObjectMeta{Name: "hub"}
	Expect(api.Client.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: named, Rules: []rbacv1.PolicyRule{rule}})).To(Succeed())
	Expect(api.Client.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "hub"},
		Subjects: []rbacv1.Subject{{Kind: "User", Name: "hub"}},
	})).To(Succeed())
	hub := clientAs("hub")

	wanted := definitions[0]
	stored := func() (*crd.Definition, error) {
		live := &crd.Definition{}
		return live, api.Client.Get(ctx, client.ObjectKeyFromObject(wanted), live)
	}
	Expect(api.Client.Delete(ctx, wanted.DeepCopy())).To(Succeed())
	Eventually(func() bool { _, err := stored(); return apierrors.IsNotFound(err) }).Should(BeTrue())
	Eventually(crds.Ensure).WithArguments(ctx, hub).Should(Succeed())

	go func() { _ = crds.Repairer{Client: hub}.Start(ctx) }()
	live, err := stored()
	Expect(err).NotTo(HaveOccurred())
	before := live.DeepCopy()
	live.Spec.Versions[0].AdditionalPrinterColumns = nil
	Expect(api.Client.Patch(ctx, live, client.MergeFrom(before))).To(Succeed())
	Eventually(stored).Should(HaveField("Spec", wanted.Spec))
})
