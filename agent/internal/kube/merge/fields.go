package merge

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
)

// Fields is what a set of field managers own at one place in an object. It holds one node from each
// manager's tree in metadata.managedFields.
type Fields []map[string]any

// FieldsOf returns the fields of an object that the matching managers own, apart from its status.
func FieldsOf(object metav1.Object, matches func(manager string) bool) Fields {
	var fields Fields
	for _, entry := range object.GetManagedFields() {
		if matches(entry.Manager) {
			fields = append(fields, FieldsIn(entry)...)
		}
	}
	return fields
}

// FieldsIn returns the fields of one entry of managedFields.
func FieldsIn(entry metav1.ManagedFieldsEntry) Fields {
	var tree map[string]any
	if entry.Subresource == "status" || entry.FieldsV1 == nil {
		return nil
	}
	if json.Unmarshal(entry.FieldsV1.GetRawBytes(), &tree) != nil || len(tree) == 0 {
		return nil
	}
	return Fields{tree}
}

// Whole says whether the place itself is owned, and not just something within it.
func (f Fields) Whole() bool {
	return slices.ContainsFunc(f, func(node map[string]any) bool { return len(node) == 0 || node["."] != nil })
}

// Field descends to a field of a map.
func (f Fields) Field(name string) Fields { return f.child("f:" + name) }

func (f Fields) child(name string) Fields {
	var children Fields
	for _, node := range f {
		if child, ok := node[name].(map[string]any); ok {
			children = append(children, child)
		}
	}
	return children
}

// Item descends to an item of a list. The tree names it by its key fields, or by its value if it is no map.
func (f Fields) Item(item any) Fields {
	object, isMap := item.(map[string]any)
	if !isMap {
		return f.child("v:" + encode(item))
	}
	var children Fields
	for _, node := range f {
		for name, child := range node {
			if child, ok := child.(map[string]any); ok && hasKey(object, keyIn(name)) {
				children = append(children, child)
			}
		}
	}
	return children
}

// listKeys says whether managers own a list's items individually, and returns the fields that identify
// an item. A list of scalars has no such fields.
func (f Fields) listKeys() (keys []string, itemized bool) {
	for _, node := range f {
		for name := range node {
			keys = slices.AppendSeq(keys, maps.Keys(keyIn(name)))
			itemized = itemized || len(keys) > 0 || strings.HasPrefix(name, "v:")
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), itemized
}

// Owns says whether the field at a path is owned. It looks no deeper than a list.
func (f Fields) Owns(path []string) bool {
	for _, name := range path {
		child := f.Field(name)
		if len(child) == 0 {
			_, err := strconv.Atoi(name)
			return err == nil && len(f) > 0 || slices.ContainsFunc(f, func(node map[string]any) bool { return len(node) == 0 })
		}
		f = child
	}
	return true
}

// keyIn decodes the name of a list item's node, such as k:{"port":53,"protocol":"UDP"}. Other names give nil.
func keyIn(name string) map[string]any {
	var key map[string]any
	if encoded, isItem := strings.CutPrefix(name, "k:"); !isItem || json.Unmarshal([]byte(encoded), &key) != nil {
		return nil
	}
	return key
}

func hasKey(item, key map[string]any) bool {
	for name, value := range key {
		if !reflect.DeepEqual(item[name], value) {
			return false
		}
	}
	return len(key) > 0
}

func encode(value any) string {
	encoded, _ := json.Marshal(value) // it was decoded from JSON
	return string(encoded)
}
