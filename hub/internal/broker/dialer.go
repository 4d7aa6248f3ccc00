package broker

import (
	"bufio"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// hubDialer opens the hub's own connection to the embedded server, the first time and on each reconnect.
//
// The server has one backlog limit, which it copies to each connection as that opens. So the limit is raised until the
// server has sent the hub its INFO line. An agent whose connection opens in that instant gets the higher limit too.
type hubDialer struct {
	server   *server.Server
	settings *server.Options
}

// InProcessConn implements nats.InProcessConnProvider.
func (d hubDialer) InProcessConn() (net.Conn, error) {
	d.settings.MaxPending = hubBacklog
	defer func() { d.settings.MaxPending = agentBacklog }()
	conn, err := d.server.InProcessConn()
	if err != nil {
		return nil, err
	}
	buffered := bufferedConn{Conn: conn, reader: bufio.NewReader(conn)}
	err = conn.SetReadDeadline(time.Now().Add(handshakeTimeout)) // the NATS client then sets its own deadline
	if err == nil {
		_, err = buffered.reader.Peek(1)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return buffered, nil
}

type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(buffer []byte) (int, error) { return c.reader.Read(buffer) }
