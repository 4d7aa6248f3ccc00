package chaos

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/user"
)

// `make chaos` sets these, and runs one process for each seed.
var (
	seed       = flag.Uint64("chaos.seed", 1, "The seed of the faults and the edits.")
	faultCount = flag.Int("chaos.faults", len(deck), "How many faults there are. The default has every kind.")
	keptDir    = flag.String("chaos.dir", "", "A folder that keeps the journal and the logs. By default they are deleted.")
)

func TestChaos(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, fmt.Sprintf("Chaos, seed %d", *seed))
}

var _ = Describe("Under kills, cuts, outages and restores, a fleet whose Apps keep changing", func() {
	const heartbeat = 2 * time.Second
	members := []string{"edge-1", "edge-2", "edge-3"}
	var (
		u       user.User
		journal *os.File
	)

	BeforeEach(func(ctx context.Context) {
		options := fleet.Options{Dir: cmp.Or(*keptDir, GinkgoT().TempDir()), Heartbeat: heartbeat, TwoHubs: true, Progress: GinkgoWriter}
		for _, name := range members {
			options.Members = append(options.Members, fleet.Member{Name: name})
		}
		var err error
		u.Fleet, err = fleet.Start(ctx, options)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(u.Close)

		journal, err = os.Create(filepath.Join(options.Dir, "journal.log"))
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(journal.Close)
		DeferCleanup(func(ctx context.Context) { u.ShowIfFailed(ctx, slices.Concat(replicas, members)...) })
	})

	It("keeps its promises and converges", func(ctx context.Context) {
		tally, err := Run(ctx, Options{
			Fleet: u.Fleet, Members: members, Heartbeat: heartbeat, Seed: *seed, Faults: *faultCount,
			Journal: io.MultiWriter(GinkgoWriter, journal),
		})
		Expect(err).NotTo(HaveOccurred(), "seed %d", *seed)
		Expect(tally.Sightings).To(BeNumerically(">", tally.Edits), "the watches saw too little to vouch for anything")
		// The hub may exit when its API server goes.
		for _, name := range members {
			Expect(u.Crashes(ctx, name)).To(BeZero(), "crashes of the agent of %s", name)
		}
		AddReportEntry("soak", fmt.Sprintf("seed %d, %d faults: %+v", *seed, *faultCount, tally))
	})
})
