package print

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
	kjson "sigs.k8s.io/json"
)

// Format is the value of -o. The empty one is a table.
type Format string

// The formats other than the default table.
const (
	Wide Format = "wide"
	JSON Format = "json"
	YAML Format = "yaml"
)

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (f *Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	if *f = Format(value); *f != Wide && !f.IsData() {
		return errors.New("use wide, json or yaml")
	}
	return nil
}

// IsData says whether the format is JSON or YAML.
func (f *Format) IsData() bool { return *f == JSON || *f == YAML }

// Write prints a value as JSON or YAML. again says that another was printed before it.
func (f *Format) Write(w io.Writer, value any, again bool) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if *f == JSON {
		// JSON's own escapes leave out characters that some terminals obey.
		_, err = fmt.Fprintln(w, Lines(string(data)))
		return err
	}
	if again {
		fmt.Fprintln(w, "---")
	}
	// Going by way of JSON gives both formats the same field names.
	var plain any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &plain); err != nil {
		return err
	}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	return errors.Join(encoder.Encode(plain), encoder.Close())
}
