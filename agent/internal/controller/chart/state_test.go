package chart

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"pennant.dev/pennant/agent/internal/helm"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("Deciding", func() {
	now := time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	spec := agentv1.ChartSpec{
		Assignment: agentv1.Assignment{App: agentv1.AppReference{Namespace: "default", Name: "web"}},
		Release:    agentv1.Release{Archive: "sha256:a"},
	}
	us, them := ownerOf(&spec), helm.Owner{Namespace: "default", Name: "other"}
	ours := func(status helm.Status) helm.Record {
		return helm.Record{Status: status, Owner: us, Input: inputDigest(&spec), Created: now}
	}
	byHand := func(status helm.Status, age time.Duration) helm.Record {
		return helm.Record{Status: status, Owner: us, Created: now.Add(-age)}
	}

	DescribeTable("the action for a history",
		func(history helm.History, staying, leaving action) {
			s := observation{spec: spec.DeepCopy(), history: history, now: now}
			Expect(s.next()).To(Equal(staying))
			s.spec.Remove = &agentv1.Removal{}
			Expect(s.next()).To(Equal(leaving))
		},
		Entry("that is empty", helm.History{}, deploy, finishRemoval),
		Entry("that ends in the wanted content", helm.History{ours(helm.Deployed)}, reconcileDeployed, uninstall),
		Entry("that ends in a failure", helm.History{ours(helm.Deployed), ours(helm.Failed)}, deploy, uninstall),
		Entry("that was cut short", helm.History{ours(helm.InProgress)}, unlock, uninstall),
		Entry("that ends in an uninstall", helm.History{ours(helm.Uninstalled)}, deploy, deleteLeftovers),
		Entry("that someone is adding to", helm.History{ours(helm.Deployed), byHand(helm.InProgress, time.Minute)},
			waitForOther, waitForOther),
		Entry("that someone gave up adding to", helm.History{ours(helm.Deployed), byHand(helm.InProgress, time.Hour)}, unlock, uninstall),
		Entry("that was rolled back to before its adoption",
			helm.History{ours(helm.Superseded), {Status: helm.Deployed}}, deploy, uninstall),
		Entry("that is nobody's", helm.History{{Status: helm.Deployed}}, reportConflict, finishRemoval),
		Entry("that Helm kept after an uninstall", helm.History{{Status: helm.Uninstalled}}, deploy, finishRemoval),
		Entry("that ends in a failed adoption",
			helm.History{{Status: helm.Deployed}, {Status: helm.Failed, Owner: us, Adopting: true}}, deploy, abandonAdoption),
	)

	It("never removes unasked, and never touches another owner's release without adopt", func() {
		record := rapid.Custom(func(t *rapid.T) helm.Record {
			return helm.Record{
				Status: rapid.SampledFrom([]helm.Status{
					helm.Deployed, helm.Superseded, helm.Failed, helm.InProgress, helm.Uninstalling, helm.Uninstalled,
				}).Draw(t, "status"),
				Owner:    rapid.SampledFrom([]helm.Owner{us, them, {}}).Draw(t, "owner"),
				Input:    rapid.SampledFrom([]string{inputDigest(&spec), "other", ""}).Draw(t, "input"),
				Adopting: rapid.Bool().Draw(t, "adopting"),
			}
		})
		observations := rapid.Custom(func(t *rapid.T) observation {
			s := observation{
				spec: spec.DeepCopy(), history: rapid.SliceOfN(record, 0, 4).Draw(t, "history"),
				lockedByOther: rapid.Bool().Draw(t, "contended"), now: now,
			}
			s.spec.Adopt = rapid.SampledFrom([]agentv1.AdoptPolicy{"", agentv1.AdoptRelease}).Draw(t, "adopt")
			s.spec.Remove = rapid.SampledFrom([]*agentv1.Removal{nil, {}}).Draw(t, "remove")
			s.ownerPresent = s.history.Owner() == them && rapid.Bool().Draw(t, "ownerPresent")
			return s
		})
		for seed := range 2000 {
			s := observations.Example(seed)
			theirs := !s.owned() && len(s.history) > 0 && s.history.Latest().Status != helm.Uninstalled
			if s.spec.Remove == nil {
				Expect(s.next()).NotTo(BeElementOf(uninstall, deleteLeftovers, abandonAdoption, finishRemoval), "seed %d", seed)
			}
			if s.lockedByOther || s.ownerPresent || theirs && (s.spec.Adopt == "" || s.spec.Remove != nil) {
				Expect(s.next()).To(BeElementOf(reportConflict, waitForOther, finishRemoval), "seed %d", seed)
			}
		}
	})

	It("digests the same input to the same value in every version of the agent", func() {
		patched := spec.DeepCopy()
		patched.Values, patched.Patches = "sha256:b", []agentv1.Patch{{Patch: "[]", Target: &agentv1.ObjectSelector{Kind: "Service"}}}

		Expect(inputDigest(patched)).To(Equal("eab22f20126c8331498d83122e091694db86eb17"))
	})

	Describe("when to try again", func() {
		// delays fails again whenever it may.
		delays := func(failure *helm.Error, count int) (all []time.Duration, statuses []metav1.ConditionStatus) {
			var a attempts
			for at := now; len(all) < count; at = at.Add(all[len(all)-1]) {
				Expect(a.blocker(at)).To(BeNil())
				a = a.after(failure, at)
				all, statuses = append(all, a.blocker(at).RecheckIn), append(statuses, a.blocker(at).Status)
			}
			return all, statuses
		}

		It("doubles the wait up to a quarter of an hour", func() {
			all, statuses := delays(&helm.Error{Reason: agentv1.ReasonUpgradeFailed}, 100)

			Expect(all[:3]).To(HaveExactElements(5*time.Second, 10*time.Second, 20*time.Second))
			Expect(all[8:]).To(HaveEach(15 * time.Minute))
			Expect(statuses).To(HaveEach(metav1.ConditionFalse))
		})

		It("waits longest for what only new content can cure", func() {
			all, _ := delays(&helm.Error{Reason: agentv1.ReasonReleaseTooLarge}, 2)

			Expect(all).To(HaveEach(15 * time.Minute))
		})

		It("reports a transient error as a failure only once it has lasted too long", func() {
			all, statuses := delays(&helm.Error{Reason: agentv1.ReasonInstallFailed, TransientFor: 5 * time.Second}, 4)

			Expect(all).To(HaveExactElements(time.Second, 2*time.Second, 4*time.Second, 7*time.Second))
			Expect(statuses).
				To(HaveExactElements(metav1.ConditionUnknown, metav1.ConditionUnknown, metav1.ConditionUnknown, metav1.ConditionFalse))
		})
	})
})
