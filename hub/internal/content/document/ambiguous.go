package document

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Ambiguity is an unquoted scalar that YAML does not keep as it was typed, such as 0100, 1.10 or NO.
type Ambiguity struct {
	// Path is the path of its field, such as spec.values.near[1].
	Path  string
	Line  int
	IsKey bool
	// IsBool is true if it is read as a boolean, and false if as a number.
	IsBool bool
}

// Ambiguities lists the ambiguous scalars within a field, such as spec.values. JSON has none, since it quotes all text.
func (d Document) Ambiguities(field string) []Ambiguity {
	if root := d.root; root.Style == yaml.FlowStyle && len(root.Content) > 0 && root.Content[0].Style == yaml.DoubleQuotedStyle {
		return nil
	}
	var found []Ambiguity
	var visit func(node *yaml.Node, path string, isKey bool)
	visit = func(node *yaml.Node, path string, isKey bool) {
		switch node.Kind {
		case yaml.AliasNode:
			visit(node.Alias, path, isKey) // Parse has refused aliases that loop or multiply
		case yaml.SequenceNode:
			for i, item := range node.Content {
				visit(item, fmt.Sprintf("%s[%d]", path, i), false)
			}
		case yaml.MappingNode:
			for i, item := range node.Content {
				visit(item, strings.TrimPrefix(path+"."+node.Content[i-i%2].Value, "."), i%2 == 0)
			}
		default:
			if strings.HasPrefix(path, field+".") && ambiguous(node) {
				_, isBool := oldBooleans[node.Value]
				found = append(found, Ambiguity{Path: path, Line: node.Line, IsKey: isKey, IsBool: isBool})
			}
		}
	}
	visit(d.root, "", false)
	return found
}

func ambiguous(node *yaml.Node) bool {
	if node.Style != 0 {
		return false
	}
	value, _ := scalar(node) // Parse has already refused any scalar that gives an error
	number, isNumber := value.(json.Number)
	if !isNumber {
		_, isOldBoolean := oldBooleans[node.Value]
		return isOldBoolean
	}
	if decimal.MatchString(node.Value) {
		_, err := number.Int64()
		return err != nil // the API server would round it
	}
	// The second form is how kubectl prints very small and very large numbers.
	float, _ := number.Float64()
	return node.Value != number.String() && node.Value != strconv.FormatFloat(float, 'g', -1, 64)
}
