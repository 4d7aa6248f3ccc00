package server

import (
	"time"

	"github.com/nats-io/nats.go"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The queue for a verb", func() {
	var queue *fairQueue
	add := func(sender string, size int) bool {
		return queue.add(sender, &nats.Msg{Subject: sender, Data: make([]byte, size)})
	}
	// serve answers one request, at a cost, and says whose it was.
	serve := func(spent time.Duration) string {
		from, request := queue.next()
		queue.finish(from, spent)
		return request.Subject
	}
	BeforeEach(func() { queue = newFairQueue(maxQueuedBytes) })

	It("makes a newcomer wait behind only one request of a sender that has sent many", func() {
		for range 100 {
			add("noisy", 10)
		}
		add("quiet", 10)
		Expect([]string{serve(0), serve(0), serve(0)}).To(Equal([]string{"noisy", "quiet", "noisy"}))
	})

	It("holds back a sender that has used up its budget, and no other", func() {
		add("costly", 10)
		add("costly", 10)
		Expect(serve(time.Hour)).To(Equal("costly"))
		for range 3 {
			add("quiet", 10)
			Expect(serve(0)).To(Equal("quiet"))
		}
	})

	DescribeTable("keeps little of a flood, and calls it one", func(size, before int) {
		sent := 1
		for ; !add("noisy", size); sent++ {
			Expect(sent).To(BeNumerically("<", before))
		}
		Expect(sent).To(BeNumerically(">", 8), "an agent may have that many requests outstanding")
		Expect(queue.flows["noisy"].bytes).To(BeNumerically("<=", min(maxQueuedBytes, maxWaiting*(size+len("noisy")))))
	}, Entry("of small requests", 10, 300), Entry("of large ones", 1<<20-100, 10))
})
