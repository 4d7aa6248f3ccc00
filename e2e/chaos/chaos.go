// Package chaos soaks a local fleet in kills, cuts, API server outages and restores of the hub's etcd, while its Apps
// keep changing. It watches for a broken promise throughout, and for convergence at the end.
//
// A seed fixes the faults and the draws behind the edits. Where they land is up to the machine.
package chaos

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
	"pennant.dev/pennant/e2e/process"
)

const (
	// overlap is how many faults may be in force at once.
	overlap = 3
	// patience is how long the fleet may take over anything that it has promised.
	patience = 2 * time.Minute
)

// Options describe a soak.
type Options struct {
	// Fleet is local, and has two replicas of the hub.
	Fleet *fleet.Fleet
	// Members are those that get Apps and faults. Each has a cluster of its own. The first is the canary.
	Members []string
	// Heartbeat is the fleet's.
	Heartbeat time.Duration
	Seed      uint64
	Faults    int
	// Journal is told of each edit and fault.
	Journal io.Writer
}

// Tally counts what a soak did.
type Tally struct {
	// Faults are counted by kind.
	Faults map[string]int
	// Edits are those that the hub's API server took, and Bad those among them that had to be undone.
	Edits, Bad int
	// Resumes counts the Apps that were still Ahead after a restore, once their edits had been made again.
	Resumes int
	// Sightings are the states of Apps, Clusters and installed objects that were held to the promises.
	Sightings int
	// Convergence is the time from the end of the last fault until the fleet ran what it should.
	Convergence time.Duration
}

type soak struct {
	Options
	began   time.Time
	chart   fleetv1.Digest
	editLog *editLog
	// locks holds a *sync.Mutex for each thing that can be broken, so that one fault does not mend another.
	locks sync.Map

	mu    sync.Mutex
	tally Tally
}

// Run soaks a fleet. It stops at the first broken promise, which is its error.
func Run(ctx context.Context, options Options) (Tally, error) {
	s := &soak{Options: options, began: time.Now(), editLog: newEditLog(options.Members), tally: Tally{Faults: map[string]int{}}}
	if err := s.install(ctx); err != nil {
		return s.tally, fmt.Errorf("installing the Apps: %w", err)
	}

	ctx, stop := context.WithCancelCause(ctx)
	var watches sync.WaitGroup
	s.watchPromises(ctx, &watches, stop)
	err := s.run(ctx)
	err = cmp.Or(context.Cause(ctx), err)
	stop(nil)
	watches.Wait()
	return s.tally, err
}

func (s *soak) run(ctx context.Context) error {
	if err := s.storm(ctx); err != nil {
		return err
	}
	calm := time.Now()
	if err := s.converge(ctx); err != nil {
		return err
	}
	s.count(func(tally *Tally) { tally.Convergence = time.Since(calm) })
	if err := await(ctx, "the fleet to stop writing", s.atRest); err != nil {
		return err
	}
	s.editLog.deleteAll()
	if err := s.converge(ctx); err != nil {
		return err
	}
	return s.noPanics(ctx)
}

// storm starts each fault just after some edits, so that it meets them on their way. It returns once all are mended.
func (s *soak) storm(ctx context.Context) error {
	draws := rand.New(rand.NewPCG(s.Seed, 0))
	faults, ctx := errgroup.WithContext(ctx)
	room := make(chan struct{}, overlap)
	var inForce sync.WaitGroup
	for _, fault := range plan(draws, s.Members, s.Faults) {
		room <- struct{}{}
		if ctx.Err() != nil {
			break
		}
		s.edit(ctx, draws)
		pause(ctx, fault.after)
		s.count(func(tally *Tally) { tally.Faults[fault.kind]++ })
		if fault.kind == restore {
			// A restore makes edits of its own, so the storm waits for it.
			if err := s.restore(ctx, fault, draws, inForce.Wait); err != nil {
				return cmp.Or(faults.Wait(), fmt.Errorf("restoring the hub's etcd: %w", err))
			}
			<-room
			continue
		}
		inForce.Add(1)
		faults.Go(func() error {
			defer inForce.Done()
			defer func() { <-room }()
			return s.inflict(ctx, fault)
		})
		pause(ctx, fault.gap)
	}
	return faults.Wait()
}

func (s *soak) count(change func(*Tally)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.tally)
}

func (s *soak) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(s.Journal, "%s %5.1fs %s\n", time.Now().Format("15:04:05.000"), time.Since(s.began).Seconds(), fmt.Sprintf(format, args...))
}

func await(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return process.Await(ctx, what, check)
}

func pause(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
