package manifests

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	strictjson "sigs.k8s.io/json"

	"pennant.dev/pennant/hub/internal/content/document"
	"pennant.dev/pennant/hub/internal/content/expression"
)

var builtInKinds = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme)))
	return scheme
})

// unknownFieldError means that an object of a built-in kind has a field that the kind lacks.
type unknownFieldError struct{ kind, name, field string }

func (e *unknownFieldError) Error() string {
	return fmt.Sprintf("unknown field %.200q in %s %.253s; check its spelling and indentation, or remove it", e.field, e.kind, e.name)
}

// CheckObject refuses an object that a cluster would take, but not as it was meant: one that is encrypted with SOPS,
// or one of a built-in kind that has an unknown field. With an error, it returns the path of the field.
func CheckObject(value any) (field string, err error) {
	object, _ := value.(document.Map)
	if items, isList := listItems(object); isList {
		for i, item := range items {
			if field, err := CheckObject(item); err != nil {
				return fmt.Sprintf("items[%d].%s", i, field), err
			}
		}
		return "", nil
	}
	if encrypted, ok := errors.AsType[*document.EncryptedError](document.RefuseEncryptedObject(object)); ok {
		return encrypted.Field, encrypted
	}
	if field := unknownField(object); field != "" {
		metadata, _ := object["metadata"].(document.Map)
		return field, &unknownFieldError{kind: text(object, "kind"), name: text(metadata, "name"), field: field}
	}
	return "", nil
}

func listItems(object document.Map) (items []any, isList bool) {
	items, isList = object["items"].([]any)
	return items, isList && strings.HasSuffix(text(object, "kind"), "List")
}

// unknownField leaves custom resources, and the types of values, for each cluster's API server to judge.
func unknownField(object document.Map) string {
	typed, err := builtInKinds().New(schema.FromAPIVersionAndKind(text(object, "apiVersion"), text(object, "kind")))
	if err != nil {
		return ""
	}
	// Every field takes null, so an expression that stands for a number does not end the decoding.
	keys, err := json.Marshal(document.MapScalars(object, func(*document.Path, any) any { return nil }))
	if err != nil {
		return ""
	}
	problems, _ := strictjson.UnmarshalStrict(keys, typed, strictjson.DisallowUnknownFields)
	for _, problem := range problems {
		if unknown, ok := errors.AsType[strictjson.FieldError](problem); ok && !expression.HasExpressions(unknown.FieldPath()) {
			return unknown.FieldPath()
		}
	}
	return ""
}
