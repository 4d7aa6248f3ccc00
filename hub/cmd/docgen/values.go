package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pennant.dev/pennant/charts"
)

func valuesPage() (*page, error) {
	p := newPage("Chart values", "the charts' values.yaml",
		"Pass these to `pennant install` and `pennant join`, or to Helm, with `--set` or `--values`. A value that the chart does\n"+
			"not have is refused.")
	for _, chart := range []string{charts.Hub, charts.Agent} {
		text, err := charts.FS.ReadFile(chart + "/values.yaml")
		if err != nil {
			return nil, err
		}
		var document yaml.Node
		if err := yaml.Unmarshal(text, &document); err != nil {
			return nil, err
		}
		p.paragraph("## " + chart)
		p.table("Value", "Default", "")
		if err := valueRows(p, "", document.Content[0]); err != nil {
			return nil, fmt.Errorf("charts/%s/values.yaml:\n%w", chart, err)
		}
	}
	return p, nil
}

// valueRows gives a row to each value. A map counts as one value if nothing in it has a comment.
func valueRows(p *page, prefix string, values *yaml.Node) (err error) {
	for pair := range slices.Chunk(values.Content, 2) {
		key, value := pair[0], pair[1]
		path, about := prefix+key.Value, prose(strings.ReplaceAll("\n"+key.HeadComment, "\n#", " "))
		switch nested := value.Kind == yaml.MappingNode && commented(value); {
		case nested && key.HeadComment != "":
			p.row(code(path), "", about)
			fallthrough
		case nested:
			err = errors.Join(err, valueRows(p, path+".", value))
		case key.HeadComment == "":
			err = errors.Join(err, fmt.Errorf("line %d: add a comment above %s that says what it does", key.Line, path))
		default:
			standard, unreadable := oneLine(value)
			err = errors.Join(err, unreadable)
			p.row(code(path), code(standard), about)
		}
	}
	return err
}

func commented(node *yaml.Node) bool {
	return node.HeadComment != "" || slices.ContainsFunc(node.Content, commented)
}

func oneLine(node *yaml.Node) (string, error) {
	var value any
	if err := node.Decode(&value); err != nil {
		return "", err
	}
	text, err := json.Marshal(value)
	return string(text), err
}
