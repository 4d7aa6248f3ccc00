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
			resources := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) observation {
				return observation{
					state: rapid.SampledFrom([]state{current, current, current, unserved, absent, foreign, outdated}).
						Draw(t, "state"),
					reading: rapid.SampledFrom([]health.Reading{{}, {}, {Problem: "slow"}, {Problem: "broken", Failed: true}}).
						Draw(t, "reading"),
					missingSecret: rapid.SampledFrom([]string{"", "", "Secret a"}).Draw(t, "lacks"),
				}
			}), 0, 4).Draw(t, "resources")
			first := slices.IndexFunc(resources, func(s observation) bool {
				return s.state != current || s.reading.Problem != "" || s.missingSecret != ""
			})

			apply, blocker := nextStep(nil, resources)
			Expect(apply == none && blocker == nil).To(Equal(first < 0))
			if apply != none {
				Expect(apply).To(Equal(first))
				Expect(resources[apply].state).To(BeElementOf(absent, outdated))
			}
		})
	})

	It("a teardown deletes one kind at a time, nothing of others', and the operator last", func() {
		each(func(t *rapid.T) {
			operator := rapid.SampledFrom([]presence{running, partial, gone}).Draw(t, "operator")
			tiers, strangers := make([]teardownStep, rapid.IntRange(0, 4).Draw(t, "kinds")), 0
			some := func(name string) []metav1.PartialObjectMetadata {
				return slices.Repeat([]metav1.PartialObjectMetadata{{ObjectMeta: metav1.ObjectMeta{Name: name}}},
					rapid.IntRange(0, 2).Draw(t, name))
			}
			for i := range tiers {
				tiers[i] = teardownStep{
					custom: rapid.Bool().Draw(t, "custom"), toDelete: some(fmt.Sprint("ours-", i)), others: some("theirs"),
				}
				strangers += len(tiers[i].others)
			}
			first := slices.IndexFunc(tiers, func(t teardownStep) bool { return len(t.toDelete) > 0 })

			doomed, blocker := nextRemoval(operator, tiers)
			Expect(blocker == nil).To(Equal(first < 0 && (strangers == 0 || operator == gone)))
			if len(doomed) > 0 {
				Expect(doomed).To(Equal(tiers[first].toDelete))
				Expect(operator == running || !tiers[first].custom).To(BeTrue())
			}
		})
	})
})
