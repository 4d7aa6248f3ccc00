package nats

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
)

// groupOf makes servers that are well, apart from what their words say.
func groupOf(words ...string) group {
	g, meta := group{}, &raftGroup{}
	for ordinal, word := range words {
		has := func(trait string) bool { return strings.Contains(word, trait) }
		s := &server{
			podName: fmt.Sprint("bus-", ordinal), name: fmt.Sprint("bus-", ordinal, "-site"),
			outdated: has("old"), ready: !has("down"), alone: has("alone"), oldRoutes: has("plain"),
		}
		if s.ready && !has("unreachable") {
			s.answer, s.caughtUp = &answer{Meta: meta}, !has("behind")
		}
		if s.answer != nil && (has("stream") || has("wide")) {
			held := stream{Name: "orders"}
			held.Config.Replicas = map[bool]int32{true: 5, false: 1}[has("wide")]
			s.answer.Accounts = []account{{Streams: []stream{held}}}
		}
		switch {
		case has("leader"):
			meta.Leader = s.name
		case has("nameless"):
			meta.Replicas = append(meta.Replicas, peer{"Server name unknown at this time"})
		case !has("outside"):
			meta.Replicas = append(meta.Replicas, peer{s.name})
		}
		if !has("gone") {
			g = append(g, s)
		}
	}
	return g
}

var _ = Describe("The next move towards three servers", func() {
	DescribeTable("is",
		func(g group, want action, names ...string) {
			next := plan(g, 3)
			Expect(next.action).To(Equal(want), next.detail)
			var got []string
			for _, s := range next.servers {
				got = append(got, strings.TrimSuffix(s.name, "-site"))
			}
			Expect(append(got, next.blockers...)).To(ConsistOf(names))
		},
		Entry("none when all is well", groupOf("leader", "", ""), idle),
		Entry("to restart a follower before the leader", groupOf("old", "old", "old leader"), restart, "bus-0"),
		Entry("to wait for a restarted server", groupOf("old leader", "old", "down"), wait),
		Entry("to wait for streams to catch up", groupOf("old leader", "old", "behind"), wait),
		Entry("to go by readiness where no server can be asked",
			groupOf("old unreachable", "old unreachable", "unreachable"), restart, "bus-1"),
		Entry("to restart a server that is down anyway", groupOf("old down", "old leader", "old"), restart, "bus-0"),
		Entry("to spare a server that is down if new ones do not start", groupOf("old down", "old leader", "down"), wait),
		Entry("to restart a lone server that others wait for", groupOf("old alone", "down", "down"), restart, "bus-0"),
		Entry("to spare a lone server that has gained a stream", groupOf("old alone stream", "down", "down"), wait, "stream orders"),
		Entry("to spare a lone server that does not answer",
			groupOf("old alone unreachable", "down", "down"), wait, "unreachable server bus-0"),
		Entry("to try new routes on one server first", groupOf("old plain", "old plain leader", "old plain"), restart, "bus-2"),
		Entry("to spare the others if that one does not start", groupOf("old plain", "old plain leader", "down"), wait),
		Entry("to restart the others together once it answers", groupOf("old plain", "old plain leader", ""), restart, "bus-0", "bus-1"),
		Entry("to restart all when none is up", groupOf("old down", "old down", "down"), restart, "bus-0", "bus-1"),

		Entry("to move streams off the last server", groupOf("leader", "", "", "stream", "stream"), evacuate, "bus-4"),
		Entry("to take the lead from it", groupOf("", "", "", "", "leader"), stepDown),
		Entry("to take its vote", groupOf("leader", "", "", "", ""), removePeer, "bus-4"),
		Entry("to drop it once it has no vote", groupOf("leader", "", "", "", "outside"), drop, "bus-4"),
		Entry("to drop one that never started, ahead of a roll", groupOf("old leader", "old", "old", "down outside"), drop, "bus-3"),
		Entry("to name a stream with too many replicas", groupOf("leader wide", "", "", "", ""), wait, "stream orders"),
		Entry("to name a peer that cannot be asked", groupOf("leader", "", "", "", "down"), wait, "unreachable server bus-4"),
		Entry("not to take a peer with no name for an outsider",
			groupOf("leader", "", "", "", "down nameless"), wait, "unreachable server bus-4"),
		Entry("to take the vote of a server that has gone", groupOf("leader", "", "", "gone"), removePeer, "bus-3"),
	)

	It("never takes down a second server, or one that holds the only copy of a stream", func() {
		traits := rapid.SliceOfN(rapid.SampledFrom([]string{
			"", "", "", "old", "old", "down", "behind", "unreachable", "stream", "outside",
		}), 2, 2)
		for seed := range 2000 {
			var words []string
			for _, pair := range rapid.SliceOfN(traits, 3, 5).Example(seed) {
				words = append(words, strings.Join(pair, " "))
			}
			words[seed%3] += " leader"
			g := groupOf(words...)
			switch next := plan(g, 3); next.action {
			case restart:
				if len(next.servers.where(func(s *server) bool { return s.ready })) > 0 {
					Expect(next.servers).To(HaveLen(1), "%q", words)
					Expect(g.where(func(s *server) bool { return !s.ready })).To(BeEmpty(), "%q", words)
				}
			case removePeer, drop:
				Expect(len(g)).To(BeNumerically(">", 3), "%q", words)
				Expect(next.servers.streams()).To(BeEmpty(), "%q", words)
			}
		}
	})
})
