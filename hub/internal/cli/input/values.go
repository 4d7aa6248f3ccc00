package input

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/content/document"
	"pennant.dev/pennant/hub/internal/source/helm"
)

// Values are Helm values as given on a command line, with helm's flags and in helm's order.
type Values struct {
	files, sets, texts []string
}

// AddFlags adds --values, --set and --set-string.
func (v *Values) AddFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&v.files, "values", nil, "YAML `file` of chart values, or - for standard input (repeatable)")
	flags.StringArrayVar(&v.sets, "set", nil, "chart value as `key=value`, as in helm (repeatable)")
	flags.StringArrayVar(&v.texts, "set-string", nil, "chart value as `key=value`, which stays text (repeatable)")
}

// Given says whether any of the flags was used.
func (v *Values) Given() bool { return len(v.files)+len(v.sets)+len(v.texts) > 0 }

// Over lays the values over base, which it may change.
func (v *Values) Over(base document.Map, stdin io.Reader) (document.Map, error) {
	for _, path := range v.files {
		name, data, err := read(path, stdin)
		if err != nil {
			return nil, fmt.Errorf("--values: %w", err)
		}
		layer, err := parseValues(name, data)
		if err != nil {
			return nil, err
		}
		base = document.Merge(base, layer)
	}
	for i, assignments := range slices.Concat(v.sets, v.texts) {
		// Helm's error may quote part of a value, and a value may be a secret.
		if helm.ParseSet(assignments, i >= len(v.sets), base) != nil {
			key, _, _ := strings.Cut(assignments, "=")
			return nil, fmt.Errorf(`cannot set %.80q; write key=value, a.b=value or list={a,b}, and a comma in a value as \,`, key)
		}
	}
	return base, nil
}

func parseValues(name string, data []byte) (document.Map, error) {
	values, err := document.Values(data)
	if err == nil {
		err = document.RefuseEncrypted(values)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return values, nil
}

// SecretValues reads a file of values, and returns text that is the same however the file was laid out.
// It refuses an empty file, which is what a pipe gives when 'helm get values' fails.
func SecretValues(path string, stdin io.Reader) (string, error) {
	name, data, err := read(path, stdin)
	if err != nil {
		return "", err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return "", fmt.Errorf("%s is empty; check the command that wrote it, or write {} for no values", name)
	}
	values, err := parseValues(name, data)
	if err != nil {
		return "", err
	}
	return encodeValues(values)
}

// Integers returns the paths of the integers that --set has given. Helm passes those to templates as int64,
// and every number from a file as float64.
func Integers(values document.Map) (paths []string) {
	document.Scalars(values, func(path *document.Path, scalar any) {
		if _, fromSet := scalar.(int64); fromSet {
			paths = append(paths, path.String())
		}
	})
	return paths
}

// Durable returns values in a form that the API server keeps exactly. That is the
// map itself, unless it holds a null, which a later apply may drop, or an integer
// beyond 64 bits, which is rounded. Then it is the same values as a string.
func Durable(values document.Map) (any, error) {
	if !fragile(values) {
		return values, nil
	}
	return encodeValues(values)
}

func encodeValues(values document.Map) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(values)
	// The hub reads it as YAML, which refuses or folds some characters that JSON leaves bare.
	return print.Lines(text.String()), err
}

func fragile(value any) bool {
	switch value := value.(type) {
	case document.Map:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), fragile)
	case []any:
		return slices.ContainsFunc(value, fragile)
	case json.Number:
		_, err := value.Int64()
		return err != nil && !strings.Contains(value.String(), ".")
	}
	return value == nil
}

// Submap returns the map under a key, adding it if need be.
func Submap(parent document.Map, key string) document.Map {
	value, ok := parent[key].(document.Map)
	if !ok {
		value = document.Map{}
		parent[key] = value
	}
	return value
}
