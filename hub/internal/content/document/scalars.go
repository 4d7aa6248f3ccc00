package document

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Path leads to a value within a document. The nil Path is the document itself.
type Path struct {
	parent *Path
	// index is the position of a list's item. For a map's entry it is -1, and key is set.
	key   string
	index int
}

// String spells the path as Helm's --set does, as in servers[0].labels.example\.com/role.
func (p *Path) String() string {
	switch {
	case p == nil:
		return ""
	case p.index >= 0:
		return p.parent.String() + "[" + strconv.Itoa(p.index) + "]"
	case p.parent == nil:
		return escapeKey.Replace(p.key)
	default:
		return p.parent.String() + "." + escapeKey.Replace(p.key)
	}
}

var escapeKey = strings.NewReplacer(`\`, `\\`, ".", `\.`, "[", `\[`)

// MapScalars returns a copy of a value in which each scalar is what replace returns for it. Keys are visited in order.
func MapScalars(value any, replace func(path *Path, scalar any) any) any {
	return mapScalars(nil, value, replace)
}

func mapScalars(path *Path, value any, replace func(*Path, any) any) any {
	switch value := value.(type) {
	case Map:
		mapped := make(Map, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			mapped[key] = mapScalars(&Path{parent: path, key: key, index: -1}, value[key], replace)
		}
		return mapped
	case []any:
		mapped := make([]any, len(value))
		for i, item := range value {
			mapped[i] = mapScalars(&Path{parent: path, index: i}, item, replace)
		}
		return mapped
	default:
		return replace(path, value)
	}
}

// Scalars visits each scalar of a value, in the order of their keys.
func Scalars(value any, visit func(path *Path, scalar any)) {
	MapScalars(value, func(path *Path, scalar any) any {
		visit(path, scalar)
		return nil
	})
}
