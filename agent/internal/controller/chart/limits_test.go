package chart_test

import (
	"fmt"
	"runtime"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/agent/internal/daemon"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("A template that misbehaves", func() {
	withAgent()
	endless := greeter.with("templates/loop.yaml",
		`{{ $n := until 30000 }}{{ range $n }}{{ range $n }}{{ range $n }}{{ end }}{{ end }}{{ end }}`)
	rendering := func(a *app) *app { return a.expect(metav1.ConditionUnknown, agentv1.ReasonInstalling) }

	It("is stopped by new content, and by a removal", func() {
		web := rendering(create("web", chartOf(endless)))
		web.change(chartOf(greeter)).expectInstalled()

		rendering(web.change(chartOf(endless))).change(removal(false)).expectGone()
	})

	It("is stopped by the timeout", func() {
		create("web", chartOf(endless), timeout("10s")).expectFailure(agentv1.ReasonLimitExceeded, "within 10s", "raise timeout")
	})

	It("delays no other App for long, however many there are", func() {
		for _, name := range []string{"a", "b", "c"} {
			rendering(create(name, chartOf(endless)))
		}

		create("web", chartOf(greeter)).expectInstalled()
	})

	DescribeTable("fails its own App when it wants too much memory",
		func(template string) {
			if runtime.GOOS != "linux" {
				Skip("only Linux limits a worker's memory")
			}
			web := create("web", chartOf(greeter.with("templates/huge.yaml", template))).
				expectFailure(agentv1.ReasonLimitExceeded, "MiB of memory")

			create("other", chartOf(greeter)).expectInstalled()
			web.change(chartOf(greeter)).expectInstalled()
		},
		Entry("for a list", `{{ len (until 3000000000) }}`),
		Entry("for one string", `{{ repeat 3000000000 "x" | len }}`),
		Entry("for its output", `{{ $line := repeat 1000000 "#" }}{{ range until 60 }}{{ $line }}{{ end }}`),
	)
})

var _ = Describe("Many large releases at once", func() {
	withAgent()

	It("take no more memory than a few, while they are applied and while their hooks run", func() {
		const releases, share = 16, 16 << 20
		agent.stop()
		agent.configure = func(options *daemon.Options) { options.Memory.Releases = share }
		// Each takes about 8 MiB unpacked.
		large := files{
			"filler.txt":          strings.Repeat("x", 2<<20),
			"templates/hook.yaml": strings.Replace(hookJob("post-install", ""), "name: migrate", `name: "{{ .Release.Name }}"`, 1),
			"templates/a.yaml":    configMap("{{ .Release.Name }}", `text: {{ repeat 500000 "x" }}`),
		}
		for i := range releases {
			create(fmt.Sprint("web", i), chartOf(large))
		}
		// The webhook is slow enough for releases to pile up behind it.
		admit(func() bool {
			time.Sleep(time.Second)
			return true
		})
		liveHeap := func() int64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC() // empties the pools of buffers
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		before, peak := liveHeap(), int64(0)

		agent.start()
		Eventually(func() (waiting int) {
			peak = max(peak, liveHeap()-before)
			for i := range releases {
				if (object{"batch/v1", "Job", fmt.Sprint("web", i)}).exists() {
					waiting++
				}
			}
			return waiting
		}, 10*time.Minute, time.Second).Should(Equal(releases)) // the race detector makes this ten times slower

		AddReportEntry("peak MiB", peak>>20)
		Expect(peak).To(BeNumerically("<", 3*share))
		Eventually(func() int64 { return liveHeap() - before }).Should(BeNumerically("<", share))
	})
})
