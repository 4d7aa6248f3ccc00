// Package user is what a user would do to a fleet, and look at, for Ginkgo suites.
package user

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
)

// User has the pennant and helm commands, and a fleet to point them at.
type User struct{ *fleet.Fleet }

// Apply runs `pennant apply` on an App with the given spec, which is YAML indented by two spaces.
func (u User) Apply(ctx context.Context, name, spec string, flags ...string) {
	GinkgoHelper()
	file := filepath.Join(GinkgoT().TempDir(), name+".yaml")
	app := fmt.Sprintf("apiVersion: fleet.pennant.dev/v1alpha1\nkind: App\nmetadata: {name: %s, namespace: default}\nspec:%s\n", name, spec)
	Expect(os.WriteFile(file, []byte(app), 0o600)).To(Succeed())
	u.Run(ctx, append([]string{"apply", "-f", file}, flags...)...)
}

// Upload stores a chart folder on the hub, and returns the digest by which an App can name it.
func (u User) Upload(ctx context.Context, chart string) fleetv1.Digest {
	GinkgoHelper()
	var app fleetv1.App
	u.Run(ctx, "apply", "upload", "--chart", chart, "--selector", "nowhere=true")
	Expect(u.Cluster(fleet.Hub).Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "upload"}, &app)).To(Succeed())
	u.Remove(ctx, "upload")
	return app.Spec.Chart.Digest
}

// Remove deletes an App, and waits until the clusters that can be heard have uninstalled it.
func (u User) Remove(ctx context.Context, name string) {
	GinkgoHelper()
	u.Run(ctx, "delete", name, "--yes", "--wait")
}

// Run runs the pennant command, expects it to succeed, and returns its standard output.
func (u User) Run(ctx context.Context, args ...string) string {
	GinkgoHelper()
	output, err := u.Pennant(ctx, args...)
	Expect(err).NotTo(HaveOccurred())
	return output
}

// Release is a row of `helm list`.
type Release struct {
	Name, Chart, Revision, Status string
}

// Releases runs `helm list` in one namespace of a cluster.
func (u User) Releases(ctx context.Context, cluster, namespace string) (releases []Release, err error) {
	listed, err := u.Cluster(cluster).Helm(ctx, "list", "--all", "--namespace", namespace, "--output", "json")
	if err == nil {
		err = json.Unmarshal([]byte(listed), &releases)
	}
	return releases, err
}

// ShowIfFailed adds the fleet's status, and the logs of the named programs, to the report of a failed spec.
func (u User) ShowIfFailed(ctx context.Context, programs ...string) {
	if !CurrentSpecReport().Failed() {
		return
	}
	show := func(title, text string, err error) {
		if err != nil {
			text += err.Error()
		}
		GinkgoWriter.Printf("--- %s\n%s\n", title, text)
	}
	status, err := u.Pennant(ctx, "status")
	show("pennant status", status, err)
	for _, name := range programs {
		logs, err := u.Logs(ctx, name)
		show("log of "+name, logs, err)
	}
}

// HaveCondition matches the status of an App or a Cluster.
func HaveCondition(kind string, status metav1.ConditionStatus) OmegaMatcher {
	return HaveField("Conditions", ContainElement(And(HaveField("Type", kind), HaveField("Status", status))))
}

// HaveSummary matches the status of an App.
func HaveSummary(summary fleetv1.Summary) OmegaMatcher {
	return HaveField("Summary", HaveValue(Equal(summary)))
}
