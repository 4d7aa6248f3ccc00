package operator

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("The Pod Security of an operator's own namespace", func() {
	var s *site
	granted := func(level agentv1.PodSecurityLevel) option {
		return func(spec *agentv1.OperatorSpec) {
			spec.Grant = &agentv1.Grant{
				TargetNamespaces: []string{s.target, s.home}, PodSecurity: level,
				ServiceAccount: agentv1.ServiceAccountReference{Namespace: "teams", Name: s.target},
			}
		}
	}
	levelOf := func(name string) (string, error) {
		var namespace corev1.Namespace
		err := cluster.Get(ctx, client.ObjectKey{Name: name}, &namespace)
		return namespace.Labels["pod-security.kubernetes.io/enforce"], err
	}
	BeforeEach(func() {
		s = newSite()
		Expect(cluster.Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: s.target}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "teams", Name: s.target}},
		})).To(Succeed())
	})

	It("follows the grant, as that of the target namespace does", func() {
		s.install(s.fromSimpleChart(), granted(""))
		Eventually(levelOf).WithArguments(s.home).Should(Equal("baseline"))
		s.edit(granted(agentv1.PodSecurityRestricted), s.newContent)
		Eventually(levelOf).WithArguments(s.home).Should(Equal("restricted"))
		Expect(levelOf(s.target)).To(Equal("restricted"))
	})

	It("is checked before anything is installed there", func() {
		Expect(cluster.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.home}})).To(Succeed())
		s.install(s.fromSimpleChart(), granted(""))
		Eventually(s.summary).Should(ContainSubstring("/Forbidden: Namespace " + s.home + " does not enforce"))
	})
})
