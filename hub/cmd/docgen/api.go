package main

import (
	"cmp"
	"go/ast"
	"go/types"
	"reflect"
	"slices"
	"strings"
)

// apiWriter describes each kind, and then every type that it is the first to use.
type apiWriter struct {
	*page
	*source
	// met holds the types in the order in which they were first used.
	met []string
}

func apiPage(s *source) *page {
	w := &apiWriter{source: s, page: newPage("API reference", "api/",
		"The hub's kinds are in `fleet.pennant.dev/v1alpha1`. Those whose names begin with `agent.` here are in\n"+
			"`agent.pennant.dev/v1alpha1`, and each agent keeps them in its own cluster. `kubectl explain` shows the same text.")}
	w.table("Kind", "")
	for _, kind := range s.kinds {
		w.row(link(kind), prose(s.types[kind].text))
	}
	for _, kind := range s.kinds {
		next := len(w.met)
		w.describe("##", kind)
		for ; next < len(w.met); next++ {
			w.describe("###", w.met[next])
		}
	}
	return w.page
}

func (w *apiWriter) describe(level, name string) {
	w.paragraph(level + " " + name)
	w.paragraph(prose(w.types[name].text))
	w.table("Field", "Type", "")
	w.fields(w.types[name])
}

func (w *apiWriter) fields(of declaration) {
	structure, ok := of.shape.(*ast.StructType)
	if !ok {
		return
	}
	for _, field := range structure.Fields.List {
		if field.Tag == nil {
			continue
		}
		switch name, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ","); name {
		case "metadata", "-":
		case "":
			w.fields(w.types[qualified(field.Type, of.prefix)])
		default:
			doc := readComment(field.Doc)
			w.row(code(name), cmp.Or(choices(doc), w.typeName(field.Type, of.prefix)), prose(doc.text)+rules(doc))
		}
	}
}

// qualified spells a named type as source.types does.
func qualified(named ast.Expr, prefix string) string {
	name := types.ExprString(named)
	if rest, ofAgent := strings.CutPrefix(name, "agentv1."); ofAgent {
		return agentPrefix + rest
	}
	return prefix + name
}

var plainNames = map[string]string{
	"int32": "integer", "int64": "integer", "bool": "boolean", "[]byte": "base64",
	"metav1.Time": "time", "intstr.IntOrString": "integer or string", "types.UID": "string",
	"apiextensionsv1.JSON": "any", "runtime.RawExtension": "object", "agentv1.Duration": "duration", "Duration": "duration",
}

func (w *apiWriter) typeName(shape ast.Expr, prefix string) string {
	written := types.ExprString(shape)
	if plain, ok := plainNames[written]; ok {
		return plain
	}
	switch shape := shape.(type) {
	case *ast.StarExpr:
		return w.typeName(shape.X, prefix)
	case *ast.ArrayType:
		return "list of " + w.typeName(shape.Elt, prefix)
	case *ast.MapType:
		return "map of " + w.typeName(shape.Value, prefix)
	}
	name := qualified(shape, prefix)
	declared, ours := w.types[name]
	if _, foreign, found := strings.Cut(written, "."); !ours && found {
		return "Kubernetes " + foreign
	} else if !ours {
		return written
	}
	if kind, overridden := declared.marker("Type"); overridden {
		return cmp.Or(strings.Trim(kind, `"`), "any")
	}
	if _, isStruct := declared.shape.(*ast.StructType); !isStruct {
		return cmp.Or(choices(declared.comment), w.typeName(declared.shape, declared.prefix))
	}
	if !slices.Contains(w.met, name) {
		w.met = append(w.met, name)
	}
	return link(name)
}

func choices(doc comment) string {
	enum, _ := doc.marker("Enum")
	return code(strings.ReplaceAll(strings.ReplaceAll(enum, `"`, ""), ";", "`, `"))
}

func rules(doc comment) (text string) {
	if _, required := doc.marker("required"); required {
		text += " Required."
	}
	for _, rule := range []struct{ marker, before, after string }{
		{"default", " Default: `", "`."}, {"Minimum", " At least ", "."}, {"Maximum", " At most ", "."},
		{"MaxItems", " Up to ", " items."}, {"MaxProperties", " Up to ", " keys."},
	} {
		if value, found := doc.marker(rule.marker); found {
			text += rule.before + value + rule.after
		}
	}
	return text
}
