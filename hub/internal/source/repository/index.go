package repository

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"pennant.dev/pennant/hub/internal/source/fault"
)

const (
	maxIndexSize = 100 << 20
	maxReleases  = 200_000
	// wholeIndexSize is the most that a parser is given at once. Parsed whole,
	// YAML takes dozens of times its size in memory.
	wholeIndexSize = 1 << 20
)

var (
	errIndexTooLarge = fault.TooLarge("the repository's index.yaml is over the limit of %d MiB or %d versions; "+
		"use an OCI registry or a smaller mirror", maxIndexSize>>20, maxReleases)
	errEntryTooLarge = fault.TooLarge("one entry of the repository's index.yaml is over the limit of %d MiB; "+
		"rebuild it with 'helm repo index'", wholeIndexSize>>20)
	errNotAnIndex = fault.Invalid("what the repository serves as index.yaml is not a Helm index; check the address")
)

// index holds the version, digest and URL of each entry of an index.yaml.
type index struct {
	charts   map[string][]release
	releases int
}

type release struct{ version, digest, url string }

// entry is one version of one chart, as an index has it.
type entry struct {
	Version string   `json:"version" yaml:"version"`
	Digest  string   `json:"digest"  yaml:"digest"`
	URLs    []string `json:"urls"    yaml:"urls"`
}

func (x *index) add(chart string, e entry) error {
	if x.releases++; x.releases > maxReleases {
		return errIndexTooLarge
	}
	if e.Version != "" && len(e.URLs) > 0 {
		digest := strings.ToLower(strings.TrimPrefix(e.Digest, "sha256:"))
		x.charts[chart] = append(x.charts[chart], release{version: e.Version, digest: digest, url: e.URLs[0]})
	}
	return nil
}

// readIndex reads YAML or JSON in memory that grows with the number of versions
// and not with the size of the text.
func readIndex(body io.Reader) (*index, error) {
	reader := bufio.NewReaderSize(body, wholeIndexSize)
	head, err := reader.Peek(wholeIndexSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	whole := err != nil
	if bytes.HasPrefix(head, []byte("\uFEFF")) {
		head = head[3:]
		_, _ = reader.Discard(3) // they are in the buffer
	}

	x := &index{charts: map[string][]release{}}
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(head), []byte("{")) && (!whole || json.Valid(head)):
		err = x.readJSON(reader)
	case whole:
		err = x.readYAML(head)
	default:
		err = x.readLargeYAML(reader)
	}
	return x, err
}

func (x *index) readYAML(text []byte) error {
	var file struct {
		APIVersion string             `yaml:"apiVersion"`
		Entries    map[string][]entry `yaml:"entries"`
	}
	// Like Helm, pass over a damaged entry and keep the rest.
	err := yaml.Unmarshal(text, &file)
	if _, partial := errors.AsType[*yaml.TypeError](err); err != nil && !partial || file.Entries == nil && file.APIVersion == "" {
		return errNotAnIndex
	}
	for chart, entries := range file.Entries {
		for _, each := range entries {
			if err := x.add(chart, each); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *index) readJSON(body io.Reader) error {
	window := &window{reader: body}
	decoder := json.NewDecoder(window)
	window.consumed = decoder.InputOffset
	found := false
	err := members(decoder, '{', func(key string) error {
		if key != "entries" {
			return decoder.Decode(new(json.RawMessage))
		}
		found = true
		return members(decoder, '{', func(chart string) error {
			return members(decoder, '[', func(string) error {
				var each entry
				err := decoder.Decode(&each)
				if _, partial := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !partial {
					return err
				}
				return x.add(chart, each)
			})
		})
	})
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed || err == nil && !found {
		return errNotAnIndex
	}
	return err
}

// members calls visit at each value of an object or array, which must consume it.
func members(decoder *json.Decoder, opening json.Delim, visit func(key string) error) error {
	token, err := decoder.Token()
	if err != nil || token == nil {
		return err
	}
	if token != opening {
		return errNotAnIndex
	}
	for decoder.More() {
		if opening == '{' {
			if token, err = decoder.Token(); err != nil {
				return err
			}
		}
		key, _ := token.(string)
		if err := visit(key); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

// window stops a decoder from holding more than one entry's worth of text.
type window struct {
	reader   io.Reader
	read     int64
	consumed func() int64
}

func (w *window) Read(buffer []byte) (int, error) {
	if w.read-w.consumed() > wholeIndexSize {
		return 0, errEntryTooLarge
	}
	n, err := w.reader.Read(buffer)
	w.read += int64(n)
	return n, err
}
