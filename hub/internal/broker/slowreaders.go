package broker

import (
	"cmp"
	"context"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/util/wait"

	msgserver "pennant.dev/pennant/messaging/server"
)

const (
	slowReaderInterval = 500 * time.Millisecond
	// stallingBacklog is the backlog at which the server starts to stall whoever sends to a connection.
	stallingBacklog = agentBacklog / 4 * 3
	// maxInspected is how many open connections, and how many closed ones, are listed.
	maxInspected = 32
)

// disconnectSlowReaders bans the agents that ask for far more than they read. The server closes such a connection at its
// backlog limit. Just below the limit, though, the server stalls the hub's connection, which delays the replies to all agents.
func (e *embedded) disconnectSlowReaders(ctx context.Context, conn *nats.Conn) {
	var seen int64
	wait.Until(func() {
		// Listing connections takes long in a large fleet, so list them only when the counters move.
		count := e.server.NumStalledClients() + e.server.NumSlowConsumers()
		if count == seen {
			return
		}
		seen = count
		for _, principal := range e.slowReaders() {
			_ = msgserver.Disconnect(conn, principal, "it does not read the replies to its requests") // if this is lost, it stalls again
		}
	}, slowReaderInterval, ctx.Done())
}

func (e *embedded) slowReaders() (principals []string) {
	for _, query := range []*server.ConnzOptions{
		{Username: true, Limit: maxInspected, Sort: server.ByPending},
		{Username: true, Limit: maxInspected, Sort: server.ByStop, State: server.ConnClosed},
	} {
		listed, err := e.server.Connz(query)
		if err != nil {
			continue // these options are valid, so Connz cannot fail
		}
		for _, c := range listed.Conns {
			overflowed := c.Reason == server.SlowConsumerPendingBytes.String() && time.Since(*c.Stop) < 4*slowReaderInterval
			if c.AuthorizedUser != e.hubKey && (overflowed || c.Stop == nil && c.Pending > stallingBacklog) {
				principals = append(principals, cmp.Or(c.Name, c.AuthorizedUser))
			}
		}
	}
	return principals
}
