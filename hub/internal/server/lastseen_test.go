package server_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A Cluster's status", func() {
	It("never dates its last heartbeat after a cut that was made while no hub ran", func() {
		a := join("unheard", nil)
		stopHub()
		a.cut()
		cutAt := time.Now()
		time.Sleep(time.Second) // lastSeen is in whole seconds
		startHub()

		Eventually(current(clusterNamed("unheard"))).Should(haveCondition("Connected", "False", "Silent"))
		Expect(current(clusterNamed("unheard"))()).To(HaveField("Status.LastSeen.Time",
			And(BeTemporally("<=", cutAt), BeTemporally(">", cutAt.Add(-time.Minute)))))
	})

	It("shows a time zone that does not exist, until it is corrected", func() {
		join("zoned", nil)
		patch(clusterNamed("zoned"), `{"spec": {"timeZone": "Europe/Lisbno"}}`)
		Eventually(current(clusterNamed("zoned"))).Should(haveCondition("Ready", "False", "InvalidTimeZone"))
		patch(clusterNamed("zoned"), `{"spec": {"timeZone": "Europe/Lisbon"}}`)
		Eventually(current(clusterNamed("zoned"))).Should(beReady())
	})
})
