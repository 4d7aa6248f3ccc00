package build

import (
	"context"
	"runtime/debug"
	"sync"
	"time"

	"pennant.dev/pennant/messaging/worker"
)

const (
	// A worker gets an equal share of the memory limit with its parent and the other workers, within these bounds.
	smallestShare = 128 << 20
	largestShare  = 512 << 20

	idleTimeout = 10 * time.Second
)

// workers returns the process's one pool. Every Fetcher uses it, because they all live under one memory limit.
var workers = sync.OnceValue(func() *pool {
	total := debug.SetMemoryLimit(-1) // the hub's chart sets GOMEMLIMIT from the container's limit
	share := min(max(total/(1+worker.MaxProcesses), smallestShare), largestShare)
	return &pool{workers: worker.NewPool(worker.Options{MemoryLimit: share, IdleTimeout: idleTimeout}), total: total, share: share}
})

// pool runs jobs, and has this process's garbage collector leave room for the workers while they are busy.
// The room is not set aside for good, since a hub with a large fleet needs it and seldom builds.
type pool struct {
	workers      *worker.Pool
	total, share int64

	mutex sync.Mutex
	busy  int64
}

func (p *pool) run(ctx context.Context, job worker.Job) error {
	return p.workers.Run(ctx, timeout, func(ctx context.Context, conn *worker.Conn) error {
		p.addBusy(1)
		defer p.addBusy(-1)
		return job(ctx, conn)
	})
}

func (p *pool) addBusy(change int64) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.busy += change
	debug.SetMemoryLimit(max(p.total-p.busy*p.share, p.total/(1+worker.MaxProcesses)))
}
