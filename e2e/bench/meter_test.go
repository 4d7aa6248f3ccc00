//go:build bench

package bench

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/link"
	"pennant.dev/pennant/e2e/simulator"
	"pennant.dev/pennant/e2e/user"
	"pennant.dev/pennant/messaging"
)

const (
	day = 24 * time.Hour
	// pingsPerDay is the most that the broker sends. They are too rare to wait for, so each is
	// charged as one more heartbeat, which is several times its size.
	pingsPerDay = float64(day / (15 * time.Minute))
)

// meter counts the bytes on one idle agent's socket, both ways, over a whole number of heartbeats.
type meter struct {
	interval time.Duration
	beats    int
	counted  chan int64
}

// startMeter adds a cluster that no edit reaches. A heartbeat of 0 leaves it the hub's own.
func (c *chain) startMeter(ctx context.Context, name string, heartbeat time.Duration, beats int) meter {
	GinkgoHelper()
	relay, err := link.Open(strings.TrimPrefix(c.endpoint.Addresses[0], "wss://"))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(relay.Close)
	endpoint := c.endpoint
	endpoint.Addresses = []string{"wss://" + relay.Address()}

	m := meter{interval: messaging.DefaultHeartbeat, beats: beats, counted: make(chan int64, 1)}
	cluster := simulator.Stores(0, 1)[0]
	cluster.Name, cluster.Labels["format"] = name, "meter"
	if heartbeat != 0 {
		m.interval, cluster.Spec.Heartbeat = heartbeat, new(agentv1.Duration(heartbeat.String()))
	}
	Expect(c.sim.Register(ctx, c.api, endpoint, cluster)).Error().To(Succeed())
	Eventually(ctx, c.Entries).WithArguments(name).Should(And(HaveLen(appsPerCluster-1), HaveEach(HaveField("State", fleetv1.StateReady))))
	Expect(c.ClusterStatus(ctx, name)).To(user.HaveCondition(fleetv1.ConditionConnected, "True"))

	before := relay.Bytes()
	time.AfterFunc(time.Duration(beats)*m.interval, func() { m.counted <- relay.Bytes() - before })
	return m
}

// bytesPerDay waits for the count to end.
func (m meter) bytesPerDay(ctx context.Context) float64 {
	GinkgoHelper()
	var counted int64
	Eventually(ctx, m.counted).WithTimeout(time.Duration(m.beats+1) * m.interval).Should(Receive(&counted))
	Expect(counted).To(BeNumerically(">", 0), "the agent sent no heartbeat")
	note("With a heartbeat every %v, %d bytes crossed an idle agent's socket in %v.",
		m.interval, counted, time.Duration(m.beats)*m.interval)
	return float64(counted) / float64(m.beats) * (float64(day/m.interval) + pingsPerDay)
}
