package helm

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v3/pkg/kube"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/drift"
)

const establishTimeout = time.Minute

// crdManager is the field manager of the CRDs that go first. They are no part
// of the manifest and get no annotation, so this alone says who created them.
func (r *Release) crdManager() string {
	return drift.FieldManager + "/" + r.namespace + "/" + r.name
}

// applyCRDs creates the CRDs that are absent, updates the others if asked, and waits until they are served.
func (s *session) applyCRDs(documents []byte, update bool) error {
	list, err := s.Build(bytes.NewReader(documents), true)
	if err != nil {
		return err
	}
	var written kube.ResourceList
	for _, info := range list {
		object := objectOf(info)
		_, err := s.metadata(info)
		switch {
		case apierrors.IsNotFound(err):
			err = client.IgnoreAlreadyExists(s.Client.Create(s.ctx, object, client.FieldOwner(s.crdManager())))
		case err == nil && update:
			unstructured.RemoveNestedField(object.Object, "metadata", "creationTimestamp")
			err = s.Client.Patch(s.ctx, object, client.Merge, client.FieldOwner(s.crdManager()))
		case err == nil:
			continue
		}
		if err != nil {
			return fmt.Errorf("applying %s: %w", describe(object), err)
		}
		if info.Mapping.GroupVersionKind == crdKind {
			written.Append(info)
		}
	}
	// Discovery lists a kind only once its CRD is Established.
	return s.await(written, establishTimeout, "become Established", func(info *resource.Info) (bool, error) {
		for _, kind := range servedKinds(objectOf(info)) {
			if _, err := s.cluster.mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
				return false, ignoreNoMatch(err)
			}
		}
		return true, nil
	})
}

func servedKinds(crd *unstructured.Unstructured) []schema.GroupVersionKind {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	field, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	versions, _ := field.([]any)
	var kinds []schema.GroupVersionKind
	for _, version := range versions {
		if version, ok := version.(map[string]any); ok && version["served"] == true {
			kinds = append(kinds, schema.GroupVersionKind{Group: group, Version: fmt.Sprint(version["name"]), Kind: kind})
		}
	}
	return kinds
}

// createdCRDs returns the CRDs that applyCRDs created, with no more than their names.
func (s *session) createdCRDs() (created kube.ResourceList, err error) {
	crds, err := s.list(crdKind)
	for _, crd := range crds {
		if s.created(&crd) {
			named := &unstructured.Unstructured{}
			named.SetGroupVersionKind(crdKind)
			named.SetName(crd.Name)
			created.Append(&resource.Info{Object: named})
		}
	}
	return created, err
}

// created looks at who set spec.group, which never changes.
func (s *session) created(crd metav1.Object) bool {
	return slices.ContainsFunc(crd.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == s.crdManager() && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:group"`))
	})
}

func (s *session) list(kind schema.GroupVersionKind, options ...client.ListOption) ([]metav1.PartialObjectMetadata, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := s.Client.List(s.ctx, list, options...); err != nil {
		return nil, fmt.Errorf("listing objects of kind %s: %w", kind.Kind, err)
	}
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(kind)
	}
	return list.Items, nil
}
