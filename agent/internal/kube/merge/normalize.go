package merge

import (
	"encoding/base64"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// blankBundle is an encoded newline, the usual placeholder for a caBundle that a controller injects.
const blankBundle = "Cg=="

// serverMetadata is what a manifest has only if it was exported from a cluster.
var serverMetadata = []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"}

// Normalize returns a manifest's object as the API server stores it: with a Secret's stringData
// in its data, and without the metadata that the server sets. The result shares maps with the object.
func Normalize(object *unstructured.Unstructured) map[string]any {
	normal := maps.Clone(object.Object)
	if metadata, ok := normal["metadata"].(map[string]any); ok {
		metadata = maps.Clone(metadata)
		for _, field := range serverMetadata {
			delete(metadata, field)
		}
		normal["metadata"] = metadata
	}

	if kind := object.GroupVersionKind(); kind.Group == "" && (kind.Kind == "Secret" || kind.Kind == "ConfigMap") {
		normalizeData(normal, kind.Kind == "Secret")
	}
	return normal
}

func normalizeData(object map[string]any, isSecret bool) {
	data := map[string]any{}
	given, _ := object["data"].(map[string]any)
	for key, value := range given {
		data[key] = value
		if value == nil {
			data[key] = ""
		}
	}
	if plain, ok := object["stringData"].(map[string]any); ok && isSecret {
		for key, value := range plain {
			text, isText := value.(string)
			if !isText && value != nil {
				return // leave the invalid value for the API server to reject
			}
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
		delete(object, "stringData")
	}
	if len(data) > 0 {
		object["data"] = data
	}
}

// Placeholder says whether a manifest's value leaves a field for a controller to fill
// in, as charts do with a caBundle, a clusterIP or the rules of an aggregated role.
func Placeholder(value any) bool {
	list, isList := value.([]any)
	return isList && len(list) == 0 || value == "" || value == blankBundle
}
