package upgrade

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/user"
)

const (
	team = "team-pos"

	teamGrant = `apiVersion: fleet.pennant.dev/v1alpha1
kind: ClusterGrant
metadata: {name: team-pos}
spec:
  namespaces: [team-pos]
  targetNamespaces: ["pos-*"]
  serviceAccount: {namespace: pos-system, name: deployer}` + onEdges

	teamAccount = onEdges + `
  manifests:
    inline: |
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata: {name: pos-deployer}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
      subjects: [{kind: ServiceAccount, namespace: pos-system, name: deployer}]`

	privilegedPod = onEdges + `
  manifests:
    inline: |
      apiVersion: v1
      kind: Pod
      metadata: {name: scanner}
      spec: {containers: [{name: main, image: scanner, securityContext: {privileged: true}}]}`
)

// installTeam gives a team two Apps, of which pos-scanner has a pod that Pod Security's baseline forbids.
func installTeam(ctx context.Context) {
	GinkgoHelper()
	Expect(u.Cluster(fleet.Hub).Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: team}})).To(Succeed())
	applyYAML(ctx, teamGrant)
	u.Apply(ctx, "pos-system", teamAccount, "--wait")
	Eventually(ctx, u.Pennant).WithArguments("get", "grants", "-o", "wide").Should(ContainSubstring("The grant is in force"))
	applyAsTeam(ctx, "pos-scanner", privilegedPod)
	applyAsTeam(ctx, "pos-menu", onEdges+user.Setting("pos-menu", "first"))
}

func applyAsTeam(ctx context.Context, name, spec string) {
	GinkgoHelper()
	const app = "apiVersion: fleet.pennant.dev/v1alpha1\nkind: App\nmetadata: {name: %s, namespace: %s}\nspec:%s"
	applyYAML(ctx, fmt.Sprintf(app, name, team, spec), "--wait")
}

func applyYAML(ctx context.Context, text string, flags ...string) {
	GinkgoHelper()
	file := filepath.Join(GinkgoT().TempDir(), "objects.yaml")
	Expect(os.WriteFile(file, []byte(text), 0o600)).To(Succeed())
	u.Run(ctx, append([]string{"apply", "-f", file}, flags...)...)
}

func podSecurityOf(ctx context.Context, cluster, name string) (string, error) {
	var namespace corev1.Namespace
	err := u.Cluster(cluster).Get(ctx, client.ObjectKey{Name: name}, &namespace)
	return namespace.Labels["pod-security.kubernetes.io/enforce"], err
}
