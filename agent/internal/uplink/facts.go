package uplink

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// versionEvery is how often to read the API server's version, which cannot be watched.
const versionEvery = time.Minute

// facts tracks the cluster's Kubernetes version, node count and architectures, which Apps can select on.
type facts struct {
	nodes     cache.Cache
	discovery *discovery.DiscoveryClient
	changed   func()
	version   atomic.Pointer[string]
}

func newFacts(mgr manager.Manager, changed func()) (*facts, error) {
	nodes, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultTransform: keepArchitecture,
	})
	if err != nil {
		return nil, err
	}
	server, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	return &facts{nodes: nodes, discovery: server, changed: changed}, mgr.Add(nodes)
}

// keepArchitecture shrinks a node's metadata to the one label that is reported.
func keepArchitecture(object any) (any, error) {
	if node, ok := object.(*metav1.PartialObjectMetadata); ok {
		node.ObjectMeta = metav1.ObjectMeta{
			Name: node.Name, ResourceVersion: node.ResourceVersion,
			Labels: map[string]string{corev1.LabelArchStable: node.Labels[corev1.LabelArchStable]},
		}
	}
	return object, nil
}

// start returns once the facts can be read.
func (f *facts) start(ctx context.Context) error {
	node := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}}
	if err := onChange(ctx, f.nodes, node, f.changed); err != nil {
		return fmt.Errorf("watching nodes: %w", err)
	}
	return f.refreshVersion(ctx)
}

func (f *facts) refreshVersion(ctx context.Context) error {
	info, err := f.discovery.ServerVersionWithContext(ctx)
	if err != nil {
		return fmt.Errorf("asking the API server its version: %w", err)
	}
	f.version.Store(&info.GitVersion)
	f.changed()
	return nil
}

func (f *facts) read(ctx context.Context) (fleetv1.Facts, error) {
	nodes := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}}
	if err := f.nodes.List(ctx, nodes, client.UnsafeDisableDeepCopy); err != nil {
		return fleetv1.Facts{}, err
	}
	facts := fleetv1.Facts{KubernetesVersion: *f.version.Load(), Nodes: int32(len(nodes.Items))}
	for _, node := range nodes.Items {
		if architecture := node.Labels[corev1.LabelArchStable]; architecture != "" {
			facts.Architectures = append(facts.Architectures, architecture)
		}
	}
	slices.Sort(facts.Architectures)
	facts.Architectures = slices.Compact(facts.Architectures)
	return facts, nil
}
