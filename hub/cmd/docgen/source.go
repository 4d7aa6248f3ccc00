package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"
)

// agentPrefix tells the types of the agent's group from the hub's of the same name.
const agentPrefix = "agent."

// source is what api/ declares, in order.
type source struct {
	kinds   []string
	types   map[string]declaration
	reasons []reasonGroup
}

type declaration struct {
	comment
	// prefix qualifies the names that the declaration uses.
	prefix string
	shape  ast.Expr
}

type reasonGroup struct {
	title   string
	reasons []reason
}

type reason struct{ name, meaning string }

// comment is a doc comment, apart from its markers.
type comment struct {
	text    string
	markers []string
}

func readComment(group *ast.CommentGroup) (c comment) {
	var lines []string
	for line := range strings.Lines(group.Text()) {
		if marker, ok := strings.CutPrefix(strings.TrimSpace(line), "+"); ok {
			c.markers = append(c.markers, strings.TrimPrefix(strings.TrimPrefix(marker, "kubebuilder:"), "validation:"))
		} else {
			lines = append(lines, line)
		}
	}
	c.text = strings.Join(strings.Fields(strings.Join(lines, " ")), " ")
	return c
}

func (c comment) marker(name string) (value string, found bool) {
	for _, marker := range c.markers {
		if key, value, _ := strings.Cut(marker, "="); key == name {
			return value, true
		}
	}
	return "", false
}

func readAPI() (*source, error) {
	s := &source{types: map[string]declaration{}}
	for _, group := range []struct{ folder, prefix string }{{"fleet", ""}, {"agent", agentPrefix}} {
		paths, err := filepath.Glob(filepath.Join("api", group.folder, "v1alpha1", "*.go"))
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			if err != nil {
				return nil, err
			}
			for _, each := range file.Decls {
				if general, ok := each.(*ast.GenDecl); ok {
					s.addTypes(general, group.prefix)
					s.addReasons(general)
				}
			}
		}
	}
	return s, nil
}

func (s *source) addTypes(general *ast.GenDecl, prefix string) {
	for _, spec := range general.Specs {
		if spec, ok := spec.(*ast.TypeSpec); ok {
			name, doc := prefix+spec.Name.Name, readComment(general.Doc)
			s.types[name] = declaration{doc, prefix, spec.Type}
			if _, root := doc.marker("object:root"); root && !strings.HasSuffix(name, "List") {
				s.kinds = append(s.kinds, name)
			}
		}
	}
}

func (s *source) addReasons(general *ast.GenDecl) {
	group := reasonGroup{title: readComment(general.Doc).text}
	for _, spec := range general.Specs {
		spec, ok := spec.(*ast.ValueSpec)
		if !ok || !strings.HasPrefix(spec.Names[0].Name, "Reason") {
			continue
		}
		literal, ok := spec.Values[0].(*ast.BasicLit)
		if !ok {
			continue
		}
		name, _ := strconv.Unquote(literal.Value) // the parser has read it
		meaning := strings.TrimPrefix(readComment(spec.Doc).text, spec.Names[0].Name+" ")
		if status, rest, found := strings.Cut(meaning, "means that "); found {
			meaning = status + capitalized(rest)
		}
		group.reasons = append(group.reasons, reason{name, meaning})
	}
	if len(group.reasons) > 0 {
		s.reasons = append(s.reasons, group)
	}
}
