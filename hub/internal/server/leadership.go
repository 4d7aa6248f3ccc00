package server

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"pennant.dev/pennant/hub/internal/state/presence"
)

// Create implements resourcelock.Interface.
func (r *replica) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return r.writeLease(ctx, record, r.Interface.Create)
}

// Update implements resourcelock.Interface.
func (r *replica) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return r.writeLease(ctx, record, r.Interface.Update)
}

// writeLease makes the Lease say when this process led. Leader election alone would keep the acquireTime
// of an earlier process of the same name, and would reset both times when it releases the Lease.
func (r *replica) writeLease(
	ctx context.Context, record resourcelock.LeaderElectionRecord, write func(context.Context, resourcelock.LeaderElectionRecord) error,
) error {
	r.mu.Lock()
	own := r.own
	r.mu.Unlock()
	if own.Since.IsZero() {
		own.Since = time.Now()
	}
	if record.HolderIdentity != "" {
		own.Until = record.RenewTime.Time
	}
	record.AcquireTime = metav1.NewTime(own.Since)
	if !own.Until.IsZero() {
		record.RenewTime = metav1.NewTime(own.Until)
	}
	if err := write(ctx, record); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.own = own
	return nil
}

// notePrevious remembers what the Lease says, until this process has taken it.
func (r *replica) notePrevious(record *resourcelock.LeaderElectionRecord) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.own.Since.IsZero() {
		r.previous = presence.Leadership{Since: record.AcquireTime.Time, Until: record.RenewTime.Time}
	}
}

// previousLeadership returns when the leader before this one led.
func (r *replica) previousLeadership() presence.Leadership {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.previous
}
