package watch

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Ref names an object. The namespace of a cluster-scoped kind is ignored.
type Ref struct {
	schema.GroupVersionKind
	Namespace string
	Name      string
}

// RefTo names an object whose apiVersion and kind are set.
func RefTo(object client.Object) Ref {
	return Ref{object.GetObjectKind().GroupVersionKind(), object.GetNamespace(), object.GetName()}
}

// Object returns an object that has only a kind and a name.
func (r Ref) Object() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(r.GroupVersionKind)
	object.SetNamespace(r.Namespace)
	object.SetName(r.Name)
	return object
}

// String is how messages name the object, such as "Deployment shop/web".
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Object is what is known of an object: it exists, it is missing, or it could
// not be read.
type Object struct {
	Ref
	// Live is shared, so do not change it. It lacks managedFields, a Secret's
	// data and a CustomResourceDefinition's schemas.
	Live *unstructured.Unstructured
	// Managers lists the object's field managers.
	Managers []string
	// Fingerprint changes whenever the object does, other than in its status. It
	// covers a Secret's data, so keep it out of status and logs.
	Fingerprint string
	// Err is why the object could not be read. It is never "not found".
	Err error
}

// Missing says that the API server answered "not found".
func (o Object) Missing() bool { return o.Live == nil && o.Err == nil }

// version is the resourceVersion, or empty if there is no object.
func (o Object) version() string {
	if o.Live == nil {
		return ""
	}
	return o.Live.GetResourceVersion()
}

// strip computes an object's fingerprint, and then drops its large and secret fields.
func strip(ref Ref, live *unstructured.Unstructured) Object {
	var managers []string
	for _, entry := range live.GetManagedFields() {
		managers = append(managers, entry.Manager)
	}
	live.SetManagedFields(nil)
	sum, err := fingerprint(live)
	if err != nil {
		return Object{Ref: ref, Err: err}
	}
	unstructured.RemoveNestedField(live.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	switch ref.GroupKind() {
	case schema.GroupKind{Kind: "Secret"}:
		delete(live.Object, "data")
	case schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}:
		unstructured.RemoveNestedField(live.Object, "spec", "versions")
	}
	return Object{Ref: ref, Live: live, Managers: managers, Fingerprint: sum}
}

func fingerprint(live *unstructured.Unstructured) (string, error) {
	content := maps.Clone(live.Object)
	delete(content, "status")
	if metadata, ok := content["metadata"].(map[string]any); ok {
		metadata = maps.Clone(metadata)
		delete(metadata, "resourceVersion")
		content["metadata"] = metadata
	}
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(content); err != nil {
		return "", fmt.Errorf("encoding the object: %w", err)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
