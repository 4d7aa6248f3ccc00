package operator

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/agenttest"
	"pennant.dev/pennant/agent/internal/agenttest/daemontest"
	"pennant.dev/pennant/agent/internal/controller/chart"
	"pennant.dev/pennant/agent/internal/controller/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging/blob"
)

// briefly is how long a spec watches for something not to happen.
const briefly = 700 * time.Millisecond

var (
	ctx     = context.Background()
	cluster *agenttest.Cluster
)

func TestOperator(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Operator")
}

var _ = BeforeSuite(func() {
	cluster = agenttest.Start()
	define(provider, "Bucket", "Database", "Cache")
	define(subscriptionKind.GroupVersion().String(), "Subscription", "InstallPlan", "ClusterServiceVersion")
	define(groupKind.GroupVersion().String(), "OperatorGroup")
})

// site is an agent with one Operator, which is handled as the uplink would.
type site struct {
	key          client.ObjectKey
	target, home string
	stop         func()
	writes       *agenttest.Writes
	changes      int
}

func newSite() *site {
	namespace := cluster.NewNamespace(ctx)
	s := &site{key: client.ObjectKey{Namespace: namespace, Name: "default." + namespace}, target: namespace +
		"-db", home: namespace + "-db-operator"}
	DeferCleanup(clearAway)
	s.start()
	return s
}

func (s *site) start() {
	var recorded *agenttest.Cluster
	recorded, s.writes = cluster.Recording()
	s.stop = daemontest.Run(recorded, daemontest.Options(s.key.Namespace, clock.RealClock{}, chart.Setup, Setup))
}

// whileStopped lets something happen that the agent does not see.
func (s *site) whileStopped(happen func()) {
	s.stop()
	happen()
	s.start()
}

func (s *site) store(content []byte) string {
	GinkgoHelper()
	digest, err := cluster.Blobs(s.key.Namespace).Put(ctx, content)
	Expect(err).NotTo(HaveOccurred())
	return digest
}

// option changes an Operator's spec.
type option func(*agentv1.OperatorSpec)

// fromChart has the operator be one object, named controller.
func (s *site) fromChart(template string) option {
	GinkgoHelper()
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	Expect(errors.Join(archive.AddFS(fstest.MapFS{
		"db/Chart.yaml":                {Data: []byte("{apiVersion: v2, name: db, version: 1.0.0, appVersion: '7.1'}")},
		"db/templates/controller.yaml": {Data: []byte(template)},
	}), archive.Close(), zipped.Close())).To(Succeed())
	return func(spec *agentv1.OperatorSpec) {
		spec.Release = &agentv1.Release{ReleaseName: "db", Archive: s.store(packed.Bytes())}
	}
}

func (s *site) fromSimpleChart() option {
	return s.fromChart("{apiVersion: v1, kind: ConfigMap, metadata: {name: controller}}")
}

func (s *site) controller() object { return object{"v1", "ConfigMap", s.home, "controller"} }

func (s *site) namespace() object { return object{"v1", "Namespace", "", s.home} }

// resource is an object and the terms to go with it.
type resource struct {
	object
	agentv1.ResourceTerms
	size int
	// undecided is true of a resource with no keep. Any other has keep: false, unless its terms say true.
	undecided bool
}

func (s *site) resource(kind, name string) resource {
	return resource{object: object{provider, kind, s.target, name}, ResourceTerms: agentv1.ResourceTerms{Health: &agentv1.ResourceHealth{
		Healthy: `self.status.phase == "complete"`, Failed: `self.status.phase == "failed"`,
	}}}
}

func (s *site) with(resources ...resource) option {
	return func(spec *agentv1.OperatorSpec) {
		var objects []map[string]any
		spec.Resources = nil
		if spec.Keep == nil {
			spec.Keep = map[string]bool{}
		}
		for _, r := range resources {
			spec.Resources = append(spec.Resources, agentv1.Resource{
				APIVersion: r.apiVersion, Kind: r.kind, Namespace: r.namespace, Name: r.name, ResourceTerms: r.ResourceTerms,
			})
			if r.Keep == nil && !r.undecided {
				spec.Keep[spec.Resources[len(spec.Resources)-1].Key()] = false
			}
			objects = append(objects, r.empty().Object)
			if r.size > 0 {
				objects[len(objects)-1]["spec"] = map[string]any{"size": r.size}
			}
		}
		encoded, err := json.Marshal(objects)
		Expect(err).NotTo(HaveOccurred())
		spec.Objects = s.store(encoded)
	}
}

func teardown(kinds ...string) option {
	return func(spec *agentv1.OperatorSpec) {
		for _, kind := range kinds {
			spec.Teardown = append(spec.Teardown, kind+".example.com")
		}
	}
}

func removal(deleteData bool) option {
	return func(spec *agentv1.OperatorSpec) { spec.Remove = &agentv1.Removal{DeleteData: deleteData} }
}

func (s *site) newContent(spec *agentv1.OperatorSpec) {
	s.changes++
	spec.Digest = blob.Digest(fmt.Append(nil, s.changes))
}

func (s *site) install(options ...option) {
	GinkgoHelper()
	operator := &agentv1.Operator{ObjectMeta: metav1.ObjectMeta{Namespace: s.key.Namespace, Name: s.key.Name}}
	operator.Spec.App = agentv1.AppReference{Namespace: "default", Name: s.key.Namespace}
	operator.Spec.TargetNamespace, operator.Spec.OperatorNamespace = s.target, s.home
	for _, option := range append(options, s.newContent) {
		option(&operator.Spec)
	}
	Expect(cluster.Create(ctx, operator)).To(Succeed())
}

func (s *site) edit(options ...option) {
	GinkgoHelper()
	before := s.get()
	after := before.DeepCopy()
	for _, option := range options {
		option(&after.Spec)
	}
	Expect(cluster.Patch(ctx, after, client.MergeFrom(before))).To(Succeed())
}

func (s *site) get() *agentv1.Operator {
	GinkgoHelper()
	operator := &agentv1.Operator{}
	Expect(cluster.Get(ctx, s.key, operator)).To(Succeed())
	return operator
}

// summary is "phase/reason: message" of the Operator as it is now, or "gone".
func (s *site) summary() (string, error) {
	var operator agentv1.Operator
	if err := cluster.Get(ctx, s.key, &operator); apierrors.IsNotFound(err) {
		return "gone", nil
	} else if err != nil || operator.Status.ObservedGeneration != operator.Generation {
		return "", err
	}
	headline := installation.SummaryOf(operator.Status.Conditions)
	return fmt.Sprintf("%s/%s: %s", operator.Status.Phase, headline.Reason, headline.Message), nil
}

func (s *site) expect(start string, words ...string) {
	GinkgoHelper()
	matchers := []OmegaMatcher{HavePrefix(start)}
	for _, word := range words {
		matchers = append(matchers, ContainSubstring(word))
	}
	Eventually(s.summary).Should(And(matchers...))
}

// complete provides each resource as it appears.
func (s *site) complete(resources ...resource) {
	GinkgoHelper()
	for _, r := range resources {
		r.provide()
	}
	s.expect("Completed/:")
	Expect(meta.IsStatusConditionTrue(s.get().Status.Conditions, agentv1.ConditionInstalled)).To(BeTrue())
}

// events lists the Operator's as "type reason", once for each time that one was fired.
func (s *site) events() (fired []string, err error) {
	var list eventsv1.EventList
	err = cluster.List(ctx, &list, client.InNamespace(s.key.Namespace))
	for _, event := range list.Items {
		if event.Regarding.Kind != "Operator" {
			continue
		}
		fired = append(fired, event.Type+" "+event.Reason)
		if event.Series != nil {
			fired = append(fired, event.Type+" "+event.Reason)
		}
	}
	return fired, err
}

func (s *site) expectOneEvent(event string) {
	GinkgoHelper()
	count := func(fired []string) int { return strings.Count(strings.Join(fired, "\n"), event) }
	Eventually(s.events).Should(WithTransform(count, Equal(1)))
	Consistently(s.events, briefly).Should(WithTransform(count, Equal(1)))
}
