package server_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// eventsOf returns the type and reason of an object's events in order, a repeated one as often as it fired.
func eventsOf(name string) func() ([]string, error) {
	return func() (told []string, err error) {
		var list eventsv1.EventList
		err = api.Client.List(ctx, &list, client.MatchingFields{"regarding.name": name})
		slices.SortFunc(list.Items, func(a, b eventsv1.Event) int { return a.EventTime.Compare(b.EventTime.Time) })
		for _, event := range list.Items {
			count := 1
			if event.Series != nil {
				count = int(event.Series.Count)
			}
			told = append(told, slices.Repeat([]string{event.Type + " " + event.Reason}, count)...)
		}
		return told, err
	}
}

var _ = Describe("The hub's events", Ordered, func() {
	var herald *agent
	app := appNamed("news")
	edit := func(value string) {
		apply("news", plus(settings("{names: [herald]}", value), "rollout: {stages: [{name: only, approval: Manual}]}"))
	}
	// from returns a function that lists the events that come after this call.
	from := func(name string) func() ([]string, error) {
		GinkgoHelper()
		before, err := eventsOf(name)()
		Expect(err).NotTo(HaveOccurred())
		return func() ([]string, error) {
			all, err := eventsOf(name)()
			return all[min(len(before), len(all)):], err
		}
	}
	transitions := func() map[string]time.Time {
		GinkgoHelper()
		cluster, err := current(clusterNamed("herald"))()
		Expect(err).NotTo(HaveOccurred())
		stored, err := current(app)()
		Expect(err).NotTo(HaveOccurred())
		times := map[string]time.Time{}
		for kind, conditions := range map[string][]metav1.Condition{"Cluster": cluster.Status.Conditions, "App": stored.Status.Conditions} {
			for _, condition := range conditions {
				times[kind+" "+condition.Type] = condition.LastTransitionTime.Time
			}
		}
		return times
	}
	BeforeAll(func() {
		herald = join("herald", nil)
		Eventually(eventsOf("herald")).Should(ContainElement("Normal APIAvailable"))
	})

	It("tell each step of a rollout, once", func() {
		edit("one")
		Eventually(current(app)).Should(inPhase(fleetv1.PhaseAwaitingApproval, 1))
		stored, err := current(app)()
		Expect(err).NotTo(HaveOccurred())
		annotate(stored, fleetv1.AnnotationApproved, stored.Approval("only"))

		Eventually(current(app)).Should(And(inPhase(fleetv1.PhaseComplete, 1), beReady()))
		Eventually(eventsOf("news")).Should(ConsistOf("Normal StageReached", "Normal AwaitingApproval", "Normal Ready"))
		Eventually(entry("herald", "news")).Should(inState(fleetv1.StateReady), "the Cluster's status follows the App's")
	})

	It("do not fire, nor do transition times move, when a status is written again or the hub restarts", func() {
		ofCluster, ofApp, times := from("herald"), from("news"), transitions()
		stopHub()
		startHub()
		patch(clusterNamed("herald"), `{"spec": {"heartbeat": "3s"}}`)
		Eventually(current(clusterNamed("herald"))).Should(beReady())

		Consistently(ofCluster, 2*options.Heartbeat).Should(BeEmpty())
		Expect(ofApp()).To(BeEmpty())
		Expect(transitions()).To(Equal(times))
	})

	It("do not fire when a hub stops having stored an App's outcome, and not yet the Cluster's", func() {
		ofApp, times := from("news"), transitions()
		stopHub()
		herald.cut()
		cluster, err := current(clusterNamed("herald"))()
		Expect(err).NotTo(HaveOccurred())
		behind := cluster.Status.App(reference("news"))
		behind.State, behind.Progressing = fleetv1.StateProgressing, metav1.ConditionTrue
		Expect(api.Client.Status().Update(ctx, cluster)).To(Succeed())

		startHub()
		patch(clusterNamed("herald"), `{"spec": {"heartbeat": "4s"}}`)
		Eventually(current(clusterNamed("herald"))).Should(haveCondition("Connected", "True", "Connected"), "the new hub leads")
		Consistently(current(app), time.Second).Should(beReady())
		herald.heal()
		Eventually(entry("herald", "news")).Should(inState(fleetv1.StateReady))

		Consistently(ofApp, time.Second).Should(BeEmpty())
		Expect(transitions()).To(HaveKeyWithValue("App Ready", times["App Ready"]))
	})

	It("warn once of an API server that is down, however its error changes, and tell of its return", func() {
		ofCluster := from("herald")
		var since []metav1.Time
		for _, cause := range []string{"it refuses connections", "it does not answer"} {
			herald.change(func() { herald.apiError = cause })
			Eventually(current(clusterNamed("herald"))).Should(HaveField("Status.Conditions", ContainElement(HaveField("Message", cause))))
			cluster, err := current(clusterNamed("herald"))()
			Expect(err).NotTo(HaveOccurred())
			since = append(since, meta.FindStatusCondition(cluster.Status.Conditions, fleetv1.ConditionAPIAvailable).LastTransitionTime)
			Eventually(time.Now).Should(BeTemporally(">", since[0].Add(time.Second))) // times are in whole seconds
		}
		Expect(since[1]).To(Equal(since[0]))

		herald.change(func() { herald.apiError = "" })
		Eventually(ofCluster).Should(HaveExactElements("Warning APIUnavailable", "Normal APIAvailable"))
	})

	It("warn once of a silent cluster", func() {
		ofCluster := from("herald")
		herald.goDark()
		herald.heal()
		Eventually(ofCluster).Should(HaveExactElements("Warning Silent", "Normal APIAvailable"))
	})

	It("tell of the start of a later revision's rollout", func() {
		apply("later", plus(settings("{names: [herald]}", "one"), "rollout: {}"))
		Eventually(eventsOf("later")).Should(ContainElement("Normal Ready"))
		ofApp := from("later")
		apply("later", plus(settings("{names: [herald]}", "two"), "rollout: {stages: [{name: only, approval: Manual}]}"))
		Eventually(ofApp).Should(ConsistOf("Normal RolloutStarted", "Normal StageReached", "Normal AwaitingApproval"))
	})

	It("warn of an App that stalls", func() {
		ofApp := from("news")
		edit("${{ cluster. }}")
		Eventually(ofApp).Should(ContainElement("Warning InvalidSpec"))
	})
})
