package client

import (
	"context"
	"errors"
	"time"

	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/exec"
	"pennant.dev/pennant/messaging/internal/transport"
	"pennant.dev/pennant/messaging/internal/wire"
)

// ErrNotLeading is what an AccessManager returns while this process does not hold the cluster's Lease.
var ErrNotLeading = errors.New("the agent's controllers are not running")

// AccessManager grants and ends access in a cluster, and runs users' commands.
type AccessManager interface {
	exec.Runner
	// Now reads the clock by which grants expire.
	Now() time.Time
	// Changes delivers a value whenever the report may have changed, and when the process starts or stops leading.
	Changes() <-chan struct{}
	Report(ctx context.Context) (messaging.AccessReport, error)
	// Accept returns once the desired access is stored.
	Accept(ctx context.Context, desired messaging.DesiredAccess) error
}

// SetAccessManager makes the session report access and serve exec sessions. Call it before Run.
func (s *Session) SetAccessManager(manager AccessManager) { s.access = manager }

// accessLoop sends access reports and applies the replies, one at a time, for as long as a connection lasts.
func (s *Session) accessLoop(ctx context.Context, conn *transport.Conn) error {
	if s.access == nil {
		return nil
	}
	sessions := exec.NewServer(ctx, conn.NATS, s.cluster, s.access)
	failures, force := 0, false
	for {
		var retry <-chan time.Time
		sent, err := s.syncAccess(ctx, conn, sessions, force)
		switch {
		case errors.Is(err, ErrNotLeading):
			sessions.Pause()
		case err != nil:
			retry, force = time.After(s.backoff(failures)), true
			failures++
		case sent:
			failures, force = 0, false
			continue // report that the reply was applied
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-retry:
		case <-s.access.Changes():
		case <-s.accessNow:
			force = true
		}
	}
}

// syncAccess sends the access report if it has changed or if force is set, and applies the reply.
func (s *Session) syncAccess(ctx context.Context, conn *transport.Conn, sessions *exec.Server, force bool) (sent bool, err error) {
	report, err := s.access.Report(ctx)
	if err != nil {
		return false, err
	}
	// Listen before reporting a grant, so that a user who learns of the grant can connect at once.
	if len(report.Grants) > 0 {
		if err := sessions.Listen(); err != nil {
			return false, err
		}
	}
	encoded := wire.Encode(report)
	digest := wire.AccessDigest(encoded)
	if swap(s, &s.accessReported, digest) == digest && !force {
		return false, nil
	}
	started := time.Now()
	desired, err := transport.Call[messaging.DesiredAccess](ctx, conn, messaging.VerbAccess, encoded)
	if err != nil {
		return false, err
	}
	desired.Now = desired.Now.Add(time.Since(started))
	return true, s.access.Accept(ctx, desired)
}
