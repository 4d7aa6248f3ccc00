package system

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/e2e/fleet"
)

const teamRole = "pennant-hub-team"

func hubBindingIn(namespace string) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		TypeMeta:   metav1.TypeMeta{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "RoleBinding"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: teamRole},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: teamRole},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: fleet.Namespace, Name: charts.Hub}},
	}
}

func grantYAML(name, namespaces string) []byte {
	return fmt.Appendf(nil, `{apiVersion: fleet.pennant.dev/v1alpha1, kind: ClusterGrant, metadata: {name: %s}, spec: {namespaces: %s,
  clusters: {all: true}, targetNamespaces: [none], serviceAccount: {namespace: none, name: none}}}`, name, namespaces)
}

var _ = Describe("The hub's ServiceAccount", Ordered, ContinueOnFailure, func() {
	const system = metav1.NamespaceSystem
	// hub has the account's token. Its writes are dry runs, which the API server authorizes and admits like any others.
	var hub, admin client.Client
	beForbidden := MatchError(apierrors.IsForbidden, "IsForbidden")

	applyGrant := func(ctx context.Context, name, namespaces string) string {
		GinkgoHelper()
		file := filepath.Join(GinkgoT().TempDir(), "grant.yaml")
		Expect(os.WriteFile(file, grantYAML(name, namespaces), 0o600)).To(Succeed())
		return u.Run(ctx, "apply", "-f", file)
	}
	// createGrant does what a GitOps tool would.
	createGrant := func(ctx context.Context, name, namespaces string) {
		GinkgoHelper()
		grant := &fleetv1.ClusterGrant{}
		Expect(yaml.Unmarshal(grantYAML(name, namespaces), grant)).To(Succeed())
		Expect(admin.Create(ctx, grant)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return admin.Delete(ctx, grant) })
	}
	conditionsOf := func(ctx context.Context, name string) ([]metav1.Condition, error) {
		var grant fleetv1.ClusterGrant
		err := admin.Get(ctx, client.ObjectKey{Name: name}, &grant)
		return grant.Status.Conditions, err
	}
	beInForce := ConsistOf(HaveField("Status", metav1.ConditionTrue))
	readSecrets := func(ctx context.Context, namespace string) error {
		return hub.List(ctx, &corev1.SecretList{}, client.InNamespace(namespace))
	}

	BeforeAll(func(ctx context.Context) {
		admin = u.Cluster(fleet.Hub)
		kubeconfig, err := u.Local(fleet.Hub).KubeconfigAs(ctx, fleet.Namespace, charts.Hub)
		Expect(err).NotTo(HaveOccurred())
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		hub, err = client.New(config, client.Options{Scheme: admin.Scheme(), DryRun: new(true)})
		Expect(err).NotTo(HaveOccurred())
	})

	It("cannot bind itself in kube-system, by create or by server-side apply", func(ctx context.Context) {
		Expect(hub.Create(ctx, hubBindingIn(system))).To(beForbidden)
		manifest, err := yaml.Marshal(hubBindingIn(system))
		Expect(err).NotTo(HaveOccurred())
		Expect(hub.Patch(ctx, hubBindingIn(system), client.RawPatch(types.ApplyPatchType, manifest), client.FieldOwner("hub"))).
			To(beForbidden)
	})

	It("may change nothing that decides what it may do", func(ctx context.Context) {
		for _, target := range []authorizationv1.ResourceAttributes{
			{Group: rbacv1.GroupName, Resource: "rolebindings", Namespace: system, Name: teamRole},
			{Group: rbacv1.GroupName, Resource: "rolebindings", Namespace: fleet.Namespace, Name: charts.Hub},
			{Group: rbacv1.GroupName, Resource: "roles", Namespace: fleet.Namespace, Name: charts.Hub},
			{Group: rbacv1.GroupName, Resource: "clusterroles", Name: teamRole},
			{Group: rbacv1.GroupName, Resource: "clusterroles", Name: charts.Hub},
			{Group: rbacv1.GroupName, Resource: "clusterrolebindings", Name: charts.Hub},
			{Group: fleetv1.GroupVersion.Group, Resource: "clustergrants"},
			{Group: "admissionregistration.k8s.io", Resource: "validatingadmissionpolicies", Name: "pennant-hub-secrets"},
			{Group: "admissionregistration.k8s.io", Resource: "validatingadmissionpolicybindings", Name: "pennant-hub-secrets"},
			{Group: "admissionregistration.k8s.io", Resource: "mutatingwebhookconfigurations"},
			{Group: "apps", Resource: "deployments", Namespace: fleet.Namespace, Name: charts.Hub},
			{Resource: "namespaces", Name: system},
			{Resource: "pods", Namespace: fleet.Namespace},
			{Resource: "serviceaccounts", Namespace: fleet.Namespace},
			{Resource: "serviceaccounts", Subresource: "token", Namespace: fleet.Namespace},
		} {
			for _, target.Verb = range []string{"create", "update", "patch", "delete", "bind", "escalate", "impersonate"} {
				review := &authorizationv1.SelfSubjectAccessReview{
					Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &target},
				}
				Expect(hub.Create(ctx, review)).To(Succeed())
				Expect(review.Status.Allowed).To(BeFalse(), "%+v", target)
			}
		}
	})

	It("cannot have a token made for another ServiceAccount", func(ctx context.Context) {
		Expect(hub.Create(ctx, &corev1.Secret{Type: corev1.SecretTypeServiceAccountToken, ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: "pennant-hub-token", Annotations: map[string]string{corev1.ServiceAccountNameKey: "default"},
		}})).To(beForbidden)
	})

	It("cannot alter its Helm release, whose values the next upgrade keeps", func(ctx context.Context) {
		release, records := client.MatchingLabels{"owner": "helm", "name": charts.Hub}, &corev1.SecretList{}
		Expect(admin.List(ctx, records, client.InNamespace(fleet.Namespace), release)).To(Succeed())
		Expect(records.Items).NotTo(BeEmpty())
		record := &records.Items[0]
		Expect(hub.Patch(ctx, record, client.RawPatch(types.MergePatchType, []byte(`{"data": {"release": "e30="}}`)))).To(beForbidden)
		Expect(hub.Delete(ctx, record)).To(beForbidden)
		// Helm finds its records by their labels alone.
		forged := metav1.ObjectMeta{Namespace: fleet.Namespace, Name: "pennant-hub-record", Labels: release}
		Expect(hub.Create(ctx, &corev1.Secret{ObjectMeta: forged})).To(beForbidden)
	})

	It("gains nothing from a grant alone, and enters the namespace once its RoleBinding is there too", func(ctx context.Context) {
		Expect(admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "from-git"}})).To(Succeed())
		createGrant(ctx, "from-git", "[from-git]")
		Eventually(ctx, conditionsOf).WithArguments("from-git").ShouldNot(BeEmpty())
		Expect(conditionsOf(ctx, "from-git")).To(ConsistOf(HaveField("Message", ContainSubstring("create rolebinding "+teamRole))))
		Expect(readSecrets(ctx, "from-git")).To(beForbidden)

		Expect(admin.Create(ctx, hubBindingIn("from-git"))).To(Succeed())
		Eventually(ctx, conditionsOf).WithArguments("from-git").Should(beInForce)
	})

	It("is let into a grant's namespaces by pennant apply, for as long as some grant names them", func(ctx context.Context) {
		output := applyGrant(ctx, "tills", "[tills, scales, kiosks]")
		Expect(output).To(ContainSubstring("rolebinding/pennant-hub-team created in namespace tills"))
		Expect(applyGrant(ctx, "scales", "[scales]")).NotTo(ContainSubstring("rolebinding"))
		Eventually(ctx, conditionsOf).WithArguments("tills").Should(beInForce)

		applyGrant(ctx, "tills", "[tills, scales]")
		Eventually(ctx, readSecrets).WithArguments("kiosks").Should(beForbidden)
		u.Run(ctx, "delete", "grant", "tills", "--yes")
		Eventually(ctx, readSecrets).WithArguments("tills").Should(beForbidden)
		Expect(readSecrets(ctx, "scales")).To(Succeed())
		u.Run(ctx, "delete", "grant", "scales", "--yes")
		Eventually(ctx, readSecrets).WithArguments("scales").Should(beForbidden)
	})
})
