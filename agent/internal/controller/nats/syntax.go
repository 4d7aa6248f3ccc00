package nats

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// block is part of a server's configuration. Its values are those of JSON.
type block = map[string]any

// format writes a block in the server's syntax. That is nearly JSON, but knows
// other escapes in strings and none in keys.
func format(entries block) string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		fmt.Fprintf(&text, "\"%s\": %s\n", key, formatValue(entries[key]))
	}
	return text.String()
}

func formatValue(value any) string {
	switch value := value.(type) {
	case string:
		return quote(value)
	case block:
		return "{\n" + indent(format(value)) + "}"
	case []any:
		var items strings.Builder
		for _, item := range value {
			items.WriteString(formatValue(item) + "\n")
		}
		return "[\n" + indent(items.String()) + "]"
	default:
		return fmt.Sprint(value)
	}
}

func indent(text string) string {
	var indented strings.Builder
	for line := range strings.Lines(text) {
		indented.WriteString("  " + line)
	}
	return indented.String()
}

func quote(text string) string {
	var quoted strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			fmt.Fprintf(&quoted, `\x%02x`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	return `"` + quoted.String() + `"`
}

// merge adds the user's entries to a block, and refuses to replace any. The
// server ignores the case of keys.
func merge(into, extra block, path string) error {
	for _, key := range slices.Sorted(maps.Keys(extra)) {
		own, taken := into[strings.ToLower(key)]
		ownBlock, _ := own.(block)
		extraBlock, _ := extra[key].(block)
		switch {
		case !writable(block{key: extra[key]}):
			return fmt.Errorf("%s may hold no null, and no key with a quote or a control character", path)
		case ownBlock != nil && extraBlock != nil:
			if err := merge(ownBlock, extraBlock, path+"."+key); err != nil {
				return err
			}
		case taken:
			return fmt.Errorf("%s.%s is set by Pennant; take it out", path, key)
		default:
			into[key] = extra[key]
		}
	}
	return nil
}

// lookup returns the value of the first of these keys that a block has, in any case, or nil.
func lookup(entries block, keys ...string) any {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if slices.Contains(keys, strings.ToLower(key)) {
			return entries[key]
		}
	}
	return nil
}

func writable(value any) bool {
	switch value := value.(type) {
	case block:
		for key, entry := range value {
			if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r == '"' || !unicode.IsPrint(r) }) || !writable(entry) {
				return false
			}
		}
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !writable(item) })
	}
	return value != nil
}
