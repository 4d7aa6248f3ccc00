package user

import (
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/checkout"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/process"
)

// Person has a home folder, and a kubeconfig for the hub's cluster alone. In it
// an administrator impersonates them, so the API server gives them only their own rights.
type Person struct {
	cli, home string
}

// NewPerson returns someone in one group, with some ClusterRoles bound in the default namespace.
func (u User) NewPerson(ctx context.Context, name, group string, roles ...string) Person {
	GinkgoHelper()
	cli, err := checkout.Binary("pennant")
	Expect(err).NotTo(HaveOccurred())
	p, hub := Person{cli: cli, home: GinkgoT().TempDir()}, u.Cluster(fleet.Hub)

	config, err := clientcmd.LoadFromFile(hub.Kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	for _, account := range config.AuthInfos {
		account.Impersonate, account.ImpersonateGroups = name, []string{group}
	}
	Expect(clientcmd.WriteToFile(*config, filepath.Join(p.home, "kubeconfig"))).To(Succeed())

	for _, role := range roles {
		binding := &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: role + "-"},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: name}},
		}
		Expect(hub.Create(ctx, binding)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return hub.Delete(ctx, binding) })
	}
	Eventually(ctx, p.Pennant).WithArguments("access", "list", "-o", "json").ShouldNot(BeEmpty())
	return p
}

// Command prepares the pennant command to run as this person.
func (p Person) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.cli, args...)
	cmd.Env = []string{"HOME=" + p.home, "KUBECONFIG=" + filepath.Join(p.home, "kubeconfig")}
	return cmd
}

// Pennant runs the pennant command as this person, and returns its standard output.
func (p Person) Pennant(ctx context.Context, args ...string) (string, error) {
	return process.Output(p.Command(ctx, args...))
}

// Ask runs `pennant access request`, and expects it to succeed.
func (p Person) Ask(ctx context.Context, template, cluster string, flags ...string) *fleetv1.AccessRequest {
	GinkgoHelper()
	printed, err := p.Pennant(ctx,
		append([]string{"access", "request", template, "--cluster", cluster, "--reason", "INC-42", "-o", "json"}, flags...)...)
	Expect(err).NotTo(HaveOccurred())
	request := &fleetv1.AccessRequest{}
	Expect(json.Unmarshal([]byte(printed), request)).To(Succeed())
	return request
}

// AwaitAccess returns a request once it is in a phase.
func (u User) AwaitAccess(ctx context.Context, request *fleetv1.AccessRequest, phase fleetv1.AccessPhase) *fleetv1.AccessRequest {
	GinkgoHelper()
	Eventually(ctx, u.AccessStatus).WithArguments(request).Should(HaveField("Phase", phase))
	current := &fleetv1.AccessRequest{}
	Expect(u.Cluster(fleet.Hub).Get(ctx, client.ObjectKeyFromObject(request), current)).To(Succeed())
	return current
}

// AccessStatus returns what the hub now says of a request.
func (u User) AccessStatus(ctx context.Context, request *fleetv1.AccessRequest) (fleetv1.AccessRequestStatus, error) {
	var current fleetv1.AccessRequest
	err := u.Cluster(fleet.Hub).Get(ctx, client.ObjectKeyFromObject(request), &current)
	return current.Status, err
}

// Given returns which of a Role, a RoleBinding and a Pod a cluster holds for a request.
func (u User) Given(ctx context.Context, request *fleetv1.AccessRequest) (kinds []string, err error) {
	rbac, core := rbacv1.SchemeGroupVersion.String(), corev1.SchemeGroupVersion.String()
	for _, kind := range []metav1.TypeMeta{
		{APIVersion: rbac, Kind: "Role"}, {APIVersion: rbac, Kind: "RoleBinding"}, {APIVersion: core, Kind: "Pod"},
	} {
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: kind.APIVersion, Kind: kind.Kind + "List"}}
		if err := u.Cluster(request.Spec.Cluster).List(ctx, list,
			client.MatchingLabels{"agent.pennant.dev/access-grant": string(request.UID)}); err != nil {
			return nil, err
		}
		if len(list.Items) > 0 {
			kinds = append(kinds, kind.Kind)
		}
	}
	return kinds, nil
}

// RemoveAccess deletes every template and request, and waits until the clusters have let go.
func (u User) RemoveAccess(ctx context.Context) {
	GinkgoHelper()
	hub := u.Cluster(fleet.Hub)
	Expect(hub.DeleteAllOf(ctx, &fleetv1.AccessRequest{}, client.InNamespace("default"))).To(Succeed())
	Expect(hub.DeleteAllOf(ctx, &fleetv1.AccessTemplate{}, client.InNamespace("default"))).To(Succeed())
	Eventually(ctx, func(ctx context.Context) ([]fleetv1.AccessRequest, error) {
		var left fleetv1.AccessRequestList
		err := hub.List(ctx, &left, client.InNamespace("default"))
		return left.Items, err
	}).Should(BeEmpty())
}
