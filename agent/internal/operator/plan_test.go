package operator

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"pennant.dev/pennant/agent/internal/health"
)

var _ = Describe("Whatever is in the cluster", func() {
	const examples = 500
	each := func(check func(*rapid.T)) {
		generator := rapid.Custom(func(t *rapid.T) bool { check(t); return true })
		for seed := range examples {
			generator.Example(seed)
		}
	}

	It("a resource is applied only when all before it are complete", func() {
		each(func(t *rapid.T) {
			resources := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) sighting {
				return sighting{
					state:   rapid.SampledFrom([]state{current, current, current, unserved, absent, foreign, outdated}).Draw(t, "state"),
					reading: rapid.SampledFrom([]health.Reading{{}, {}, {Problem: "slow"}, {Problem: "broken", Failed: true}}).Draw(t, "reading"),
					lacks:   rapid.SampledFrom([]string{"", "", "Secret a"}).Draw(t, "lacks"),
				}
			}), 0, 4).Draw(t, "resources")
			first := slices.IndexFunc(resources, func(s sighting) bool { return s.state != current || s.reading.Problem != "" || s.lacks != "" })

			apply, hold := nextStep(nil, resources)
			Expect(apply == none && hold == nil).To(Equal(first < 0))
			if apply != none {
				Expect(apply).To(Equal(first))
				Expect(resources[apply].state).To(BeElementOf(absent, outdated))
			}
		})
	})

	It("a teardown deletes one kind at a time, nothing of others', and the operator last", func() {
		each(func(t *rapid.T) {
			operator := rapid.SampledFrom([]presence{running, defunct, gone}).Draw(t, "operator")
			tiers, strangers := make([]tier, rapid.IntRange(0, 4).Draw(t, "kinds")), 0
			some := func(name string) []metav1.PartialObjectMetadata {
				return slices.Repeat([]metav1.PartialObjectMetadata{{ObjectMeta: metav1.ObjectMeta{Name: name}}}, rapid.IntRange(0, 2).Draw(t, name))
			}
			for i := range tiers {
				tiers[i] = tier{custom: rapid.Bool().Draw(t, "custom"), doomed: some(fmt.Sprint("ours-", i)), others: some("theirs")}
				strangers += len(tiers[i].others)
			}
			first := slices.IndexFunc(tiers, func(t tier) bool { return len(t.doomed) > 0 })

			doomed, hold := nextRemoval(operator, tiers)
			Expect(hold == nil).To(Equal(first < 0 && (strangers == 0 || operator == gone)))
			if len(doomed) > 0 {
				Expect(doomed).To(Equal(tiers[first].doomed))
				Expect(operator == running || !tiers[first].custom).To(BeTrue())
			}
		})
	})
})
