package dispatch

import (
	"context"

	"pennant.dev/pennant/hub/internal/hubhold"
)

// Held says whether the hub is held, and so sends nothing.
func (f *Fleet) Held() bool { return f.held.Load() }

// SyncHold takes in whether the hub is held, and decides afresh if that has changed.
func (f *Fleet) SyncHold(ctx context.Context) error {
	held, err := hubhold.InForce(ctx, f.Cache, f.Namespace)
	if err != nil || f.held.Swap(held) == held {
		return err
	}
	for _, m := range f.everyMember() {
		m.mu.Lock()
		f.reconsider(ctx, m)
		f.nudgeIfOutstanding(m)
		m.mu.Unlock()
	}
	return nil
}
