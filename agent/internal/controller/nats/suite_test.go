package nats

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	testingclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"pennant.dev/pennant/agent/internal/agenttest"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

func TestNATS(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "NATS")
}

var cluster *agenttest.Cluster

var _ = BeforeSuite(func() { cluster = agenttest.Start() })

// site is an agent with a target namespace of its own. The specs play the parts
// of Kubernetes' controllers.
type site struct {
	ctx          context.Context
	home, target string
	clock        *testingclock.FakeClock
	stop         func()
	// writes counts the agent's requests to change something in the target namespace.
	writes atomic.Int64
}

func newSite() *site {
	s := &site{ctx: context.Background(), clock: testingclock.NewFakeClock(time.Now())}
	s.home, s.target = cluster.NewNamespace(s.ctx), cluster.NewNamespace(s.ctx)
	s.start()
	return s
}

func (s *site) start() {
	counted := &agenttest.Cluster{Config: rest.CopyConfig(cluster.Config)}
	counted.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return writeCounter{next, s} })
	s.stop = counted.RunManager(s.home, s.clock, Setup)
}

type writeCounter struct {
	next http.RoundTripper
	site *site
}

func (c writeCounter) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") && strings.Contains(request.URL.Path, c.site.target) {
		c.site.writes.Add(1)
	}
	return c.next.RoundTrip(request)
}

// bus is one NATS object at a site.
type bus struct {
	*site
	instance
}

func (s *site) create(app, name string, config agentv1.NATSConfig) bus {
	GinkgoHelper()
	nats := &agentv1.NATS{ObjectMeta: metav1.ObjectMeta{Namespace: s.home, Name: "default." + app}, Spec: agentv1.NATSSpec{
		Assignment: agentv1.Assignment{
			App: agentv1.AppReference{Namespace: "default", Name: app}, Stamp: agentv1.Stamp{Digest: "first"}, TargetNamespace: s.target,
		},
		NATSCluster: agentv1.NATSCluster{Name: name, NATSConfig: config},
	}}
	Expect(cluster.Create(s.ctx, nats)).To(Succeed())
	return bus{s, instanceOf(nats)}
}

func (s *site) putSecret(name string, data map[string]string) {
	GinkgoHelper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.target, Name: name}, StringData: data}
	Expect(client.IgnoreNotFound(cluster.Delete(s.ctx, secret))).To(Succeed())
	Expect(cluster.Create(s.ctx, secret)).To(Succeed())
}

func (s *site) exists(object client.Object) bool {
	return !apierrors.IsNotFound(cluster.Get(s.ctx, client.ObjectKeyFromObject(object), object))
}

// parse reads the nats part of an App.
func parse(text string) agentv1.NATSConfig {
	GinkgoHelper()
	var config agentv1.NATSConfig
	Expect(yaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "\t", " ")), &config)).To(Succeed())
	return config
}

// nudge starts a pass, in place of waiting for the timer.
func (b bus) nudge() {
	GinkgoHelper()
	update(b.ctx, b.key, func(nats *agentv1.NATS) {
		metav1.SetMetaDataAnnotation(&nats.ObjectMeta, "nudge", nats.ResourceVersion)
	})
}

func (s *site) install(name string, config agentv1.NATSConfig) bus {
	GinkgoHelper()
	b := s.create(name, name, config)
	Eventually(b.status).Should(haveCondition(agentv1.ConditionInstalled, agentv1.ReasonInstalled))
	return b
}

// status is an error until it describes the current spec.
func (b bus) status() (agentv1.NATSStatus, error) {
	var nats agentv1.NATS
	err := cluster.Get(b.ctx, b.key, &nats)
	if err == nil && (nats.Status.Digest != nats.Spec.Digest || nats.Status.ObservedGeneration != nats.Generation) {
		err = fmt.Errorf("the status is of generation %d", nats.Status.ObservedGeneration)
	}
	return nats.Status, err
}

func (b bus) gone() bool { return apierrors.IsNotFound(cluster.Get(b.ctx, b.key, &agentv1.NATS{})) }

func (b bus) change(edit func(*agentv1.NATSSpec)) {
	GinkgoHelper()
	update(b.ctx, b.key, func(nats *agentv1.NATS) {
		edit(&nats.Spec)
		nats.Spec.Digest = fmt.Sprint("after-", nats.Generation)
	})
}

func (b bus) statefulSet() *appsv1.StatefulSet { return read[appsv1.StatefulSet](b.ctx, b.servers) }

func (b bus) report(ready int32) {
	GinkgoHelper()
	set := b.statefulSet()
	before := set.DeepCopy()
	set.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: set.Generation, Replicas: *set.Spec.Replicas, ReadyReplicas: ready, UpdatedReplicas: *set.Spec.Replicas,
		CurrentRevision: "new", UpdateRevision: "new",
	}
	Expect(cluster.Status().Patch(b.ctx, set, client.MergeFrom(before))).To(Succeed())
}

// addPod adds a simulated pod: nothing listens on its ports.
func (b bus) addPod(ordinal int, status corev1.PodStatus, edits ...func(*corev1.Pod)) *corev1.Pod {
	GinkgoHelper()
	set := b.statefulSet()
	pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
	pod.Namespace, pod.Name, pod.Labels[appsv1.StatefulSetRevisionLabel] = b.target, fmt.Sprint(set.Name, "-", ordinal), "new"
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data-" + pod.Name},
	}})
	for n := range pod.Spec.Containers[0].Ports {
		pod.Spec.Containers[0].Ports[n].ContainerPort = int32(n + 1)
	}
	for _, edit := range edits {
		edit(pod)
	}
	Expect(cluster.Create(b.ctx, pod)).To(Succeed())
	pod.Status = status
	Expect(cluster.Status().Update(b.ctx, pod)).To(Succeed())
	return pod
}

var running = corev1.PodStatus{
	Phase: corev1.PodRunning, PodIP: "127.0.0.1",
	Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
}

func (b bus) addClaim(ordinal int) *corev1.PersistentVolumeClaim {
	GinkgoHelper()
	claim := &b.statefulSet().Spec.VolumeClaimTemplates[0]
	claim.Namespace, claim.Name = b.target, fmt.Sprintf("data-%s-%d", b.servers.Name, ordinal)
	Expect(cluster.Create(b.ctx, claim)).To(Succeed())
	// Nothing here would ever take the protecting finalizer off.
	claim.Finalizers = nil
	Expect(cluster.Update(b.ctx, claim)).To(Succeed())
	claim.Status.Phase = corev1.ClaimBound
	Expect(cluster.Status().Update(b.ctx, claim)).To(Succeed())
	return claim
}

// versions is the resourceVersion of each of the cluster's objects that exists.
func (b bus) versions() map[watch.Ref]string {
	GinkgoHelper()
	versions := map[watch.Ref]string{}
	for _, ref := range b.refs() {
		object := &metav1.PartialObjectMetadata{}
		object.SetGroupVersionKind(ref.GroupVersionKind)
		if err := cluster.Get(b.ctx, keyOf(ref), object); !apierrors.IsNotFound(err) {
			Expect(err).NotTo(HaveOccurred())
			versions[ref] = object.ResourceVersion
		}
	}
	return versions
}

type pointer[T any] interface {
	*T
	client.Object
}

// read returns an empty object if there is none.
func read[T any, P pointer[T]](ctx context.Context, ref watch.Ref) P {
	GinkgoHelper()
	object := P(new(T))
	Expect(client.IgnoreNotFound(cluster.Get(ctx, keyOf(ref), object))).To(Succeed())
	return object
}

func update[T any, P pointer[T]](ctx context.Context, key client.ObjectKey, edit func(P)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object := P(new(T))
		Expect(cluster.Get(ctx, key, object)).To(Succeed())
		edit(object)
		return cluster.Update(ctx, object)
	})).To(Succeed())
}

func haveCondition(conditionType, reason string, words ...string) types.GomegaMatcher {
	return HaveField("Conditions", ContainElement(And(
		HaveField("Type", conditionType), HaveField("Reason", reason), HaveField("Message", ContainSubstring(strings.Join(words, " "))))))
}

func beIn(state agentv1.NATSState) types.GomegaMatcher { return HaveField("State", state) }
