package chart_test

import (
	"encoding/base64"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

func timeout(duration agentv1.Duration) option {
	return func(spec *agentv1.ChartSpec) { spec.Timeout = &duration }
}

// revision stamps content as the hub does. With rollback, the hub is putting it back.
func revision(number int64, rollback bool) option {
	return func(spec *agentv1.ChartSpec) {
		spec.Revision, spec.Rollback, spec.Serial = number, rollback, spec.Serial+1
	}
}

// asHook annotates a document that starts its metadata with a name.
func asHook(events, document string) string {
	return strings.Replace(document, "metadata: {", `metadata: {annotations: {helm.sh/hook: "`+events+`"}, `, 1)
}

func login(password string) string {
	return `{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "` + password + `"} }`
}

func marker(name string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `} }`
}

var (
	theLogin = object{"v1", "Secret", "login"}
	password = func() string {
		encoded, _ := theLogin.at("data.password").(string)
		decoded, _ := base64.StdEncoding.DecodeString(encoded)
		return string(decoded)
	}
)

var _ = Describe("A hook", func() {
	withAgent()

	DescribeTable("that outlasts the timeout is left to run, and its result is taken",
		func(event string) {
			f := greeter.with("templates/hook.yaml", hookJob(event, "helm.sh/hook-delete-policy: 'before-hook-creation,hook-failed'")).
				with("templates/script.yaml", asHook("pre-install,post-install", marker("a-script")))
			web := create("web", chartOf(f), timeout("300ms")).expectFailure(agentv1.ReasonHookFailed, "did not finish")
			running := []any{theHook.at("metadata.uid"), configMapNamed("a-script").at("metadata.uid")}

			// A new timeout earns another attempt at once.
			web.change(timeout("400ms"))
			Consistently(theHook.at, 4*briefly).WithArguments("metadata.uid").Should(Equal(running[0]))
			Expect(configMapNamed("a-script").at("metadata.uid")).To(Equal(running[1]))
			completeHook(nil)

			web.expectInstalled()
			Expect(theHook.at("metadata.uid")).To(Equal(running[0]))
			Expect(history("web")).To(HaveExactElements("1 deployed"))
		},
		Entry("before the install", "pre-install"),
		Entry("after the install", "post-install"),
	)

	It("that has outlasted the timeout holds up no other content", func() {
		web := create("web", chartOf(greeter.with("templates/hook.yaml", hookJob("pre-install", ""))), timeout("300ms"))
		web.expectFailure(agentv1.ReasonHookFailed).change(timeout("1h"))
		web.expect(metav1.ConditionUnknown, agentv1.ReasonInstalling)

		web.change(chartOf(greeter)).expectInstalled()
	})

	It("that keeps failing runs three times, and again only when the App is resumed", func() {
		web := create("web", chartOf(greeter.with("templates/hook.yaml", hookJob("pre-install", ""))))
		var run any
		for range 3 {
			run = failHook(run)
			web.expectFailure(agentv1.ReasonHookFailed, "failed (BackoffLimitExceeded)")
			// A restart forgets the back-off, and must not forget the count.
			agent.stop()
			agent.start()
		}
		web.expectFailure(agentv1.ReasonHookFailed, "After 3 failed runs", "resumed")
		Consistently(theHook.at, 2*briefly).WithArguments("metadata.uid").Should(Equal(run))

		web.change(func(spec *agentv1.ChartSpec) { spec.Serial++ })
		completeHook(run)
		web.expectInstalled()
	})

	It("has failed even if it is cleaned up at once", func() {
		web := create("web", chartOf(greeter.with("templates/hook.yaml", hookJob("pre-install", ""))))

		failHook(nil)
		Expect(cluster.Delete(ctx, theHook.blank(), client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())

		web.expectFailure(agentv1.ReasonHookFailed)
		Expect(configMapNamed("web").exists()).To(BeFalse())
	})

	It("must succeed before a removal deletes anything", func() {
		web := create("web", chartOf(greeter.with("templates/hook.yaml", hookJob("pre-delete", "")))).
			expectInstalled().change(removal(false))
		run := failHook(nil)
		web.expectFailure(agentv1.ReasonHookFailed)

		web.change()
		Eventually(theHook.at).WithArguments("metadata.uid").Should(And(Not(BeNil()), Not(Equal(run))))
		Expect(configMapNamed("web").exists()).To(BeTrue())
		completeHook(run)

		web.expectGone()
	})

	It("keeps a claim, a Namespace and a Secret that are adopted", func() {
		namespace := `{apiVersion: v1, kind: Namespace, metadata: {name: ` + target + `-own} }`
		before := []any{}
		f := greeter
		for name, document := range map[string]string{"claim": claim("data"), "namespace": namespace, "secret": login("live")} {
			before = append(before, string(put(document).GetUID()))
			f = f.with("templates/"+name+".yaml", asHook("pre-install", strings.Replace(document, "live", "{{ randAlpha 8 }}", 1)))
		}

		create("web", chartOf(f), adopt(agentv1.AdoptResources)).expectInstalled()

		kept := []object{claimNamed("data"), {"v1", "Namespace", target + "-own"}, theLogin}
		for _, object := range kept {
			Expect(object.exists()).To(BeTrue())
			Expect(object.at("metadata.uid")).To(BeElementOf(before))
		}
		Expect(password()).To(Equal("live"))
	})

	It("deletes no object of its name that belongs to someone else", func() {
		put(login("live"))

		create("web", chartOf(greeter.with("templates/login.yaml", asHook("pre-install", login("new"))))).
			expectFailure(agentv1.ReasonOwnershipConflict, "Secret "+target+"/login", "adopt: Resources")

		Expect(password()).To(Equal("live"))
	})
})

var _ = Describe("A rollback", func() {
	withAgent()

	It("takes back a Secret that the bad revision made a hook", func() {
		good := greeter.with("templates/login.yaml", login("good"))
		web := create("web", chartOf(good), revision(1, false)).expectInstalled()
		web.change(chartOf(greeter.with("templates/login.yaml", asHook("pre-upgrade", login("bad")))), revision(2, false)).expectInstalled()
		Expect(password()).To(Equal("bad"))

		web.change(chartOf(good), revision(1, true)).expectInstalled()

		Expect(password()).To(Equal("good"))
		Expect(theLogin.at("metadata.annotations")).To(And(HaveKey("meta.helm.sh/release-name"), Not(HaveKey("helm.sh/hook"))))
	})

	It("puts the stored revision back between its rollback hooks, and later changes are upgrades again", func() {
		good := greeter.with("templates/login.yaml", login("{{ randAlpha 16 }}"))
		events := []string{"pre-rollback", "post-rollback", "pre-upgrade", "post-upgrade"}
		for _, event := range events {
			good = good.with("templates/"+event+".yaml", asHook(event, marker(event)))
		}
		ran := func() (ran []string) {
			return slices.DeleteFunc(slices.Clone(events), func(event string) bool { return !configMapNamed(event).exists() })
		}
		web := create("web", chartOf(good), revision(1, false)).expectInstalled()
		generated := password()
		web.change(chartOf(greeter), revision(2, false)).expectInstalled()

		web.change(chartOf(good), revision(1, true)).expectInstalled()
		Expect(ran()).To(HaveExactElements("pre-rollback", "post-rollback"))
		Expect(password()).To(Equal(generated))
		Expect(history("web")).To(HaveExactElements("1 superseded", "2 superseded", "3 deployed"))

		web.change(values(`{"greeting":"rotated"}`)).expectInstalled()
		Expect(ran()).To(Equal(events))
	})

	It("runs rollback hooks for content that the history does not have", func() {
		web := create("web", chartOf(greeter), revision(2, false)).expectInstalled()

		web.change(chartOf(greeter.with("templates/hook.yaml", asHook("pre-rollback", marker("ran")))), revision(1, true)).expectInstalled()

		Expect(configMapNamed("ran").exists()).To(BeTrue())
	})

	DescribeTable("downgrades no CRD",
		func(path string) {
			old := greeter.with(path, widgetCRD("v1"))
			web := create("web", chartOf(old), revision(1, false)).expectInstalled()
			web.change(chartOf(greeter.with(path, widgetCRD("v2", "v1"))), revision(2, false)).expectInstalled()

			web.change(chartOf(old), revision(1, true)).expectInstalled()

			Consistently(theCRD().at, briefly).WithArguments("spec.versions").Should(HaveLen(2))
		},
		Entry("under crds/", "crds/widget.yaml"),
		Entry("under templates/", "templates/widget.yaml"),
	)
})
