package uplink_test

import (
	"fmt"
	"path"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

var _ = Describe("Removal", func() {
	var s *site
	BeforeEach(func() { s = startSite() })

	It("is reported complete only once the local object has gone", func() {
		s.install(assignment("web", manifests("a")))
		s.remove(messaging.Removal{App: app("web"), ID: "r1", DeleteData: true})
		Eventually(s.chart).WithArguments("web").Should(HaveField("Spec.Remove", Equal(&agentv1.Removal{DeleteData: true})))
		s.awaitRepeats()
		Expect(s.report().Removed).To(BeEmpty())

		Expect(cluster.Delete(ctx, s.mustChart("web"))).To(Succeed())
		Eventually(s.report).Should(And(HaveField("Removed", ConsistOf("r1")), HaveField("Installations", BeEmpty())))
		Consistently(s.report, "500ms").Should(HaveField("Removed", ConsistOf("r1")))

		s.remove()
		Eventually(s.report).Should(HaveField("Removed", BeEmpty()))
	})

	It("is remembered across a restart, for a hub that is restored to before it", func() {
		first, later := messaging.Tombstone{AppUID: "web", Generation: 2}, messaging.Tombstone{AppUID: "web", Generation: 5}
		for _, tombstone := range []messaging.Tombstone{first, later} {
			s.remove(messaging.Removal{App: app("web"), ID: fmt.Sprint(tombstone.Generation), Tombstone: tombstone})
			Eventually(s.report).Should(HaveField("Tombstones", ConsistOf(tombstone)))
		}
		s.remove()
		s.stop()

		s.start()

		Eventually(s.report).Should(And(HaveField("Removed", BeEmpty()), HaveField("Tombstones", ConsistOf(later))))
	})

	It("of an App that is still being fetched leaves nothing behind", func() {
		archive := []byte("an archive")
		s.assign(assignment("web", archived(archive)))
		s.awaitRepeats()
		s.remove(messaging.Removal{App: app("web"), ID: "r1"})
		Eventually(s.report).Should(HaveField("Removed", ConsistOf("r1")))

		s.hub.Offer(archive)
		s.awaitRepeats()
		Expect(s.writes.List()).To(BeEmpty())
	})

	It("marks dependants before what they depend on", func() {
		s.install(assignment("db", manifests("a")), assignment("api", manifests("a", "db")), assignment("web", manifests("a", "api")))
		s.remove(messaging.Removal{App: app("db"), ID: "1"}, messaging.Removal{App: app("api"), ID: "2"},
			messaging.Removal{App: app("web"), ID: "3"})
		Eventually(s.installations).Should(HaveEach(HaveField("Removing", true)))

		var marked []string
		for _, write := range s.writes.List() {
			if strings.HasPrefix(write, "PATCH") && strings.Contains(write, "/charts/") {
				marked = append(marked, path.Base(write))
			}
		}
		Expect(marked).To(Equal([]string{"default.web", "default.api", "default.db"}))
	})

	It("never follows from the hub's silence about an App", func() {
		s.install(assignment("web", manifests("a")))
		before := s.mustChart("web")
		s.assign()
		s.awaitRepeats()
		Expect(s.chart("web")).To(Equal(before))
	})

	It("of stored content comes an hour after its last reference", func() {
		s.install(assignment("web", manifests("old")))
		s.install(assignment("web", manifests("new")))

		Eventually(func() error {
			s.clock.Step(10 * time.Minute)
			_, err := s.blob(blob.Digest([]byte("old")))
			return err
		}).Should(MatchError(blob.ErrNotFound))
		Expect(s.blob(blob.Digest([]byte("new")))).To(Equal("new"))
	})
})
