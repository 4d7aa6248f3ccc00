package deletion

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/watch"
)

const pageSize = 250

type metadata = metav1.PartialObjectMetadata

func kindOf(object client.Object) schema.GroupKind {
	return object.GetObjectKind().GroupVersionKind().GroupKind()
}

// get reads an object's metadata, at another version if its own is no longer served. It returns nil if there is no such object.
func get(ctx context.Context, c client.Client, ref watch.Ref) (*metadata, error) {
	mapping, err := c.RESTMapper().RESTMapping(ref.GroupKind(), ref.Version)
	if meta.IsNoMatchError(err) {
		mapping, err = c.RESTMapper().RESTMapping(ref.GroupKind())
	}
	if meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if ref.Namespace == "" && mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		return nil, nil // Only an invalid owner reference, of a cluster-scoped object, leads here.
	}
	live := &metadata{}
	live.SetGroupVersionKind(mapping.GroupVersionKind)
	if err := c.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}

// list reads the metadata of a kind's objects, less its bulky parts. A kind that is not served has no objects.
func list(ctx context.Context, c client.Client, kind schema.GroupKind, options ...client.ListOption) ([]*metadata, error) {
	mapping, err := c.RESTMapper().RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("finding kind %s: %w", kind, err)
	}
	var objects []*metadata
	for next := ""; ; {
		page := &metav1.PartialObjectMetadataList{}
		page.SetGroupVersionKind(mapping.GroupVersionKind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := c.List(ctx, page, append(options, client.Limit(pageSize), client.Continue(next))...); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("listing objects of kind %s: %w", kind, err)
		}
		for _, object := range page.Items {
			object.SetGroupVersionKind(mapping.GroupVersionKind)
			object.ManagedFields = nil
			delete(object.Annotations, "kubectl.kubernetes.io/last-applied-configuration")
			objects = append(objects, &object)
		}
		if next = page.Continue; next == "" {
			return objects, nil
		}
	}
}
