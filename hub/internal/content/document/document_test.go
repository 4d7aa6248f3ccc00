package document_test

import (
	"encoding/json"
	"strings"
	"unicode/utf16"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"pennant.dev/pennant/hub/internal/content/document"
)

func asJSON(text string) string {
	GinkgoHelper()
	values, err := document.Values([]byte(text))
	Expect(err).NotTo(HaveOccurred())
	encoded, err := json.Marshal(values)
	Expect(err).NotTo(HaveOccurred())
	return string(encoded)
}

func asUTF16(text string) string {
	encoded := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = append(encoded, byte(unit), byte(unit>>8))
	}
	return string(encoded)
}

var _ = Describe("Values", func() {
	const plain = "a: {b: 1, c: 😀}\nd: |\n  one\n  two\n"

	DescribeTable("are the same however the file was saved",
		func(text string) { Expect(asJSON(text)).To(Equal(`{"a":{"b":1,"c":"😀"},"d":"one\ntwo\n"}`)) },
		Entry("plainly", plain),
		Entry("with CRLF", strings.ReplaceAll(plain, "\n", "\r\n")),
		Entry("with a byte-order mark", "\uFEFF"+plain),
		Entry("as UTF-16", asUTF16(plain)),
		Entry("with comments and empty documents", "# top\n---\n---\n"+plain+"---\n# end\n"),
		Entry("as several documents", "a: {b: 1, c: x}\n---\na: {c: 😀}\nd: \"one\\ntwo\\n\"\n"),
		Entry("with anchors and a merge key", "a: {c: 😀, <<: &base {b: 1, c: x}}\nd: \"one\\ntwo\\n\"\n"),
		Entry("as JSON with tabs and a surrogate pair", "{\n\t\"a\": {\"b\": 1, \"c\": \"\\ud83d\\ude00\"},\n\t\"d\": \"one\\ntwo\\n\"\n}"),
	)

	It("keep numbers as typed", func() {
		Expect(asJSON("id: 1234567\ntag: 20190612073634\nlong: 123456789012345678901234\nbig: 1.5e7\n")).
			To(Equal(`{"big":15000000,"id":1234567,"long":123456789012345678901234,"tag":20190612073634}`))
	})

	It("read scalars as Helm does", func() {
		Expect(asJSON("a: yes\nb: 'yes'\nc: 0755\nd: 2026-01-02\ne: ~\n")).
			To(Equal(`{"a":true,"b":"yes","c":493,"d":"2026-01-02","e":null}`))
	})

	DescribeTable("are refused, with the line and without the content",
		func(text, want string) {
			_, err := document.Values([]byte(text))
			Expect(err).To(MatchError(And(ContainSubstring(want), Not(ContainSubstring("hunter2")))))
		},
		Entry("for a duplicate key", "a: hunter2\nb: 2\na: 3\n", `line 3: duplicate key "a", first set on line 1`),
		Entry("for a tab", "a:\n\tb: hunter2\n", "line 2: found character that cannot start any token; indent with spaces"),
		Entry("for a list", "# c\n- hunter2\n", "line 2: values must be a map"),
		Entry("for a template left unquoted", "a: {{ hunter2 }}\n", "line 1: a key must be plain text"),
		Entry("for a password that looks like an alias", "a: *hunter2\n", "quote a value that starts with *"),
		Entry("for a value that breaks its tag", "a: !!int hunter2\n", "line 1: the value does not fit its tag"),
		Entry("for an alias that holds itself", "a: &a [*a]\n", "nests too deeply"),
		Entry("for aliases that multiply", "a: &a [x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x]\n"+
			"b: &b ["+strings.Repeat("*a,", 99)+"*a]\nc: &c ["+strings.Repeat("*b,", 99)+"*b]\nd: ["+strings.Repeat("*c,", 99)+"*c]\n",
			"aliases expand too far"),
	)
})

var _ = Describe("Merge", func() {
	It("merges maps, replaces the rest, keeps null and changes neither argument", func() {
		base := document.Map{"limits": document.Map{"cpu": "1", "memory": "1Gi"}, "list": []any{"a", "b"}}
		merged := document.Merge(base, document.Map{"limits": document.Map{"memory": nil}, "list": []any{"c"}})

		Expect(json.Marshal(merged)).To(MatchJSON(`{"limits": {"cpu": "1", "memory": null}, "list": ["c"]}`))
		Expect(base["limits"]).To(HaveKeyWithValue("memory", "1Gi"))
	})
})

var _ = DescribeTable("Line finds a field, or the nearest above it",
	func(path string, line int) {
		documents, err := document.Parse([]byte("---\n---\nspec:\n  items:\n    - a: 1\n    - a.b: 2\n      c: 3\n"))
		Expect(err).NotTo(HaveOccurred())
		Expect(documents[0].Line(path)).To(Equal(line))
	},
	Entry(nil, "", 3),
	Entry(nil, "spec.items[1].c", 7),
	Entry(nil, "spec.items[1].a.b", 6),
	Entry(nil, "spec.items[9]", 4),
)
