package worker_test

import (
	"context"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"pennant.dev/pennant/messaging/worker"
)

// order is a job for the test program's own workers. One that survives it answers with its process ID.
type order struct {
	Sleep    time.Duration
	Allocate int
	Panic    bool
}

var allocated []byte

func TestMain(m *testing.M) {
	worker.Serve(func(conn *worker.Conn) error {
		job, err := worker.Receive[order](conn)
		if err != nil {
			return err
		}
		if job.Panic {
			panic("hunter2")
		}
		allocated = make([]byte, job.Allocate)
		time.Sleep(job.Sleep)
		return worker.Send(conn, os.Getpid())
	})
	os.Exit(m.Run())
}

func TestWorker(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Worker")
}

var _ = Describe("A pool", func() {
	var (
		pool    *worker.Pool
		started atomic.Int32
	)
	BeforeEach(func() {
		pool = worker.NewPool(worker.Options{MemoryLimit: 256 << 20, IdleTimeout: time.Minute})
		started.Store(0)
	})
	run := func(ctx context.Context, timeout time.Duration, job order) (pid int, err error) {
		err = pool.Run(ctx, timeout, func(_ context.Context, conn *worker.Conn) (err error) {
			started.Add(1)
			if err = worker.Send(conn, job); err == nil {
				pid, err = worker.Receive[int](conn)
			}
			return err
		})
		return pid, err
	}
	pidOfNextJob := func(ctx context.Context) int {
		GinkgoHelper()
		pid, err := run(ctx, time.Hour, order{})
		Expect(err).NotTo(HaveOccurred())
		return pid
	}
	alive := func(pid int) bool { return syscall.Kill(pid, 0) == nil }

	It("uses one worker for job after job, and lets it exit when it is idle", func(ctx context.Context) {
		pid := pidOfNextJob(ctx)
		Expect(pid).NotTo(Equal(os.Getpid()))
		pool.IdleTimeout = 100 * time.Millisecond

		Expect(pidOfNextJob(ctx)).To(Equal(pid))

		Eventually(alive).WithArguments(pid).Should(BeFalse())
	})

	DescribeTable("kills a worker, and starts another for the next job",
		func(ctx context.Context, timeout time.Duration, job order, want OmegaMatcher) {
			if job.Allocate > 0 && runtime.GOOS != "linux" {
				Skip("only Linux limits a worker's memory")
			}
			pid := pidOfNextJob(ctx)

			Expect(run(ctx, timeout, job)).Error().To(want)

			Expect(alive(pid)).To(BeFalse())
			Expect(pidOfNextJob(ctx)).NotTo(Equal(pid))
		},
		Entry("that runs out of time", 100*time.Millisecond, order{Sleep: time.Hour}, MatchError(worker.ErrTimeout)),
		Entry("that runs out of memory", time.Hour, order{Allocate: 1 << 30}, MatchError(worker.ErrOutOfMemory)),
		Entry("that crashes, without quoting it", time.Hour, order{Panic: true},
			MatchError("the worker stopped unexpectedly (exit status 2)")),
	)

	It("runs a fast job past slow ones, and starts a slow one again when there is room", func(ctx context.Context) {
		var slow sync.WaitGroup
		var cancels []context.CancelFunc
		for i := range worker.MaxProcesses {
			ctx, cancel := context.WithCancel(ctx)
			cancels = append(cancels, cancel)
			slow.Go(func() {
				defer GinkgoRecover()
				Expect(run(ctx, time.Hour, order{Sleep: time.Hour})).Error().To(MatchError(context.Canceled))
			})
			Eventually(started.Load).Should(BeEquivalentTo(i + 1))
		}

		pidOfNextJob(ctx)
		Expect(started.Load()).To(BeEquivalentTo(3))

		cancels[0]()
		Eventually(started.Load).Should(BeEquivalentTo(4))
		cancels[1]()
		slow.Wait()
	})
})
