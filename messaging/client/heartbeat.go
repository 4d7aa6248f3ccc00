package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/internal/transport"
	"pennant.dev/pennant/messaging/internal/wire"
)

const (
	// minTimeout is the shortest wait for a reply, however short the heartbeat interval is.
	minTimeout = 2 * time.Second
	// leaderTimeout covers an orderly change of leader between replicas of the hub.
	leaderTimeout = 5 * time.Second
)

// heartbeatLoop sends a heartbeat on every interval, and whenever the agent's status changes.
func (s *Session) heartbeatLoop(ctx context.Context, conn *transport.Conn, onAccepted func()) error {
	var missed, refused int
	var leaderDeadline time.Time
	credentials := credentialReporter{store: s.credentials}
	for {
		heartbeat, interval := s.newHeartbeat()
		heartbeat.Credentials = credentials.next()
		sent, received := time.Now(), conn.BytesReceived()

		attempt, cancel := context.WithTimeout(ctx, max(interval, minTimeout))
		response, err := transport.Call[messaging.HeartbeatResponse](attempt, conn, messaging.VerbHeartbeat, wire.Encode(heartbeat))
		cancel()
		switch {
		case !errors.Is(err, transport.ErrNoLeader):
			leaderDeadline = time.Time{}
		case leaderDeadline.IsZero():
			leaderDeadline = sent.Add(max(interval, leaderTimeout))
		case sent.After(leaderDeadline):
			// This broker may be cut off from a leader that another broker can reach.
			return fmt.Errorf("%w: the broker at %s cannot reach a leading replica of the hub", errUnresponsive, conn.Address)
		}

		interval = min(interval, wire.RequestTimeout) // the wait after a heartbeat that got no reply
		switch {
		case err == nil:
			missed, refused = 0, 0
			onAccepted()
			s.lastError.Store(&err)
			credentials.observe(conn.Address, response)
			interval = s.handleResponse(response)
		case messaging.CodeOf(err) != "":
			// The connection works but the hub is not ready, so reconnecting would not help.
			missed, interval = 0, s.backoff(refused)
			refused++
			s.lastError.Store(&err)
			if !leaderDeadline.IsZero() {
				interval = min(interval, leaderDeadline.Sub(sent))
			}
		case conn.BytesReceived() != received:
			// The reply is queued behind others on a slow link.
		case !conn.Ping(ctx, max(interval/2, minTimeout)):
			// The connection is half-open. Reconnect before the hub has missed three heartbeats.
			return fmt.Errorf("%w: %s has stopped answering", errUnresponsive, conn.Address)
		default:
			missed++
			if missed >= messaging.MaxMissedHeartbeats {
				return fmt.Errorf("%w: %d heartbeats went unanswered", errUnresponsive, missed)
			}
		}

		if err := s.waitForHeartbeat(ctx, heartbeat.AgentStatus, &credentials, interval-time.Since(sent)); err != nil {
			return err
		}
	}
}

func (s *Session) newHeartbeat() (heartbeat messaging.Heartbeat, interval time.Duration) {
	heartbeat = messaging.Heartbeat{AgentStatus: s.agent.Status(), Process: s.process}
	if s.access != nil {
		heartbeat.Time = s.access.Now().Unix()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	heartbeat.Reported, heartbeat.Access = s.reported, s.accessReported
	return heartbeat, s.interval
}

// waitForHeartbeat returns after a wait, or as soon as the agent's status or credentials change.
func (s *Session) waitForHeartbeat(ctx context.Context, last messaging.AgentStatus, stored *credentialReporter, wait time.Duration) error {
	due := time.After(wait)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-due:
			return ctx.Err()
		case <-s.heartbeatNow:
			if s.agent.Status() != last || stored.changed() {
				return nil
			}
		}
	}
}
