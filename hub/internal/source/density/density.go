// Package density bounds how many values a source's YAML holds. Parsing and
// writing cost up to a kilobyte for each, so a limit on bytes alone would let a
// file of two megabytes take a gigabyte.
package density

import (
	"bytes"

	"pennant.dev/pennant/hub/internal/content/document"
	"pennant.dev/pennant/hub/internal/source/fault"
)

// maxValues is about four times what the largest well-known set of CRDs holds.
const maxValues = 300_000

// Count adds up values. The zero value is ready to use.
type Count int

// AddText counts YAML before it is parsed, by the marks that can start a value.
func (c *Count) AddText(text []byte) error {
	for _, mark := range []string{",", ":", "-", "?", "[", "{"} {
		*c += Count(bytes.Count(text, []byte(mark)))
	}
	return c.check()
}

// AddValue counts a parsed value, in which aliases have been expanded.
func (c *Count) AddValue(value any) error {
	c.add(value)
	return c.check()
}

func (c *Count) add(value any) {
	*c++
	switch value := value.(type) {
	case document.Map:
		for _, child := range value {
			c.add(child)
		}
	case []any:
		for _, child := range value {
			c.add(child)
		}
	}
}

func (c *Count) check() error {
	if *c > maxValues {
		return fault.TooLarge("the YAML holds more than the limit of %d values; "+
			"move bulk data elsewhere, or split it among several Apps", maxValues)
	}
	return nil
}
