package access_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"pennant.dev/pennant/agent/internal/agenttest"
	"pennant.dev/pennant/agent/internal/controller/access"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// The specs play the parts of the hub, of Kubernetes' controllers and of the kubelet.
func TestAccess(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Access")
}

var (
	ctx     = context.Background()
	cluster *agenttest.Cluster
	// namespace is both the agent's and the workload's.
	namespace string
	manager   *access.Manager
	stopAgent func()
)

var _ = BeforeSuite(func() { cluster = agenttest.Start() })

var _ = BeforeEach(func() { namespace = cluster.NewNamespace(ctx) })

type skewedClock struct {
	clock.RealClock
	skew time.Duration
}

func (c skewedClock) Now() time.Time                  { return time.Now().Add(c.skew) }
func (c skewedClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// startAgent starts one whose clock is ahead of the hub's by skew.
func startAgent(skew time.Duration) {
	GinkgoHelper()
	manager = access.NewManager(cluster.Config)
	stopAgent = cluster.RunManager(namespace, skewedClock{skew: skew}, manager.Setup)
	Eventually(manager.Changes()).Should(Receive())
}

func create(text string) *unstructured.Unstructured {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(text), object)).To(Succeed())
	object.SetNamespace(namespace)
	Expect(cluster.Create(ctx, object)).To(Succeed())
	return object
}

// database creates StatefulSet db, with one pod.
func database() {
	GinkgoHelper()
	set := create(`
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  template:
    metadata: {labels: {app: db, tier: back}}
    spec:
      nodeSelector: {disk: ssd}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: node, labelSelector: {matchLabels: {app: db}}}]
      containers:
        - name: main
          image: db
          args: [serve]
          env: [{name: LEVEL, value: info}, {name: PORT, value: "5432"}]
          ports: [{containerPort: 5432, hostPort: 5432}]
          livenessProbe: {tcpSocket: {port: 5432}}
          volumeMounts: [{name: data, mountPath: /data}]
        - {name: exporter, image: exporter, readinessProbe: {tcpSocket: {port: 9000}}}
      volumes:
        - {name: single, persistentVolumeClaim: {claimName: single}}
        - {name: shared, persistentVolumeClaim: {claimName: shared}}
        - {name: settings, configMap: {name: db}}`)
	Expect(cluster.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: "db-0", Labels: map[string]string{"app": "db"},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, set.GroupVersionKind())},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "db"}}},
	})).To(Succeed())
}

// desiredGrant gives alice StatefulSet db for a time.
func desiredGrant(duration time.Duration) messaging.DesiredGrant {
	return messaging.DesiredGrant{Request: uuid.NewUUID(), Pending: true, Terms: &agentv1.AccessTerms{
		Request: "default/shell", Requester: "alice", Reason: "INC-42", Mode: agentv1.AccessExec,
		Target:    agentv1.AccessTarget{Kind: "StatefulSet", Namespace: namespace, Name: "db"},
		ExpiresAt: metav1.NewTime(time.Now().Add(duration).Truncate(time.Second)),
	}}
}

// sendClone sends an order for a clone of StatefulSet db. changes is its spec.clone, as YAML.
func sendClone(changes string) messaging.DesiredGrant {
	GinkgoHelper()
	grant := desiredGrant(time.Hour)
	grant.Terms.Mode = agentv1.AccessClone
	Expect(yaml.UnmarshalStrict([]byte(changes), &grant.Terms.Clone)).To(Succeed())
	send(grant)
	return grant
}

func clones() ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := cluster.List(ctx, &pods, client.InNamespace(namespace), client.HasLabels{"agent.pennant.dev/access-grant"})
	return pods.Items, err
}

func send(grants ...messaging.DesiredGrant) {
	GinkgoHelper()
	orders := messaging.NewDesiredAccess(nil, grants)
	orders.Now = time.Now()
	Expect(manager.Accept(ctx, orders)).To(Succeed())
}

func reported() ([]messaging.GrantReport, error) {
	report, err := manager.Report(ctx)
	return report.Grants, err
}

func haveReason(reason string, more ...OmegaMatcher) OmegaMatcher {
	return ConsistOf(And(append(more, HaveField("Reason", reason))...))
}

// rights counts the namespace's Roles and RoleBindings.
func rights() int {
	GinkgoHelper()
	var roles rbacv1.RoleList
	var bindings rbacv1.RoleBindingList
	Expect(cluster.List(ctx, &roles, client.InNamespace(namespace))).To(Succeed())
	Expect(cluster.List(ctx, &bindings, client.InNamespace(namespace))).To(Succeed())
	return len(roles.Items) + len(bindings.Items)
}

func grantNamed(request types.UID) *agentv1.AccessGrant {
	return &agentv1.AccessGrant{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: string(request)}}
}
