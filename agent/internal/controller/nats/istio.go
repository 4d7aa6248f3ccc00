package nats

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/kube/impersonate"
	"pennant.dev/pennant/agent/internal/watch"
)

// These labels keep the servers out of Istio's mesh, in its sidecar mode and in its ambient mode.
const (
	noSidecarLabel     = "sidecar.istio.io/inject"
	dataplaneModeLabel = "istio.io/dataplane-mode"
)

// findIstio gives the instance a DestinationRule if the kind is served. It asks
// for the definition each time, since a mapper never forgets a kind.
func (r *reconciler) findIstio(ctx context.Context, i *instance) error {
	definition := &metav1.PartialObjectMetadata{
		TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"},
	}
	err := r.client.Get(impersonate.Agent(ctx), client.ObjectKey{Name: "destinationrules.networking.istio.io"}, definition)
	if err != nil || definition.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	mapping, err := r.client.RESTMapper().RESTMapping(schema.GroupKind{Group: "networking.istio.io", Kind: "DestinationRule"})
	if meta.IsNoMatchError(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("looking for Istio: %w", err)
	}
	i.rule = &watch.Ref{GroupVersionKind: mapping.GroupVersionKind, Namespace: i.service.Namespace, Name: i.service.Name}
	return nil
}

// destinationRule stops clients' sidecars from speaking Istio's TLS to servers that have none.
func (b *builder) destinationRule() *unstructured.Unstructured {
	rule := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
		"host":          b.service.Name,
		"trafficPolicy": map[string]any{"tls": map[string]any{"mode": "DISABLE"}},
	}}}
	metadata := b.meta(*b.rule)
	rule.SetGroupVersionKind(b.rule.GroupVersionKind)
	rule.SetNamespace(metadata.Namespace)
	rule.SetName(metadata.Name)
	rule.SetLabels(metadata.Labels)
	rule.SetAnnotations(metadata.Annotations)
	return rule
}
