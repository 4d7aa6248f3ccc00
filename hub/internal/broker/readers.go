package broker

import (
	"cmp"
	"context"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	msgserver "pennant.dev/pennant/messaging/server"
)

const (
	readersEvery = 500 * time.Millisecond
	// stallingBacklog is that at which the server starts to hold up whoever sends to a connection.
	stallingBacklog = agentBacklog / 4 * 3
	// suspects is how many open connections, and how many closed ones, are looked at.
	suspects = 32
)

// watchReaders ejects whoever asks for far more than it reads. The server would close such a
// connection at its limit, but just short of that it slows the hub, whose replies are for everyone.
func (e *embedded) watchReaders(ctx context.Context, conn *nats.Conn) {
	ticker := time.NewTicker(readersEvery)
	defer ticker.Stop()
	for seen := int64(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// Listing connections takes long in a large fleet, and counting does not.
		if count := e.server.NumStalledClients() + e.server.NumSlowConsumers(); count != seen {
			seen = count
			for _, party := range e.slowReaders() {
				_ = msgserver.Disconnect(conn, party, "it does not read what it asks for") // if this is lost, it stalls again
			}
		}
	}
}

func (e *embedded) slowReaders() (parties []string) {
	for _, which := range []*server.ConnzOptions{
		{Username: true, Limit: suspects, Sort: server.ByPending},
		{Username: true, Limit: suspects, Sort: server.ByStop, State: server.ConnClosed},
	} {
		listed, err := e.server.Connz(which)
		if err != nil {
			continue // only other options can cause one
		}
		for _, c := range listed.Conns {
			overflowed := c.Reason == server.SlowConsumerPendingBytes.String() && time.Since(*c.Stop) < 4*readersEvery
			if c.AuthorizedUser != e.hubKey && (overflowed || c.Stop == nil && c.Pending > stallingBacklog) {
				parties = append(parties, cmp.Or(c.Name, c.AuthorizedUser))
			}
		}
	}
	return parties
}
