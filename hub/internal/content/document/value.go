package document

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
)

const (
	// aliasAllowance is how many bytes aliases may add to a small file. Without a
	// bound, a few lines can expand to gigabytes.
	aliasAllowance = 256 << 10
	maxDepth       = 200
)

// oldBooleans are the words that YAML 1.1, and so Helm and kubectl, read as booleans.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

var decimal = regexp.MustCompile(`^(0|-?[1-9][0-9]*)$`)

// DuplicateKeyError means that a map has a key twice. Its message quotes the key.
type DuplicateKeyError struct {
	Key             string
	Line, FirstLine int
}

func (e *DuplicateKeyError) Error() string {
	return fmt.Sprintf("line %d: duplicate key %.80q, first set on line %d; keep one", e.Line, e.Key, e.FirstLine)
}

// reader turns nodes into values, within a budget of bytes.
type reader struct{ budget int }

func (r *reader) value(node *yaml.Node, depth int) (any, error) {
	if r.budget -= 2 + len(node.Value); r.budget < 0 || depth > maxDepth {
		return nil, fmt.Errorf("line %d: the document nests too deeply, or its aliases expand too far", node.Line)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return r.value(node.Alias, depth+1)
	case yaml.MappingNode:
		return r.mapping(node, depth)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if list[i], err = r.value(item, depth+1); err != nil {
				return nil, err
			}
		}
		return list, nil
	default:
		return scalar(node)
	}
}

func (r *reader) mapping(node *yaml.Node, depth int) (Map, error) {
	mapping, lines := Map{}, map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		keyNode := node.Content[i]
		value, err := r.value(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		if keyNode.ShortTag() == "!!merge" {
			if !inherit(mapping, value) {
				return nil, fmt.Errorf("line %d: << takes a map, or a list of maps", keyNode.Line)
			}
			continue
		}
		key, err := r.key(keyNode, depth)
		if err != nil {
			return nil, err
		}
		if first, repeated := lines[key]; repeated {
			return nil, &DuplicateKeyError{Key: key, Line: keyNode.Line, FirstLine: first}
		}
		mapping[key], lines[key] = value, keyNode.Line
	}
	return mapping, nil
}

func (r *reader) key(node *yaml.Node, depth int) (string, error) {
	key, err := r.value(node, depth+1)
	switch key.(type) {
	case string, json.Number, bool:
		return fmt.Sprint(key), nil
	}
	if err == nil {
		err = fmt.Errorf("line %d: a key must be plain text; quote a value that starts with {{", node.Line)
	}
	return "", err
}

// inherit carries out a merge key: what is set already wins.
func inherit(mapping Map, from any) bool {
	sources, isList := from.([]any)
	if !isList {
		sources = []any{from}
	}
	for _, source := range sources {
		inherited, ok := source.(Map)
		if !ok {
			return false
		}
		for key, value := range inherited {
			if _, set := mapping[key]; !set {
				mapping[key] = value
			}
		}
	}
	return true
}

func scalar(node *yaml.Node) (any, error) {
	if node.Style == 0 {
		if truth, ok := oldBooleans[node.Value]; ok {
			return truth, nil
		}
		if decimal.MatchString(node.Value) {
			return json.Number(node.Value), nil // as typed, however long
		}
	}
	if tag := node.ShortTag(); tag == "!!str" || tag == "!!timestamp" {
		return node.Value, nil
	}
	var value any
	if node.Decode(&value) != nil {
		return nil, fmt.Errorf("line %d: the value does not fit its tag", node.Line)
	}
	switch number := value.(type) {
	case int, int64, uint64:
		return json.Number(fmt.Sprint(number)), nil
	case float64:
		if math.IsNaN(number) || math.IsInf(number, 0) {
			return nil, fmt.Errorf("line %d: JSON has no infinity or NaN; quote the value", node.Line)
		}
		return json.Number(strconv.FormatFloat(number, 'f', -1, 64)), nil
	}
	return value, nil
}
