package server_test

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/net/websocket"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/messaging"
)

// rogue speaks NATS by hand under an agent's key, since the client library would keep to the rules.
type rogue struct {
	*websocket.Conn
	lines *bufio.Reader
	scope string
}

// turnRogue returns the broker's answer to the connection as well: PONG, or a refusal.
func (a *agent) turnRogue(address string) (*rogue, string) {
	GinkgoHelper()
	config, err := websocket.NewConfig(address, "https://127.0.0.1")
	Expect(err).NotTo(HaveOccurred())
	config.TlsConfig = a.token.TLSConfig("127.0.0.1")
	conn, err := websocket.DialConfig(config)
	Expect(err).NotTo(HaveOccurred())
	Expect(conn.SetDeadline(time.Now().Add(time.Minute))).To(Succeed())
	DeferCleanup(func() { _ = conn.Close() })
	r := &rogue{Conn: conn, lines: bufio.NewReader(conn), scope: "pennant.v1.cluster." + a.name}

	var info struct{ Nonce string }
	Expect(json.Unmarshal([]byte(strings.TrimPrefix(r.line(), "INFO")), &info)).To(Succeed())
	public, err := a.key.PublicKey()
	Expect(err).NotTo(HaveOccurred())
	signature, err := a.key.Sign([]byte(info.Nonce))
	Expect(err).NotTo(HaveOccurred())
	r.say(`CONNECT {"verbose": false, "headers": true, "name": %q, "nkey": %q, "sig": %q}`+"\r\nPING",
		a.name, public, base64.RawURLEncoding.EncodeToString(signature))
	return r, r.line()
}

// say returns false once the broker has hung up.
func (r *rogue) say(format string, args ...any) bool {
	_, err := r.Write(fmt.Appendf(nil, format+"\r\n", args...))
	return err == nil
}

func (r *rogue) ask(verb, body string) bool {
	return r.say("PUB %[1]s.%s %[1]s.inbox.1 %[3]d\r\n%s", r.scope, verb, len(body), body)
}

func (r *rogue) line() string {
	line, _ := r.lines.ReadString('\n') // a closed connection gives ""
	return strings.TrimSpace(line)
}

// reply returns the headers and the body of the next message.
func (r *rogue) reply() string {
	GinkgoHelper()
	var size int
	words := strings.Fields(r.line())
	Expect(fmt.Sscan(words[len(words)-1], &size)).To(Equal(1), "%q", words)
	message := make([]byte, size+len("\r\n"))
	Expect(io.ReadFull(r.lines, message)).To(Equal(len(message)))
	return string(message)
}

func (r *rogue) open() bool { return r.say("PING") && r.line() == "PONG" }

// connection returns a cluster's Connected condition, whose time of transition tells of any lapse.
func connection(name string) metav1.Condition {
	GinkgoHelper()
	cluster, err := current(clusterNamed(name))()
	Expect(err).NotTo(HaveOccurred())
	return *meta.FindStatusCondition(cluster.Status.Conditions, "Connected")
}

func liveHeap() int {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return int(memory.HeapAlloc)
}

var _ = Describe("A misbehaving agent", Ordered, ContinueOnFailure, func() {
	const refused = "-ERR 'Authorization Violation'"
	var neighbour *agent
	BeforeAll(func() { neighbour = join("neighbour", nil) })

	enter := func(a *agent) *rogue {
		GinkgoHelper()
		r, answer := a.turnRogue(options.Addresses[0])
		Expect(answer).To(Equal("PONG"))
		return r
	}

	// expectContained misbehaves until that returns false. The hub shares this process, and so its heap.
	expectContained := func(culprit *agent, misbehave func() bool) {
		GinkgoHelper()
		connected, before := connection(neighbour.name), liveHeap()
		ended, growth := make(chan struct{}), make(chan int, 1)
		go func() {
			defer close(ended)
			for going := true; going; {
				going = misbehave()
			}
		}()
		go func() {
			for most := 0; ; {
				select {
				case <-ended:
					growth <- max(most, liveHeap()-before)
					return
				case <-time.After(100 * time.Millisecond):
					most = max(most, liveHeap()-before)
				}
			}
		}()

		neighbour.isServed()
		Eventually(growth).Should(Receive(BeNumerically("<", 48<<20)))
		Eventually(func() string {
			_, answer := culprit.turnRogue(options.Addresses[0])
			return answer
		}).WithPolling(200*time.Millisecond).Should(Equal(refused), "it is kept out for a while")
		Expect(connection(neighbour.name)).To(Equal(connected))
	}

	DescribeTable("is cut off, at no cost to its neighbour, when it floods the hub", func(name, verb string, body func(n int) string) {
		culprit := join(name, nil)
		r, n := enter(culprit), 0
		expectContained(culprit, func() bool { n++; return r.ask(verb, body(n)) })
	},
		Entry("with heartbeats", "chatty", "heartbeat", func(int) string { return `{"process": "a"}` }),
		Entry("with large reports", "wordy", "report", func(n int) string {
			return fmt.Sprintf(`{"agentVersion": "%d", "removed": [%q]}`, n, strings.Repeat("x", 900<<10))
		}),
	)

	It("is cut off, at no cost to its neighbour, when it asks for much and reads nothing", func() {
		culprit := join("deaf", nil)
		request := fmt.Sprintf(`{"app": {"namespace": "default", "name": "unread"}, "digest": %q}`, culprit.offerChart("unread", 200<<10))
		r := enter(culprit)
		for id := range 16 { // each gets a copy of every reply
			r.say("SUB %s.inbox.> %d", r.scope, id)
		}
		// It asks for 120 MiB, too slowly and too few times to count as a flood.
		asked := 0
		expectContained(culprit, func() bool {
			time.Sleep(25 * time.Millisecond)
			asked++
			return r.ask("blob", request) && asked < 60
		})
	})

	It("keeps only its four newest connections", func() {
		culprit := join("greedy", nil)
		culprit.cut()
		var all []*rogue
		for range 10 {
			all = append(all, enter(culprit))
		}
		for i, r := range all {
			Eventually(r.open).Should(Equal(i >= 6), "connection %d", i)
		}
	})

	Context("whose reports are bad", func() {
		var culprit *agent
		BeforeAll(func() { culprit = join("garbled", nil) })

		It("loses its connection at the mere announcement of one over 1 MiB", func() {
			r := enter(culprit)
			r.say("PUB %s.report %d", r.scope, 1<<20+1)
			Expect(r.line()).To(Equal("-ERR 'Maximum Payload Violation'"))
			Expect(r.open()).To(BeFalse())
		})

		DescribeTable("is told why, and changes nothing", func(body, why string) {
			before, err := current(clusterNamed(culprit.name))()
			Expect(err).NotTo(HaveOccurred())
			r := enter(culprit)
			r.say("SUB %s.inbox.> 1", r.scope)
			r.ask("report", body)

			Expect(r.reply()).To(And(ContainSubstring("Pennant-Error: "+string(messaging.CodeInvalid)), ContainSubstring(why)))
			Expect(current(clusterNamed(culprit.name))()).To(HaveField("Status", before.Status))
		},
			Entry("if one is not JSON", "\x00\xff", "cannot be read"),
			Entry("if one is cut short", `{"installations": [{"app": {"name": "w`, "cannot be read"),
			Entry("if one has a field of the wrong type", `{"installations": "all"}`, "cannot be read"),
			Entry("if one nests without end", strings.Repeat("[", 500_000), "cannot be read"),
			Entry("if one names what cannot be an App",
				`{"installations": [{"app": {"namespace": "default", "name": "../web"}}]}`, "not the name of an App"),
			Entry("if one lists too many Apps", `{"installations": [`+strings.Repeat("{},", 600)+`{}]}`, "the limit is 500"),
			Entry("if one would decode to a hundred times its size",
				`{"installations": [`+strings.Repeat("{},", 300_000)+`{}]}`, "over 1000 members"),
		)
	})
})
