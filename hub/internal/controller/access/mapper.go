package access

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// mapper maps a change of one object to the objects that must be reconciled.
type mapper struct {
	cache               client.Reader
	requests, templates trigger
}

func (m *mapper) onReport(ctx context.Context, cluster string, targetsChanged bool) {
	m.requests.enqueue(0, m.keys(ctx, &fleetv1.AccessRequestList{}, client.MatchingFields{byCluster: cluster}))
	if targetsChanged {
		m.enqueueTemplates(ctx, nil)
	}
}

func (m *mapper) enqueueTemplates(ctx context.Context, _ client.Object) []reconcile.Request {
	m.templates.enqueue(statusDelay, m.keys(ctx, &fleetv1.AccessTemplateList{}))
	return nil
}

func (m *mapper) requestsOfTemplate(ctx context.Context, template client.Object) []reconcile.Request {
	return m.keys(ctx, &fleetv1.AccessRequestList{}, client.MatchingFields{byTemplate: client.ObjectKeyFromObject(template).String()})
}

func (m *mapper) requestsOfCluster(ctx context.Context, cluster client.Object) []reconcile.Request {
	return m.keys(ctx, &fleetv1.AccessRequestList{}, client.MatchingFields{byCluster: cluster.GetName()})
}

func (m *mapper) allClusters(ctx context.Context, _ client.Object) []reconcile.Request {
	return m.keys(ctx, &fleetv1.ClusterList{})
}

// clustersOfNamespace finds the clusters whose desired access may depend on a namespace's grants.
func (m *mapper) clustersOfNamespace(ctx context.Context, namespace string) []reconcile.Request {
	if len(m.keys(ctx, &fleetv1.AccessTemplateList{}, client.InNamespace(namespace))) == 0 {
		return nil
	}
	return m.allClusters(ctx, nil)
}

func clusterOf(_ context.Context, request client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: request.(*fleetv1.AccessRequest).Spec.Cluster}}}
}

func (m *mapper) keys(ctx context.Context, list client.ObjectList, options ...client.ListOption) (keys []reconcile.Request) {
	// Reading a cache fails only when the hub is stopping.
	_ = m.cache.List(ctx, list, append(options, client.UnsafeDisableDeepCopy)...)
	_ = meta.EachListItem(list, func(item runtime.Object) error {
		keys = append(keys, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
		return nil
	})
	return keys
}
