package expression_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"pennant.dev/pennant/hub/internal/content/expression"
)

var (
	atoms = []string{
		"cluster.name", "cluster.labels", "cluster.labels.env", "cluster.labels.?tier", "cluster.values",
		"cluster.values.tills", "cluster.values.note",
		"cluster.facts.nodes", "cluster.facts.architectures", "cluster",
		"0", "-1", "9223372036854775807", "1u", "1e308", "0.0", "true", "null",
		`'}}'`, `"${{"`, `'\''`, `r'\'`, `'''a'b'''`, `b'\xff'`, `'%999999d'`, "''", "[]", "{}", "duration('1s')",
	}
	// In each form, _ is another expression.
	forms = []string{
		"_ + _", "_ / _", "_ == _", "_ in _", "_ ? _ : _", "!_", "[_, _]", "{_: _}", "{'k': _}", "_[_]", "(_)",
		"string(_)", "int(_)", "size(_)", "dyn(_)",
		"_.map(x, [x, _])", "_.orValue(_)", "_.format([_])", "_.replace(_, _)", "_.substring(_)", "_.matches(_)", "_.split(_)", "_.join(_)",
	}
	noise = []string{"${{", "$${{", "}}", "}", "{", "$", "'", `"`, `\`, "\n", "//", "\x00", "\xff", "é"}
)

func grow(random *rand.Rand, depth int) string {
	if depth == 0 || random.IntN(4) == 0 {
		return atoms[random.IntN(len(atoms))]
	}
	form := forms[random.IntN(len(forms))]
	for range strings.Count(form, "_") {
		form = strings.Replace(form, "_", grow(random, depth-1), 1)
	}
	return form
}

// FuzzExpression tries seeded expressions, a third of them damaged. With -fuzz they are only the start.
func FuzzExpression(f *testing.F) {
	random := rand.New(rand.NewPCG(7, 7))
	for i := range 1500 {
		source := grow(random, 1+i%3)
		if random.IntN(3) == 0 {
			at := random.IntN(len(source) + 1)
			source = source[:at] + noise[random.IntN(len(noise))] + source[at:]
		}
		f.Add(source)
	}

	f.Fuzz(func(t *testing.T, source string) {
		g := NewWithT(t)
		if predicate, err := expression.CompilePredicate(source); err == nil {
			for _, cluster := range []*expression.Cluster{edge, {}} {
				holds, err := predicate.Holds(cluster)
				g.Expect(holds && err != nil).To(BeFalse(), "an error selects nothing")
			}
		}

		for _, text := range []string{source, "${{ " + source + " }}", "a${{" + source + "}}${{ cluster.name }}"} {
			first, err := evaluate(text)
			if err != nil {
				g.Expect(err.Error()).To(HavePrefix("values.field[0]: "))
				continue
			}
			g.Expect(evaluate(text)).To(Equal(first), "content is rendered again on demand, and must keep its digest")
		}

		literal, err := json.Marshal(source)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(evaluate(strings.ReplaceAll(source, "${{", "$${{"))).To(Equal(string(literal)), "escaping keeps any text")
	})
}
