package expression

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	opening = "${{"
	closing = "}}"
)

// Text is a string that may hold ${{ }} expressions. $${{ stands for ${{ itself.
type Text struct{ parts []part }

// part is a literal, or else a program.
type part struct {
	literal string
	program *program
}

// HasExpressions says whether source holds anything for CompileText to act on.
func HasExpressions(source string) bool { return strings.Contains(source, opening) }

// CompileText compiles the expressions in a string.
func CompileText(source string) (*Text, error) {
	text := &Text{}
	for source != "" {
		before, after, found := strings.Cut(source, opening)
		if literal, escaped := strings.CutSuffix(before, "$"); found && escaped {
			text.parts, source = append(text.parts, part{literal: literal + opening}), after
			continue
		}
		if before != "" {
			text.parts = append(text.parts, part{literal: before})
		}
		if !found {
			break
		}
		end := expressionEnd(after)
		if end < 0 {
			return nil, errors.New("a ${{ is never closed with }}; write $${{ to keep it as text")
		}
		compiled, err := compile(after[:end])
		if err != nil {
			return nil, fmt.Errorf("%w; write $${{ to keep it as text", err)
		}
		text.parts, source = append(text.parts, part{program: compiled}), after[end+len(closing):]
	}
	return text, nil
}

// expressionEnd finds the closing braces, skipping those in strings and map literals.
func expressionEnd(source string) int {
	var quote byte
	for i, depth := 0, 0; i < len(source); i++ {
		switch c := source[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case depth == 0 && strings.HasPrefix(source[i:], closing):
			return i
		case c == '{':
			depth++
		case c == '}':
			depth--
		}
	}
	return -1
}

func (t *Text) programs() (count int) {
	for _, part := range t.parts {
		if part.program != nil {
			count++
		}
	}
	return count
}

// ReadsFacts says whether the result depends on what the agent says of its cluster.
func (t *Text) ReadsFacts() bool {
	return slices.ContainsFunc(t.parts, func(p part) bool { return p.program != nil && p.program.readsFacts() })
}

// String evaluates the text.
func (t *Text) String(cluster *Cluster) (string, error) {
	var text strings.Builder
	for _, part := range t.parts {
		if part.program == nil {
			text.WriteString(part.literal)
			continue
		}
		value, err := part.program.value(cluster)
		if err != nil {
			return "", err
		}
		if !printable(value) {
			return "", part.program.errorf("only a string, number or boolean can be part of a string")
		}
		fmt.Fprint(&text, value)
	}
	return text.String(), nil
}

// printable says whether fmt writes a document's value as YAML would.
func printable(value any) bool {
	switch value.(type) {
	case nil, []any, map[string]any:
		return false
	default:
		return true
	}
}

// value is like String, except that a lone expression keeps its type.
func (t *Text) value(cluster *Cluster) (any, error) {
	if len(t.parts) == 1 && t.parts[0].program != nil {
		return t.parts[0].program.value(cluster)
	}
	return t.String(cluster)
}
