package helm

import (
	"context"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/watch"
)

// objectID identifies an object at any version of its API.
type objectID struct {
	schema.GroupKind
	Namespace, Name string
}

func idOf(object client.Object) objectID {
	return objectID{object.GetObjectKind().GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName()}
}

func describe(object client.Object) string { return watch.RefTo(object).String() }

// resolveScope checks that an object's API is served, and sets or clears its namespace to suit its kind.
func (r *Release) resolveScope(object *unstructured.Unstructured) error {
	kind := object.GroupVersionKind()
	mapping, err := r.cluster.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err == nil {
		r.setScope(object, mapping.Scope.Name() == meta.RESTScopeNameNamespace)
	}
	return err
}

func (r *Release) setScope(object *unstructured.Unstructured, namespaced bool) {
	if !namespaced {
		object.SetNamespace("")
	} else if object.GetNamespace() == "" {
		object.SetNamespace(r.namespace)
	}
}

// resolveStoredScope is resolveScope for a stored object. If its API version is no longer served, it switches to one that is.
func (r *Release) resolveStoredScope(object *unstructured.Unstructured) error {
	if err := r.resolveScope(object); !meta.IsNoMatchError(err) {
		return err
	}
	mapping, err := r.cluster.mapper.RESTMapping(object.GroupVersionKind().GroupKind())
	if err != nil {
		return err
	}
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	return r.resolveScope(object)
}

// get reads the live state of an object.
func (r *Release) get(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := emptyCopy(object)
	return live, r.Client.Get(ctx, client.ObjectKeyFromObject(object), live)
}

// metadata reads the live metadata of an object.
func (r *Release) metadata(ctx context.Context, object *unstructured.Unstructured) (*metav1.PartialObjectMetadata, error) {
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	return live, r.Client.Get(ctx, client.ObjectKeyFromObject(object), live)
}

func (r *Release) list(
	ctx context.Context, kind schema.GroupVersionKind, options ...client.ListOption,
) ([]metav1.PartialObjectMetadata, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := r.Client.List(ctx, list, options...); err != nil {
		return nil, fmt.Errorf("listing objects of kind %s: %w", kind.Kind, err)
	}
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(kind)
	}
	return list.Items, nil
}

func emptyCopy(object client.Object) *unstructured.Unstructured {
	return watch.RefTo(object).Object()
}

// shallowCopy returns a copy whose top-level fields and metadata can be set.
func shallowCopy(object *unstructured.Unstructured) *unstructured.Unstructured {
	copied := maps.Clone(object.Object)
	if metadata, ok := copied["metadata"].(map[string]any); ok {
		copied["metadata"] = maps.Clone(metadata)
	}
	return &unstructured.Unstructured{Object: copied}
}
