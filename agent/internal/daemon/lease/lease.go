// Package lease makes sure that only one of a cluster's agents writes to it.
package lease

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	// Name is the name of the Lease, in the agent's namespace.
	Name = "pennant-agent"

	duration       = 15 * time.Second
	renewDeadline  = 10 * time.Second
	retryPeriod    = 2 * time.Second
	releaseTimeout = 2 * time.Second
)

// Lease is one process's handle on the agent's Lease.
type Lease struct {
	lock resourcelock.LeaseLock
}

// New returns a Lease that is not yet acquired. A process takes the Lease at once from a holder of the
// same name, so two live processes must not share a name.
func New(config *rest.Config, namespace, holder string) (*Lease, error) {
	client, err := coordinationv1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("making a client: %w", err)
	}
	return &Lease{lock: resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: Name},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: holder},
	}}, nil
}

// Run acquires the Lease, calls lead, and then releases the Lease. It returns lead's error, or nil if
// ctx ends before the Lease is acquired.
//
// The context passed to lead lasts exactly as long as the Lease is held. It outlives ctx, so that work
// which is shutting down is still protected by the Lease.
func (l *Lease) Run(ctx context.Context, lead func(held context.Context) error) error {
	acquired := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &l.lock, LeaseDuration: duration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) { acquired <- held },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}

	electing, resign := context.WithCancel(context.WithoutCancel(ctx))
	resigned := make(chan struct{})
	go func() {
		defer close(resigned)
		elector.Run(electing)
	}()
	defer func() {
		resign()
		<-resigned
		l.release(context.WithoutCancel(ctx))
	}()

	select {
	case held := <-acquired:
		return lead(held)
	case <-ctx.Done():
		return nil
	}
}

// release frees the Lease, so that the next holder need not wait for it to expire. The elector's
// ReleaseOnCancel is not used, because it releases the Lease before the leader has stopped.
func (l *Lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	if record, _, err := l.lock.Get(ctx); err == nil && record.HolderIdentity == l.lock.Identity() {
		record.HolderIdentity = ""
		_ = l.lock.Update(ctx, *record)
	}
}
