package access

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/grant"
	"pennant.dev/pennant/messaging"
)

var _ = Describe("A template", func() {
	var s inputs
	edit := func(change func(*fleetv1.AccessTemplateSpec)) {
		stored := s.template.DeepCopy()
		change(&stored.Spec)
		s.template = compile(stored, grant.AdminScope)
	}
	cloning := func(clone *agentv1.Clone) {
		edit(func(spec *fleetv1.AccessTemplateSpec) { spec.Mode, spec.Clone = agentv1.AccessClone, clone })
	}
	BeforeEach(func() { s = grantable() })

	It("gives kubectl access only while it asks for it", func() {
		edit(func(spec *fleetv1.AccessTemplateSpec) { spec.KubectlAccess = true })
		s.request.Status = decide(s, start)
		Expect(desiredGrant(s.request, s.cluster, []*template{s.template}).Terms.KubectlAccess).To(BeTrue())

		edit(func(spec *fleetv1.AccessTemplateSpec) { spec.KubectlAccess = false })
		Expect(decide(s, start).Revocation).To(HaveField("Reason", fleetv1.ReasonTemplateChanged))
	})

	It("grants no clone that does not say what to run", func() {
		invalid := ConsistOf(And(HaveField("Reason", fleetv1.ReasonInvalidSpec),
			HaveField("Message", ContainSubstring("spec.clone.command"))))
		for _, clone := range []*agentv1.Clone{nil, {Container: "main"}} {
			cloning(clone)
			Expect(decide(s, start)).To(And(HaveField("Phase", fleetv1.AccessDenied), HaveField("Conditions", invalid)))
			Expect(targetStates{ready: 1}.status(s.template, fleetv1.AccessTemplateStatus{}, start).Conditions).To(invalid)
		}
		for _, clone := range []*agentv1.Clone{{Command: []string{"sh"}}, {RunOriginal: true}} {
			cloning(clone)
			Expect(decide(s, start).Phase).To(Equal(fleetv1.AccessGranting))
		}
	})

	It("lets a clone that is already running last its time, though it has no command", func() {
		cloning(&agentv1.Clone{RunOriginal: true})
		s.request.Status = decide(s, start)
		s.report.Grants = []messaging.GrantReport{{Request: s.request.UID, Reason: agentv1.ReasonGranted}}
		s.report.Grants[0].StartedAt = &s.request.CreationTimestamp
		cloning(nil)
		Expect(decide(s, start).Phase).To(Equal(fleetv1.AccessActive))
	})
})
