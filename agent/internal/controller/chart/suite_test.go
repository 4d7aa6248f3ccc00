package chart_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	. "github.com/onsi/gomega/gstruct"
	"github.com/onsi/gomega/types"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/agenttest"
	"pennant.dev/pennant/agent/internal/agenttest/daemontest"
	"pennant.dev/pennant/agent/internal/controller/chart"
	"pennant.dev/pennant/agent/internal/daemon"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging/blob"
)

// briefly is how long a spec watches for something not to happen.
const briefly = 500 * time.Millisecond

var (
	ctx     = context.Background()
	cluster *agenttest.Cluster
	// Each spec has an agent of its own, and a namespace for its releases.
	agent  *testAgent
	target string
)

func TestChart(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Chart")
}

var _ = BeforeSuite(func() { cluster = agenttest.Start() })

// withAgent gives every spec in a container a running agent.
func withAgent() { withAgentOn(clock.RealClock{}) }

func withAgentOn(clock clock.Clock) {
	BeforeEach(func() {
		agent = &testAgent{namespace: cluster.NewNamespace(ctx), clock: clock}
		target = agent.namespace + "-apps"
		agent.start()
	})
}

// testAgent runs the controller in the agent's daemon, and sees its requests.
type testAgent struct {
	namespace string
	clock     clock.Clock
	stop      func()
	// configure may change the daemon's options, from the next start on.
	configure func(*daemon.Options)

	mu     sync.Mutex
	writes []string
	// answer may stand in for the API server, by returning a response.
	answer func(*http.Request) *http.Response
}

func (a *testAgent) start() {
	config := agenttest.Intercept(cluster.Config, func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if response := a.see(request); response != nil {
			return response, nil
		}
		return next.RoundTrip(request)
	})
	options := daemontest.Options(a.namespace, a.clock, chart.Setup)
	if a.configure != nil {
		a.configure(&options)
	}
	a.stop = daemontest.Run(&agenttest.Cluster{Client: cluster.Client, Config: config}, options)
}

func (a *testAgent) see(request *http.Request) *http.Response {
	a.mu.Lock()
	defer a.mu.Unlock()
	if agenttest.IsWrite(request) && !strings.Contains(request.URL.Path, "/events") {
		a.writes = append(a.writes, request.Method+" "+request.URL.Path)
	}
	if a.answer == nil {
		return nil
	}
	return a.answer(request)
}

func (a *testAgent) intercept(answer func(*http.Request) *http.Response) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.answer = answer
}

// takeWrites returns the writes since it was last called.
func (a *testAgent) takeWrites() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	writes := a.writes
	a.writes = nil
	return writes
}

func store(content []byte) string {
	GinkgoHelper()
	digest, err := cluster.Blobs(agent.namespace).Put(ctx, content)
	Expect(err).NotTo(HaveOccurred())
	return digest
}

// files are those of a chart, by path.
type files map[string]string

func (f files) archive() []byte {
	GinkgoHelper()
	all := files{"Chart.yaml": "{apiVersion: v2, name: demo, version: 1.0.0, appVersion: '7.1'}"}
	maps.Copy(all, f)
	return agenttest.PackChart(all)
}

// option changes a Chart's spec.
type option func(*agentv1.ChartSpec)

func chartOf(f files) option {
	return func(spec *agentv1.ChartSpec) { spec.Archive = store(f.archive()) }
}

func values(encoded string) option {
	return func(spec *agentv1.ChartSpec) { spec.Values = store([]byte(encoded)) }
}

func manifests(documents ...string) option {
	return func(spec *agentv1.ChartSpec) { spec.Manifests = store([]byte(strings.Join(documents, "\n---\n"))) }
}

func releaseName(name string) option {
	return func(spec *agentv1.ChartSpec) { spec.ReleaseName = name }
}

func adopt(policy agentv1.AdoptPolicy) option {
	return func(spec *agentv1.ChartSpec) { spec.Adopt = policy }
}

func removal(deleteData bool) option {
	return func(spec *agentv1.ChartSpec) { spec.Remove = &agentv1.Removal{DeleteData: deleteData} }
}

// app is a Chart, handled as the uplink would.
type app struct {
	key     client.ObjectKey
	changes int
}

func create(name string, options ...option) *app {
	GinkgoHelper()
	reference := agentv1.AppReference{Namespace: "default", Name: name}
	a := &app{key: client.ObjectKey{Namespace: agent.namespace, Name: reference.ObjectName()}}
	object := &agentv1.Chart{ObjectMeta: metav1.ObjectMeta{Namespace: a.key.Namespace, Name: a.key.Name}}
	object.Spec.App, object.Spec.TargetNamespace, object.Spec.ReleaseName = reference, target, agentv1.Label(name, 53)
	a.edit(&object.Spec, options)
	Expect(cluster.Create(ctx, object)).To(Succeed())
	return a
}

func (a *app) edit(spec *agentv1.ChartSpec, options []option) {
	a.changes++
	spec.Digest = blob.Digest(fmt.Append(nil, a.changes))
	for _, option := range options {
		option(spec)
	}
}

func (a *app) change(options ...option) *app {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object := a.get()
		a.edit(&object.Spec, options)
		return cluster.Update(ctx, object)
	})).To(Succeed())
	return a
}

func (a *app) get() *agentv1.Chart {
	GinkgoHelper()
	object := &agentv1.Chart{}
	Expect(cluster.Get(ctx, a.key, object)).To(Succeed())
	return object
}

// condition returns a condition, if it describes the Chart as it is now.
func (a *app) condition(name string) metav1.Condition {
	object := a.get()
	found := meta.FindStatusCondition(object.Status.Conditions, name)
	if found == nil || object.Status.Digest != object.Spec.Digest || object.Status.ObservedGeneration != object.Generation {
		return metav1.Condition{}
	}
	return *found
}

func (a *app) installed() metav1.Condition { return a.condition(agentv1.ConditionInstalled) }

func (a *app) expect(status metav1.ConditionStatus, reason string, words ...string) *app {
	GinkgoHelper()
	Eventually(a.installed).Should(say(status, reason, words...))
	return a
}

func (a *app) expectInstalled() *app {
	GinkgoHelper()
	return a.expect(metav1.ConditionTrue, agentv1.ReasonInstalled)
}

func (a *app) expectFailure(reason string, words ...string) *app {
	GinkgoHelper()
	return a.expect(metav1.ConditionFalse, reason, words...)
}

func (a *app) expectGone() {
	GinkgoHelper()
	Eventually(func() error { return cluster.Get(ctx, a.key, &agentv1.Chart{}) }).Should(Satisfy(apierrors.IsNotFound))
}

func say(status metav1.ConditionStatus, reason string, words ...string) types.GomegaMatcher {
	message := []types.GomegaMatcher{Not(BeEmpty())}
	for _, word := range words {
		message = append(message, ContainSubstring(word))
	}
	return MatchFields(IgnoreExtras, Fields{"Status": Equal(status), "Reason": Equal(reason), "Message": And(message...)})
}
