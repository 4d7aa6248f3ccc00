package cli_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli"
	"pennant.dev/pennant/hub/internal/hubtest"
)

func TestCLI(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "CLI")
}

var (
	server *hubtest.APIServer
	// namespace is made afresh for each spec.
	namespace string
)

var _ = BeforeSuite(func() { server = hubtest.Start() })

var _ = BeforeEach(func(ctx context.Context) {
	created := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "spec-"}}
	Expect(server.Client.Create(ctx, created)).To(Succeed())
	namespace = created.Name
	Expect(server.Client.DeleteAllOf(ctx, &fleetv1.Cluster{})).To(Succeed())
	Expect(server.Client.DeleteAllOf(ctx, &fleetv1.JoinToken{})).To(Succeed())
})

// run is a command that may still be running.
type run struct {
	stdout, stderr *gbytes.Buffer
	done           chan struct{}
	code           int
}

// start runs a command in the spec's namespace. A later flag overrides an earlier one.
func start(stdin string, args ...string) *run {
	r := &run{stdout: gbytes.NewBuffer(), stderr: gbytes.NewBuffer(), done: make(chan struct{})}
	args = append([]string{"pennant", "--kubeconfig", server.Kubeconfig, "-n", namespace}, args...)
	ctx, cancel := context.WithCancel(context.Background())
	DeferCleanup(func() {
		cancel()
		<-r.done
	})
	go func() {
		defer close(r.done)
		r.code = cli.Run(ctx, args, strings.NewReader(stdin), r.stdout, r.stderr)
	}()
	return r
}

func pennant(args ...string) *run { return start("", args...) }

// succeeds waits for the command, and returns its standard output.
func (r *run) succeeds() string {
	GinkgoHelper()
	Eventually(r.done).Should(BeClosed(), r.log)
	Expect(r.code).To(BeZero(), r.log)
	return string(r.stdout.Contents())
}

// fails waits for the command, and returns its standard error.
func (r *run) fails() string {
	GinkgoHelper()
	Eventually(r.done).Should(BeClosed(), r.log)
	Expect(r.code).To(Equal(1), r.log)
	return r.log()
}

// failsWith waits for the command to fail with a message.
func (r *run) failsWith(message string) {
	GinkgoHelper()
	Expect(r.fails()).To(ContainSubstring(message))
}

func (r *run) log() string { return string(r.stderr.Contents()) }

// folder writes files, given as names and contents in turn.
func folder(files ...string) string {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		Expect(os.MkdirAll(filepath.Dir(path), 0o700)).To(Succeed())
		Expect(os.WriteFile(path, []byte(files[i+1]), 0o600)).To(Succeed())
	}
	return dir
}

// appYAML has its spec from line 5 on.
func appYAML(name, spec string) string {
	return "apiVersion: fleet.pennant.dev/v1alpha1\nkind: App\nmetadata: {name: " + name + "}\nspec:\n" + spec + "\n"
}

const everywhere = "  clusters: {all: true}\n  nats: {}"

func apply(documents string, flags ...string) *run {
	return start(documents, append([]string{"apply", "-f", "-"}, flags...)...)
}

func getApp(ctx context.Context, name string) *fleetv1.App {
	GinkgoHelper()
	var app fleetv1.App
	Eventually(ctx, server.Client.Get).WithArguments(client.ObjectKey{Namespace: namespace, Name: name}, &app).WithTimeout(time.Minute).
		Should(Succeed())
	return &app
}

func apps(ctx context.Context) []fleetv1.App {
	GinkgoHelper()
	var list fleetv1.AppList
	Expect(server.Client.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
	return list.Items
}

func condition(kind string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message}
}

// judgeApp writes an App's status, as the hub would for its current generation.
func judgeApp(ctx context.Context, name string, summary fleetv1.Summary, conditions ...metav1.Condition) {
	GinkgoHelper()
	app := getApp(ctx, name)
	app.Status = fleetv1.AppStatus{ObservedGeneration: app.Generation, Summary: &summary}
	for _, c := range conditions {
		meta.SetStatusCondition(&app.Status.Conditions, c)
	}
	Expect(server.Client.Status().Update(ctx, app)).To(Succeed())
}

// judgeCluster makes a Cluster if need be, and writes its status as the hub would.
func judgeCluster(ctx context.Context, name string, connected bool, entries ...fleetv1.ClusterApp) {
	GinkgoHelper()
	cluster := &fleetv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"site": name}}}
	Expect(client.IgnoreAlreadyExists(server.Client.Create(ctx, cluster))).To(Succeed())
	Expect(server.Client.Get(ctx, client.ObjectKey{Name: name}, cluster)).To(Succeed())
	cluster.Status = fleetv1.ClusterStatus{Apps: entries}
	for _, kind := range []string{fleetv1.ConditionConnected, fleetv1.ConditionAPIAvailable, fleetv1.ConditionReady} {
		if connected {
			meta.SetStatusCondition(&cluster.Status.Conditions, condition(kind, metav1.ConditionTrue, kind, ""))
		} else {
			meta.SetStatusCondition(&cluster.Status.Conditions, condition(kind, metav1.ConditionUnknown, fleetv1.ReasonSilent, ""))
			cluster.Status.LastSeen = new(metav1.NewTime(time.Now().Add(-5 * time.Hour)))
		}
	}
	Expect(server.Client.Status().Update(ctx, cluster)).To(Succeed())
}

func entry(name string, state fleetv1.AppState, reason, message string) fleetv1.ClusterApp {
	e := fleetv1.ClusterApp{State: state, Reason: reason, Message: message}
	e.Namespace, e.Name, e.Revision = namespace, name, 1
	return e
}
