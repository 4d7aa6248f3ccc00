package cli_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/cli"
	"pennant.dev/pennant/hub/internal/cli/view"
)

var _ = Describe("Looking at a fleet", func() {
	const hostile = "pod bus-0: CrashLoopBackOff \x1b[2J\u009b\u202e\nedge-9 Ready"

	BeforeEach(func(ctx context.Context) {
		apply(appYAML("bus", everywhere)).succeeds()
		judgeApp(ctx, "bus", fleetv1.Summary{Selected: 3, Ready: 1, Failed: 1, Unknown: 1},
			condition(fleetv1.ConditionReady, metav1.ConditionFalse, agentv1.ReasonUnhealthy, hostile))
		judgeCluster(ctx, "edge-1", true, entry("bus", fleetv1.StateReady, "", ""))
		judgeCluster(ctx, "edge-2", true, entry("bus", fleetv1.StateFailed, agentv1.ReasonUnhealthy, hostile))
		judgeCluster(ctx, "edge-3", false, entry("bus", fleetv1.StateReady, "", ""))
	})

	It("shows a silent cluster and its Apps as Unknown, with what was last heard", func() {
		r := pennant("status")
		Expect(r.succeeds()).To(MatchRegexp(`(?s)edge-3 +Unknown .*edge-1 +Ready .*bus +edge-3 +Unknown +silent; last seen 5h ago; ` +
			`last known Ready on revision 1`))
		Expect(r.log()).To(ContainSubstring("pennant explain bus"))
	})

	It("gives status as data, for the selected clusters", func() {
		var status view.Status
		Expect(json.Unmarshal([]byte(pennant("status", "-o", "json", "-l", "site=edge-2").succeeds()), &status)).To(Succeed())
		Expect(status.Installations).To(ConsistOf(And(HaveField("Cluster", "edge-2"), HaveField("Message", hostile))))
	})

	It("shows the Apps to someone who may not see the clusters, and does not say that there are none", func(ctx context.Context) {
		named := metav1.ObjectMeta{Namespace: namespace, Name: "reader"}
		Expect(server.Client.Create(ctx, &rbacv1.Role{ObjectMeta: named, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{fleetv1.GroupVersion.Group}, Resources: []string{"apps"}, Verbs: []string{"list"}},
		}})).To(Succeed())
		Expect(server.Client.Create(ctx, &rbacv1.RoleBinding{
			ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "reader"},
			Subjects: []rbacv1.Subject{{Kind: "User", Name: "reader"}},
		})).To(Succeed())
		reader := asUser("reader")
		Eventually(func() string {
			r := pennant("status", reader)
			<-r.done
			return string(r.stdout.Contents()) + r.log()
		}).Should(MatchRegexp(`(?s)^You may not list clusters.*bus +Failed .*1/3 ready.*pennant explain bus`))
		pennant("status", reader, "-l", "site=edge-1").failsWith("pennant-cluster-viewer")
	})

	It("explains an App, an App on a cluster, and a cluster", func() {
		Expect(pennant("explain", "bus").succeeds()).To(MatchRegexp(`(?s)edge-2: Failed.*edge-3: Unknown.*edge-1: Ready`))
		Expect(pennant("explain", "bus", "--cluster", "edge-2").succeeds()).
			To(And(ContainSubstring("pod bus-0: CrashLoopBackOff"), Not(ContainSubstring("edge-3"))))
		Expect(pennant("explain", "--cluster", "edge-3").succeeds()).To(HavePrefix("Cluster edge-3 is Unknown: silent; last seen 5h ago."))
		pennant("explain", "edge-3").failsWith("pennant explain --cluster edge-3")
	})

	DescribeTable("lets no agent write to the terminal", func(args string) {
		Expect(pennant(strings.Fields(args)...).succeeds()).
			To(And(ContainSubstring("CrashLoopBackOff"), Not(MatchRegexp("\x1b|\u009b|\u202e|\nedge-9"))))
	},
		EntryDescription("through %s"),
		Entry(nil, "status"), Entry(nil, "status -o json"), Entry(nil, "explain bus"), Entry(nil, "explain --cluster edge-2"),
		Entry(nil, "get apps -o wide"), Entry(nil, "get cluster edge-2 -o json"),
	)

	It("lists objects with the API server's columns", func() {
		Expect(pennant("get", "app/bus").succeeds()).To(MatchRegexp(`^NAME +READY +REASON .* AGE\nbus +False +Unhealthy `))
		Expect(pennant("get", "apps", "-A").succeeds()).To(MatchRegexp(`(?s)^NAMESPACE +NAME .*\n` + namespace + ` +bus `))
		Expect(pennant("get", "app", "bus", "-o", "yaml").succeeds()).
			To(And(ContainSubstring("kind: App"), Not(ContainSubstring("managedFields"))))
		r := pennant("get", "tokens")
		Expect(r.succeeds()).To(BeEmpty())
		Expect(r.log()).To(Equal("No tokens found.\n"))
	})

	DescribeTable("follows changes", func(ctx context.Context, args string) {
		r := pennant(strings.Fields(args)...)
		Eventually(r.stdout).Should(gbytes.Say("edge-1 +(True|Ready)"))
		judgeCluster(ctx, "edge-1", false)
		Eventually(r.stdout).Should(gbytes.Say("edge-1 +Unknown"))
	}, EntryDescription("with %s"), Entry(nil, "get clusters -w"), Entry(nil, "get cluster edge-1 -w"), Entry(nil, "status -w"))

	It("does not print the status again for a change that it does not show", func(ctx context.Context) {
		r := pennant("status", "-w")
		Eventually(r.stdout).Should(gbytes.Say("edge-1 +Ready"))
		labelled := &fleetv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "edge-1"}}
		Expect(server.Client.Patch(ctx, labelled,
			client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"rack": "7"}}}`)))).To(Succeed())
		Consistently(r.stdout, 2*time.Second).ShouldNot(gbytes.Say("---"))
	})

	It("warns that statuses are stale once the hub has stopped renewing its Lease", func(ctx context.Context) {
		lease := &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: charts.Hub},
			Spec: coordinationv1.LeaseSpec{HolderIdentity: new("hub"),
				RenewTime: new(metav1.NewMicroTime(time.Now().Add(time.Hour)))},
		}
		Expect(server.Client.Create(ctx, lease)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return server.Client.Delete(ctx, lease) })
		warnings := func() string {
			r := pennant("status")
			r.succeeds()
			return r.log()
		}
		Expect(warnings()).NotTo(ContainSubstring("not running"))

		lease.Spec.RenewTime.Time = time.Now().Add(-time.Hour)
		Expect(server.Client.Update(ctx, lease)).To(Succeed())
		Expect(warnings()).To(ContainSubstring("the hub is not running"))
	})
})

func kubeconfigFor(url string) string {
	return filepath.Join(folder("config", `
current-context: other
contexts: [{name: other, context: {cluster: other}}]
clusters: [{name: other, cluster: {server: "`+url+`"}}]`), "config")
}

// asUser returns the flag that runs a command as someone else, who has no rights yet.
func asUser(name string) string {
	GinkgoHelper()
	user, err := server.Environment.AddUser(envtest.User{Name: name}, nil)
	Expect(err).NotTo(HaveOccurred())
	kubeconfig, err := user.KubeConfig()
	Expect(err).NotTo(HaveOccurred())
	return "--kubeconfig=" + filepath.Join(folder("config", string(kubeconfig)), "config")
}

var _ = Describe("A command that cannot get to work", func() {
	It("lists the contexts when given a wrong one", func() {
		pennant("status", "--context", "typo").failsWith(`no context "typo"; name one of: envtest`)
	})

	It("says that the kubeconfig is empty", func() {
		pennant("status", "--kubeconfig", filepath.Join(folder("config", ""), "config")).failsWith("found no kubeconfig")
	})

	DescribeTable("says what is wrong with a cluster", func(answer func(path string) int, message string) {
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(answer(r.URL.Path)) }))
		DeferCleanup(other.Close)
		pennant("status", "--kubeconfig", kubeconfigFor(other.URL)).failsWith(message)
	},
		Entry("that is down", func(string) int { return http.StatusBadGateway }, `cannot reach context "other" at http://127.0.0.1`),
		Entry("that does not know the user", func(string) int { return http.StatusUnauthorized }, "refused your credentials"),
		Entry("that takes the user for nobody", func(string) int { return http.StatusForbidden }, "does not let you in at all; log in"),
		Entry("that has no hub", func(path string) int {
			if path == "/api" {
				return http.StatusOK
			}
			return http.StatusNotFound
		}, `there is no hub on context "other"`),
	)

	It("names the right that the user lacks", func() {
		flag := asUser("visitor")
		Expect(pennant("status", flag).fails()).
			To(MatchRegexp(`"visitor" cannot list resource "apps".*\nYou lack a right.* -n.* pennant-viewer`))
		Expect(apply(appYAML("bus", everywhere), flag).fails()).
			To(MatchRegexp(`(?s)cannot patch resource "apps".*You lack a right.* pennant-deployer`))
		Expect(pennant("get", "clusters", flag).fails()).To(HaveSuffix("the role pennant-cluster-viewer, or use another --context.\n"))
	})
})

var _ = Describe("Help", func() {
	It("has examples for every command", func() {
		for pending := []*cobra.Command{cli.Command()}; len(pending) > 0; pending = append(pending[1:], pending[0].Commands()...) {
			path := pending[0].CommandPath()
			Expect(pennant(append(strings.Fields(path)[1:], "--help")...).succeeds()).To(MatchRegexp(`(?s)Examples:\n.* ` + path))
		}
	})

	It("speaks of kubectl pennant when run as a plugin", func(ctx context.Context) {
		var out strings.Builder
		Expect(cli.Run(ctx, []string{"/bin/kubectl-pennant", "status", "--help"}, nil, &out, &out)).To(BeZero())
		Expect(out.String()).To(ContainSubstring("Usage:\n  kubectl pennant status"))
	})
})
