package server_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// running joins a cluster, and gives it an App of the same name.
func running(name string) *agent {
	GinkgoHelper()
	a := join(name, nil)
	apply(name, settings("{names: ["+name+"]}", "one"))
	Eventually(entry(name, name)).Should(inState(fleetv1.StateReady))
	Eventually(current(appNamed(name))).Should(beReady())
	return a
}

// vanish deletes an App behind the back of a hub that is not running.
func vanish(name string) {
	GinkgoHelper()
	patch(appNamed(name), `{"metadata": {"finalizers": null}}`)
	remove(appNamed(name))
}

var _ = Describe("Removal", func() {
	It("follows a cluster out of the selector", func() {
		a := running("deselected")
		join("successor", nil)
		apply("deselected", settings("{names: [successor]}", "one"))

		Eventually(a.runs("deselected")).Should(BeEmpty())
		Eventually(entry("deselected", "deselected")).Should(BeNil())
	})

	It("holds a deleted App until a connected cluster has uninstalled it", func() {
		a := running("slow")
		a.change(func() { a.stalled = true })
		remove(appNamed("slow"))
		Eventually(current(appNamed("slow"))).Should(haveCondition("Ready", "False", "Removing"))

		a.change(func() { a.stalled = false })
		gone(appNamed("slow"))
		Expect(a.runs("slow")()).To(BeEmpty())
		Expect(entry("slow", "slow")()).To(BeNil())
	})

	It("does not wait for a silent cluster, which removes the App on return, whichever hub it finds", func() {
		a := running("asleep")
		a.goDark()
		remove(appNamed("asleep"))
		gone(appNamed("asleep"))
		Expect(entry("asleep", "asleep")()).To(inState(fleetv1.StateRemoving))

		stopHub()
		a.heal()
		startHub()
		Eventually(a.runs("asleep")).Should(BeEmpty())
		Eventually(entry("asleep", "asleep")).Should(BeNil())
	})

	It("is cancelled by making the App again", func() {
		a := running("spared")
		a.goDark()
		remove(appNamed("spared"))
		gone(appNamed("spared"))
		apply("spared", settings("{names: [spared]}", "two"))
		Eventually(entry("spared", "spared")).Should(inState(fleetv1.StatePending))

		a.heal()
		Eventually(a.runs("spared")).Should(ContainSubstring("two"))
		Expect(a.changed()).To(Equal(2))
	})

	It("does not follow from deleting the App's namespace", func() {
		a := join("orphaned", nil)
		apply("doomed/orphaned", settings("{names: [orphaned]}", "one"))
		Eventually(current(appNamed("doomed/orphaned"))).Should(beReady())

		// No namespace controller runs here, so the test deletes the App as that would.
		remove(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "doomed"}})
		remove(appNamed("doomed/orphaned"))
		Eventually(entry("orphaned", "doomed/orphaned")).Should(inState(fleetv1.StateUnclaimed))
		Expect(a.changed()).To(Equal(1))
	})
})

var _ = Describe("A hub that starts again", func() {
	It("writes nothing and sends nothing", func() {
		a := running("steady")
		// A long interval keeps a busy machine from making the cluster look silent.
		patch(clusterNamed("steady"), `{"spec": {"heartbeat": "20s"}}`)
		Eventually(current(clusterNamed("steady"))).Should(beReady())
		Eventually(current(appNamed("steady"))).Should(And(beReady(), HaveField("Status.Rollout.Stable", int64(1))))
		versions := func() []string {
			app, _ := current(appNamed("steady"))()
			cluster, _ := current(clusterNamed("steady"))()
			return []string{app.ResourceVersion, cluster.ResourceVersion}
		}

		stopHub()
		before := versions()
		startHub()
		running("witness")
		Consistently(versions, 2*time.Second).Should(Equal(before))
		Expect(a.changed()).To(Equal(1))
	})

	It("leaves what its vanished Apps installed, and adopts it when one comes back", func() {
		a := running("vanished")
		stopHub()
		vanish("vanished")
		startHub()
		Eventually(entry("vanished", "vanished")).Should(inState(fleetv1.StateUnclaimed, HaveField("Claim", BeNil())))

		apply("vanished", settings("{names: [vanished]}", "one"))
		Eventually(current(appNamed("vanished"))).Should(beReady())
		Expect(a.changed()).To(Equal(1))
	})

	It("holds back from other content under a new App, until that is edited", func() {
		a := running("remade")
		stopHub()
		vanish("remade")
		apply("remade", settings("{names: [remade]}", "older"))
		startHub()
		Eventually(current(appNamed("remade"))).Should(haveCondition("Ready", "False", "Ahead"))
		Expect(a.changed()).To(Equal(1))

		apply("remade", settings("{names: [remade]}", "newer"))
		Eventually(a.runs("remade")).Should(ContainSubstring("newer"))
	})

	It("downgrades nothing after a restore, until the App is edited", func() {
		a := running("restored")
		backup, err := current(clusterNamed("restored"))()
		Expect(err).NotTo(HaveOccurred())
		apply("restored", settings("{names: [restored]}", "two"))
		Eventually(a.runs("restored")).Should(ContainSubstring("two"))

		stopHub()
		apply("restored", settings("{names: [restored]}", "one"))
		patch(appNamed("restored"), `{"status": {"rollout": {"target": 1, "serial": 1, "generation": 3}}}`, "status")
		latest, err := current(clusterNamed("restored"))()
		Expect(err).NotTo(HaveOccurred())
		latest.Status = backup.Status
		Expect(api.Client.Status().Update(ctx, latest)).To(Succeed())
		startHub()
		Eventually(current(appNamed("restored"))).Should(haveCondition("Ready", "False", "Ahead"))
		Expect(a.runs("restored")()).To(ContainSubstring("two"))

		apply("restored", settings("{names: [restored]}", "three"))
		Eventually(a.runs("restored")).Should(ContainSubstring("three"))
		Expect(current(appNamed("restored"))()).To(HaveField("Status.Rollout.Serial", int64(3)))
	})
})
