package drift

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

var (
	escape   = strings.NewReplacer("~", "~0", "/", "~1")
	unescape = strings.NewReplacer("~1", "/", "~0", "~")
)

func splitPointer(pointer string) []string {
	path := strings.Split(pointer, "/")[1:]
	for i := range path {
		path[i] = unescape.Replace(path[i])
	}
	return path
}

// differences returns sorted JSON pointers to the places where two values differ.
func differences(a, b any) []string {
	var pointers []string
	var walk func(pointer string, a, b any)
	walk = func(pointer string, a, b any) {
		objectA, isObjectA := a.(map[string]any)
		objectB, isObjectB := b.(map[string]any)
		listA, _ := a.([]any)
		listB, _ := b.([]any)
		switch {
		case isObjectA && isObjectB:
			for key := range objectA {
				walk(pointer+"/"+escape.Replace(key), objectA[key], objectB[key])
			}
			for key := range objectB {
				if _, done := objectA[key]; !done {
					walk(pointer+"/"+escape.Replace(key), nil, objectB[key])
				}
			}
		case len(listA) > 0 && len(listA) == len(listB):
			for i := range listA {
				walk(pointer+"/"+strconv.Itoa(i), listA[i], listB[i])
			}
		case !reflect.DeepEqual(a, b):
			pointers = append(pointers, pointer)
		}
	}
	walk("", a, b)
	slices.Sort(pointers)
	return pointers
}

// overlapping returns the pointers that lie at, above or below one of the others.
func overlapping(pointers, others []string) []string {
	return slices.DeleteFunc(pointers, func(pointer string) bool {
		return !slices.ContainsFunc(others, func(other string) bool {
			return strings.HasPrefix(pointer+"/", other+"/") || strings.HasPrefix(other+"/", pointer+"/")
		})
	})
}

// copyField makes the field at a path the same in one value as it is in another, absent included.
func copyField(to, from any, path []string) {
	if len(path) == 0 {
		return
	}
	last := len(path) == 1
	switch to := to.(type) {
	case map[string]any:
		source, _ := from.(map[string]any)
		value, present := source[path[0]]
		switch {
		case !last:
			copyField(to[path[0]], value, path[1:])
		case present:
			to[path[0]] = runtime.DeepCopyJSONValue(value)
		default:
			delete(to, path[0])
		}
	case []any:
		source, _ := from.([]any)
		i, err := strconv.Atoi(path[0])
		switch {
		case err != nil || i < 0 || i >= min(len(to), len(source)):
		case last:
			to[i] = runtime.DeepCopyJSONValue(source[i])
		default:
			copyField(to[i], source[i], path[1:])
		}
	}
}
