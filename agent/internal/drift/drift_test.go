package drift

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"
)

func TestDrift(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Drift")
}

func withSpec(spec any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "web"}, "spec": spec}}
}

var _ = Describe("Restoring", func() {
	decode := func(text string) (spec map[string]any) {
		GinkgoHelper()
		Expect(utilyaml.Unmarshal([]byte(text), &spec)).To(Succeed())
		return spec
	}

	DescribeTable("an object",
		func(desired, live, want string, ignored ...string) {
			Expect(restore(withSpec(decode(desired)), withSpec(decode(live)), ignored, false)).To(Equal(withSpec(decode(want))))
		},
		Entry("puts back what is set, and keeps what was added", "{a: 1, b: 2}", "{a: 9, c: 3}", "{a: 1, b: 2, c: 3}"),
		Entry("leaves empty fields to others", `{ca: Cg==, key: "", rules: [], ip: null}`,
			"{ca: x, key: x, rules: [1], ip: z}", "{ca: x, key: x, rules: [1], ip: z}"),
		Entry("keeps an injected item beside the named ones",
			"{l: [{name: a, v: 1}]}", "{l: [{name: side}, {name: a, v: 2, d: 0}]}", "{l: [{name: side}, {name: a, v: 1, d: 0}]}"),
		Entry("drops an item that took the place of a named one", "{l: [{name: a}]}", "{l: [{name: b}]}", "{l: [{name: a}]}"),
		Entry("keeps the defaults of unnamed items", "{l: [{port: 80}]}",
			"{l: [{port: 81, protocol: TCP}]}", "{l: [{port: 80, protocol: TCP}]}"),
		Entry("restores a list of words whole", "{args: [a, b]}", "{args: [a, b, c]}", "{args: [a, b]}"),
		Entry("keeps ignored fields as they are, absent too",
			"{a/b: 1, gone: 1, l: [{v: 1}]}", "{a/b: 2, l: [{v: 2}]}", "{a/b: 2, l: [{v: 2}]}",
			"/spec/a~1b", "/spec/gone", "/spec/l/0/v", "/spec/l/7/v"),
	)

	It("finds nothing in an untouched object, and nothing more after one repair", func() {
		var value func(depth int) *rapid.Generator[any]
		value = func(depth int) *rapid.Generator[any] {
			leaf := rapid.SampledFrom([]any{"", "a", "b", int64(0), int64(1), true})
			if depth == 0 {
				return leaf
			}
			inner := value(depth - 1)
			object := rapid.MapOf(rapid.SampledFrom([]string{"name", "x", "y"}), inner).AsAny()
			return rapid.OneOf(leaf, object, rapid.SliceOfN(object, 0, 3).AsAny(), rapid.SliceOfN(inner, 0, 3).AsAny())
		}
		values := value(3)
		for seed := range 1000 {
			desired, live := withSpec(values.Example(seed)), withSpec(values.Example(-seed-1))

			Expect(differences(restore(desired, desired, nil, false).Object, desired.Object)).To(BeEmpty(), "seed %d", seed)
			repaired := restore(desired, live, nil, false)
			Expect(differences(restore(desired, repaired, nil, false).Object, repaired.Object)).To(BeEmpty(), "seed %d", seed)
		}
	})
})

var _ = Describe("An object that keeps drifting", func() {
	It("gets three repairs at once, then ever slower ones, until it has been quiet for a while", func() {
		now := time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
		var f repairBackoff
		var waits []time.Duration
		for range 80 {
			f = f.after("x", now)
			waits = append(waits, f.wait(now))
			now = now.Add(f.wait(now))
		}

		Expect(waits[:4]).To(HaveExactElements(time.Duration(0), time.Duration(0), 10*time.Second, 20*time.Second))
		Expect(waits[7:]).To(HaveEach(5 * time.Minute))
		Expect(f.flapping(now)).To(BeTrue())
		Expect(f.flapping(now.Add(quietPeriod))).To(BeFalse())
		Expect(f.after("x", now.Add(quietPeriod)).count).To(Equal(1))
	})
})
