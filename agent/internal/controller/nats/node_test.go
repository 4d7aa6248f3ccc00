package nats

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	natsclient "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/agenttest"
)

// node plays the StatefulSet controller and the kubelet for one cluster. Its
// pods are real NATS servers on loopback, started from the generated files.
type node struct {
	bus
	dir string
	// isolated starts servers that cannot find each other, and calls them ready.
	isolated bool
	// mostLeaving is the most pods that were ever leaving or starting when one was deleted.
	mostLeaving atomic.Int32

	mu      sync.Mutex
	running map[int]*natsserver.Server
}

func isolated(n *node) { n.isolated = true }

func (b bus) run(options ...func(*node)) *node {
	n := &node{bus: b, dir: GinkgoT().TempDir(), running: map[int]*natsserver.Server{}}
	for _, option := range options {
		option(n)
	}
	agenttest.Run(func(ctx context.Context) error {
		for ctx.Err() == nil {
			n.sync()
			select {
			case <-ctx.Done():
			case <-time.After(100 * time.Millisecond):
			}
		}
		for _, s := range n.all() {
			s.Shutdown()
			s.WaitForShutdown()
		}
		return nil
	})
	return n
}

func (n *node) all() []*natsserver.Server {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.running))
}

func (n *node) sync() {
	set := n.statefulSet()
	var pods corev1.PodList
	Expect(cluster.List(n.ctx, &pods, client.InNamespace(n.target))).To(Succeed())
	revision, replicas := "", 0
	if set.UID != "" {
		revision, replicas = set.Spec.Template.Annotations[checksumAnnotation][:8], int(*set.Spec.Replicas)
	}
	status := appsv1.StatefulSetStatus{ObservedGeneration: set.Generation, UpdateRevision: revision}
	for ordinal := range 5 {
		at := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Name == n.podName(int32(ordinal)) })
		switch {
		case at < 0 && ordinal < replicas:
			n.startPod(ordinal, set, revision)
		case at < 0:
		case ordinal >= replicas || pods.Items[at].DeletionTimestamp != nil:
			n.stopPod(ordinal, &pods.Items[at], pods.Items)
		default:
			status.Replicas++
			if pods.Items[at].Labels[appsv1.StatefulSetRevisionLabel] == revision {
				status.UpdatedReplicas++
			}
			if n.probe(ordinal, &pods.Items[at]) {
				status.ReadyReplicas++
			}
		}
	}
	if before := set.DeepCopy(); set.UID != "" {
		set.Status = status
		Expect(client.IgnoreNotFound(cluster.Status().Patch(n.ctx, set, client.MergeFrom(before)))).To(Succeed())
	}
}

func (n *node) probe(ordinal int, pod *corev1.Pod) bool {
	if len(pod.Status.Conditions) == 0 && (n.isolated || n.running[ordinal].Healthz(nil).Error == "") {
		before := pod.DeepCopy()
		pod.Status.Conditions = running.Conditions
		Expect(cluster.Status().Patch(n.ctx, pod, client.MergeFrom(before))).To(Succeed())
	}
	return len(pod.Status.Conditions) > 0
}

func (n *node) startPod(ordinal int, set *appsv1.StatefulSet, revision string) {
	dir, name := filepath.Join(n.dir, fmt.Sprint(ordinal)), n.podName(int32(ordinal))
	claim := &corev1.PersistentVolumeClaim{}
	if claim.Namespace, claim.Name = n.target, "data-"+name; !n.exists(claim) {
		Expect(os.RemoveAll(dir)).To(Succeed())
		Expect(os.Mkdir(dir, 0o700)).To(Succeed())
		n.addClaim(ordinal)
	}
	files := read[corev1.Secret](n.ctx, n.private).Data
	files[configFile] = []byte(read[corev1.ConfigMap](n.ctx, n.config).Data[configFile])
	for file, content := range files {
		Expect(os.WriteFile(filepath.Join(dir, file), bytes.ReplaceAll(content, []byte(configDir), []byte(dir)), 0o600)).To(Succeed())
	}
	options, err := natsserver.ProcessConfigFile(filepath.Join(dir, configFile))
	Expect(err).NotTo(HaveOccurred())
	options.ServerName = strings.ReplaceAll(set.Spec.Template.Spec.Containers[0].Args[3], "$(POD_NAME)", name)
	options.StoreDir, options.NoSigs, options.NoLog = dir, true, true
	n.moveToLoopback(options)
	started, err := natsserver.NewServer(options)
	Expect(err).NotTo(HaveOccurred())
	started.Start()
	Expect(started.ReadyForConnections(time.Minute)).To(BeTrue())
	n.mu.Lock()
	n.running[ordinal] = started
	n.mu.Unlock()

	n.addPod(ordinal, corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "127.0.0.1"}, func(pod *corev1.Pod) {
		pod.Labels[appsv1.StatefulSetRevisionLabel], pod.Spec.NodeName = revision, "node"
		ports := pod.Spec.Containers[0].Ports
		ports[0].ContainerPort, ports[2].ContainerPort = int32(started.Addr().(*net.TCPAddr).Port), int32(started.MonitorAddr().Port)
	})
}

// moveToLoopback stands in for pod addresses and DNS. A route with no server behind it leads to a closed port.
func (n *node) moveToLoopback(options *natsserver.Options) {
	const loopback, anyPort = "127.0.0.1", -1
	options.Host, options.Port, options.HTTPHost, options.HTTPPort = loopback, anyPort, loopback, anyPort
	if options.LeafNode.Port != 0 {
		options.LeafNode.Host, options.LeafNode.Port = loopback, anyPort
	}
	if options.Cluster.Port != 0 {
		options.Cluster.Host, options.Cluster.Port = loopback, anyPort
	}
	for ordinal, route := range options.Routes {
		if options.Cluster.TLSConfig != nil {
			options.Cluster.TLSConfig.ServerName = route.Hostname()
		}
		route.Host = fmt.Sprint(loopback, ":", ordinal+1)
		if peer := n.running[ordinal]; peer != nil && peer.ClusterAddr() != nil && !n.isolated {
			route.Host = peer.ClusterAddr().String()
		}
	}
}

func (n *node) stopPod(ordinal int, pod *corev1.Pod, all []corev1.Pod) {
	if pod.DeletionTimestamp != nil {
		away := slices.DeleteFunc(slices.Clone(all), func(p corev1.Pod) bool {
			return p.DeletionTimestamp == nil && len(p.Status.Conditions) > 0
		})
		n.mostLeaving.Store(max(n.mostLeaving.Load(), int32(len(away))))
	}
	n.mu.Lock()
	stopping := n.running[ordinal]
	delete(n.running, ordinal)
	n.mu.Unlock()
	stopping.LameDuckShutdown()
	stopping.WaitForShutdown()
	Expect(cluster.Delete(n.ctx, pod, client.GracePeriodSeconds(0))).To(Succeed())
}

// Dial is the client Service.
func (n *node) Dial(network, _ string) (net.Conn, error) {
	for _, s := range n.all() {
		if address := s.Addr(); address != nil {
			return net.Dial(network, address.String())
		}
	}
	return nil, errors.New("no server is running")
}

func (n *node) dial(options ...natsclient.Option) (*natsclient.Conn, error) {
	return natsclient.Connect("nats://127.0.0.1", append(options,
		natsclient.SetCustomDialer(n), natsclient.Timeout(time.Minute),
		natsclient.MaxReconnects(-1), natsclient.ReconnectWait(50*time.Millisecond))...)
}

func (n *node) connect(options ...natsclient.Option) jetstream.JetStream {
	GinkgoHelper()
	conn, err := n.dial(options...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(2*time.Second))
	Expect(err).NotTo(HaveOccurred())
	return js
}
