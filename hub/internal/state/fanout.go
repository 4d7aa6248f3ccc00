package state

import (
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// fanout is the time in which agents pull an edit. Routine Cluster statuses wait for its end,
// since one that was written meanwhile would slow the edit down, and be out of date at once.
type fanout struct {
	mu       sync.Mutex
	end      time.Time
	duration time.Duration
}

// begin does nothing until the last fanout has been over for as long as it took, so that a stream of edits leaves time for statuses.
func (f *fanout) begin(now time.Time, clusters int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if now.Sub(f.end) >= f.duration {
		f.duration = time.Duration(clusters) * appDelayPerCluster
		f.end = now.Add(f.duration)
	}
}

func (f *fanout) remaining(now time.Time) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.end.Sub(now)
}

// AfterFanout wraps a queue, so that its routine keys wait while agents pull an edit. Other keys pass them.
func (s *Store) AfterFanout(queue priorityqueue.PriorityQueue[reconcile.Request]) priorityqueue.PriorityQueue[reconcile.Request] {
	return afterFanout{queue, s}
}

type afterFanout struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	store *Store
}

func (q afterFanout) GetWithPriority() (key reconcile.Request, priority int, shutdown bool) {
	for {
		key, priority, shutdown = q.PriorityQueue.GetWithPriority()
		wait := q.store.fanout.remaining(q.store.options.Clock.Now())
		if shutdown || priority >= urgencyNow.priority() || wait <= 0 {
			return key, priority, shutdown
		}
		q.AddWithOpts(priorityqueue.AddOpts{After: wait, Priority: new(priority)}, key)
		q.Done(key)
	}
}
