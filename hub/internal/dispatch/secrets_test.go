package dispatch

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/render"
)

var _ = Describe("A change to a Secret", func() {
	DescribeTable("concerns an App only if it may copy that Secret",
		func(copied fleetv1.SecretCopy, changed string, concerned bool) {
			copies, err := render.CompileSecrets([]fleetv1.SecretCopy{copied})
			Expect(err).NotTo(HaveOccurred())
			app := &target{revisions: map[int64]*revision{1: {secrets: copies}}}
			Expect(app.mayCopy(changed)).To(Equal(concerned))
		},
		Entry("by its name", fleetv1.SecretCopy{Name: "login"}, "login", true),
		Entry("not by another name", fleetv1.SecretCopy{Name: "login"}, "unrelated", false),
		Entry("by an expression", fleetv1.SecretCopy{Name: "login", From: "login-${{ cluster.name }}"}, "login-oslo", true),
	)

	It("has content rendered again only for the clusters that read it", func() {
		app := agentv1.AppReference{Namespace: "default", Name: "web"}
		rendered := recipe{namespace: "default"}
		oslo := &member{slots: map[agentv1.AppReference]*slot{app: {content: content{recipe: rendered, secretsRead: []string{"login-oslo"}}}}}

		Expect(oslo.forgetContent(app, "login-bergen")).To(BeFalse())
		Expect(oslo.slots[app].content.recipe).To(Equal(rendered))
		Expect(oslo.forgetContent(app, "login-oslo")).To(BeTrue())
		Expect(oslo.slots[app].content.recipe).To(BeZero())
	})
})
