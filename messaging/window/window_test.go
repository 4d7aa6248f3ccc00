package window_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging/window"
)

func TestWindow(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Window")
}

func gate(zone, start string, duration agentv1.Duration) agentv1.Gate {
	return agentv1.Gate{TimeZone: zone, Windows: []agentv1.Window{{Start: start, Duration: duration}}}
}

func at(text string) time.Time {
	GinkgoHelper()
	parsed, err := time.Parse("2006-01-02 15:04 -07", text)
	Expect(err).NotTo(HaveOccurred())
	return parsed
}

var _ = Describe("Opening", func() {
	const open = ""
	// In 2027, Berlin's clocks go from 02:00 to 03:00 on 28 March, and from 03:00 to 02:00 on 31 October.
	nightly := gate("Europe/Berlin", "30 2 * * *", "20m")
	long := gate("Europe/Berlin", "0 1 * * *", "3h")

	DescribeTable("a window",
		func(gate agentv1.Gate, now, opens string) {
			if opens == open {
				opens = now
			}
			Expect(window.Opening(gate, at(now))).To(BeTemporally("==", at(opens)))
		},
		Entry("is always open if there is none", agentv1.Gate{}, "2027-01-10 12:00 +00", open),
		Entry("is in UTC by default", gate("", "0 2 * * *", "1h"), "2027-01-10 12:00 +00", "2027-01-11 02:00 +00"),
		Entry("opens at its start", nightly, "2027-01-10 02:30 +01", open),
		Entry("is shut at its end", nightly, "2027-01-10 02:50 +01", "2027-01-11 02:30 +01"),
		Entry("stays open past midnight", gate("Asia/Tokyo", "0 22 * * FRI", "6h"), "2027-01-09 03:00 +09", open),
		Entry("keeps its local time into summer", gate("Europe/Berlin", "0 4 * * *", "1h"), "2027-03-27 12:00 +01", "2027-03-28 04:00 +02"),
		Entry("keeps its local time into winter", gate("Europe/Berlin", "0 4 * * *", "1h"), "2027-10-30 12:00 +02", "2027-10-31 04:00 +01"),
		Entry("whose start is skipped opens as the clocks jump", nightly, "2027-03-27 12:00 +01", "2027-03-28 03:00 +02"),
		Entry("whose start is skipped lasts as long as ever", nightly, "2027-03-28 03:19 +02", open),
		Entry("whose start is skipped lasts no longer", nightly, "2027-03-28 03:20 +02", "2027-03-29 02:30 +02"),
		Entry("whose start is repeated opens the first time", nightly, "2027-10-30 12:00 +02", "2027-10-31 02:30 +02"),
		Entry("whose start is repeated does not open again", nightly, "2027-10-31 02:25 +01", "2027-11-01 02:30 +01"),
		Entry("that spans the spring change ends later by the clock", long, "2027-03-28 04:59 +02", open),
		Entry("that spans the autumn change ends earlier by the clock", long, "2027-10-31 03:00 +01", "2027-11-01 01:00 +01"),
		Entry("opens where midnight is skipped", gate("America/Santiago", "0 0 * * *", "1h"),
			"2026-09-05 12:00 -04", "2026-09-06 01:00 -03"),
		Entry("waits for a leap day, however far off", gate("", "0 0 29 2 *", "1h"), "2096-03-01 00:00 +00", "2104-02-29 00:00 +00"),
		Entry("is the first of several",
			agentv1.Gate{Windows: []agentv1.Window{{Start: "0 9 * * *", Duration: "1h"}, {Start: "0 7 * * *", Duration: "1h"}}},
			"2027-01-10 03:00 +00", "2027-01-10 07:00 +00"),
	)

	It("opens a daily window within a day, is open then, and is shut just before", func() {
		zones := rapid.SampledFrom([]string{
			"Europe/Lisbon", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu", "Pacific/Auckland",
		})
		minutes := rapid.IntRange(0, 24*60-1)
		for seed := range 200 {
			minute := minutes.Example(seed)
			daily := gate(zones.Example(seed+1), fmt.Sprintf("%d %d * * *", minute%60, minute/60), "10m")
			zone, err := window.Zone(daily.TimeZone)
			Expect(err).NotTo(HaveOccurred())
			_, change := at("2027-01-01 00:00 +00").AddDate(0, seed%9, 0).In(zone).ZoneBounds()
			if change.IsZero() {
				change = at("2027-06-01 00:00 +00")
			}
			now := change.Add(-time.Duration(minutes.Example(seed+2)) * time.Minute)

			opens, err := window.Opening(daily, now)

			Expect(err).NotTo(HaveOccurred())
			Expect(opens.Sub(now)).To(And(BeNumerically(">=", 0), BeNumerically("<=", 25*time.Hour)), "seed %d", seed)
			Expect(window.Opening(daily, opens)).To(BeTemporally("==", opens), "seed %d", seed)
			if opens.After(now) {
				Expect(window.Opening(daily, opens.Add(-time.Second))).To(BeTemporally("==", opens), "seed %d", seed)
			}
		}
	})
})

var _ = DescribeTable("A bad gate is refused",
	func(bad agentv1.Gate, message string) {
		Expect(window.Opening(bad, time.Now())).Error().To(MatchError(ContainSubstring(message)))
		if bad.TimeZone == "" {
			Expect(window.Check(bad.Windows[0])).To(MatchError(ContainSubstring(message)))
		}
	},
	Entry("for a date that does not exist", gate("", "0 2 30 2 *", "1h"), "never comes"),
	Entry("for an empty list of minutes", gate("", ", 2 * * *", "1h"), "never comes"),
	Entry("for an hour that does not exist", gate("", "0 24 * * *", "1h"), "cron schedule"),
	Entry("for six fields", gate("", "0 0 2 * * *", "1h"), "five fields"),
	Entry("for a descriptor", gate("", "@every 1h", "1h"), "five fields"),
	Entry("for a zone of its own", gate("", "TZ=UTC", "1h"), "spec.timeZone"),
	Entry("for no duration", gate("", "0 2 * * *", "0s"), "duration"),
	Entry("for an unknown zone", gate("Mars/Olympus", "0 2 * * *", "1h"), "IANA name"),
	Entry("for the machine's zone", gate("Local", "0 2 * * *", "1h"), "IANA name"),
)
