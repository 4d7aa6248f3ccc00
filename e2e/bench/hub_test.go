//go:build bench

package bench

import (
	"context"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/watch"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
)

// One fleet grows from spec to spec, and the meters count meanwhile.
var _ = Describe("A hub", Ordered, ContinueOnFailure, func() {
	var (
		c                 *chain
		standard, metered meter
		bare10k           time.Duration
		// peak is the most memory that any run of the hub has held.
		peak int64
	)
	growTo10k := func(ctx context.Context) {
		GinkgoHelper()
		// The baseline goes first, since this process could not hold its sockets beside the simulator's.
		if bare10k == 0 && Label("fanout10k").MatchesLabelFilter(GinkgoLabelFilter()) {
			c.growTo(ctx, max(len(c.stores), 1))
			bare10k = bareFanout(ctx, 10_000, c.contentSize())
		}
		c.growTo(ctx, 10_000)
	}

	BeforeAll(func(ctx context.Context) {
		c = startChain(ctx)
		metered = c.startMeter(ctx, "metered-001", 5*time.Minute, 1)
		standard = c.startMeter(ctx, "regular-001", 0, 3)
	})

	JustAfterEach(func() {
		Expect(c.Crashes(context.Background(), fleet.Hub)).To(BeZero(), "crashes of the hub")
	})

	It("sends a change to 1,000 clusters", Label("fanout1k"), func(ctx context.Context) {
		c.growTo(ctx, 1000)
		c.idle(ctx, 10*time.Second)
		bare := bareFanout(ctx, 1000, c.contentSize())
		samples, before := make([]time.Duration, 3), c.usage()
		for i := range samples {
			samples[i] = c.fanout(ctx)
			c.awaitRest(ctx)
		}
		compare("fanout1k", median(samples), bare)
		note("A change to 1000 clusters cost the hub %.2f s of CPU, statuses included.",
			(c.usage().CPU-before.CPU).Seconds()/float64(len(samples)))
	})

	// A larger fleet has a longer interval, which would flatter this row.
	It("says little to an idle agent", Label("idleBytes"), func(ctx context.Context) {
		record("idleBytes", standard.bytesPerDay(ctx)/1e6)
	})

	It("rests with 10,000 clusters", Label("idleCPU10k", "idleWrites"), func(ctx context.Context) {
		growTo10k(ctx)
		written := c.WritesFromNow(fleet.Hub)
		record("idleCPU10k", c.idle(ctx, 30*time.Second)) // one heartbeat from each
		record("idleWrites", float64(len(written())))
	})

	It("sends a change to 10,000 clusters", Label("fanout10k"), func(ctx context.Context) {
		growTo10k(ctx)
		// These follow one another at once, since storing the statuses of each would take minutes.
		samples := make([]time.Duration, 3)
		for i := range samples {
			samples[i] = c.fanout(ctx)
		}
		compare("fanout10k", median(samples), bare10k)
		writes := c.watchClusters(ctx)
		Eventually(ctx, writes.ResultChan()).Should(Receive())
		writes.Stop()
		note("While statuses were being stored, a change reached 10000 clusters in %.2f s.", c.fanout(ctx).Seconds())
	})

	It("says less to a metered agent", Label("idleBytesMetered"), func(ctx context.Context) {
		record("idleBytesMetered", metered.bytesPerDay(ctx)/1e3)
	})

	It("has 10,000 clusters back after it is killed", Label("recover10k"), func(ctx context.Context) {
		growTo10k(ctx)
		peak = c.usage().Peak
		note("Before it was killed, the hub had held at most %.0f MiB.", mebibytes(peak))
		calledSilent := c.watchForSilence(ctx)

		// An agent counts as back once it has an edit made while there was no hub: it has then connected, reported and pulled.
		killed := time.Now()
		Expect(c.Kill(ctx, fleet.Hub)).To(Succeed())
		image := c.edit(ctx)
		Expect(c.Start(ctx, fleet.Hub)).To(Succeed())
		listening := time.Since(killed)
		first, last := c.awaitDelivery(ctx, image)
		c.awaitReady(ctx)

		Expect(calledSilent()).To(BeEmpty())
		record("recover10k", last.Sub(killed).Seconds())
		note("The killed hub was listening again after %.0f s, and the first agent was back after %.0f s.",
			listening.Seconds(), first.Sub(killed).Seconds())
	})

	It("holds 10,000 clusters in memory", Label("hubMemory10k"), func(ctx context.Context) {
		growTo10k(ctx)
		record("hubMemory10k", mebibytes(max(peak, c.usage().Peak)))
	})
})

// watchForSilence returns a function that names each Cluster that has since been stored as out of
// reach, and each App that has counted one.
func (c *chain) watchForSilence(ctx context.Context) func() []string {
	GinkgoHelper()
	var (
		mu      sync.Mutex
		found   []string
		readers sync.WaitGroup
	)
	watches := []watch.Interface{c.watchFromNow(ctx, &fleetv1.ClusterList{}), c.watchFromNow(ctx, &fleetv1.AppList{})}
	add := func(name string) {
		mu.Lock()
		defer mu.Unlock()
		found = append(found, name)
	}
	stopping := make(chan struct{})
	for _, changes := range watches {
		readers.Go(func() {
			for event := range changes.ResultChan() {
				if cluster, ok := event.Object.(*fleetv1.Cluster); ok && !cluster.Status.Reachable() {
					add(cluster.Name)
				} else if app, ok := event.Object.(*fleetv1.App); ok && app.Status.Summary.Unknown > 0 {
					add(app.Name)
				}
			}
			select {
			case <-stopping:
			default:
				add("(the watch ended early)")
			}
		})
	}
	return func() []string {
		close(stopping)
		for _, changes := range watches {
			changes.Stop()
		}
		readers.Wait()
		return slices.Compact(slices.Sorted(slices.Values(found)))
	}
}
