package transport

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// slowestUplink is the slowest rate of sending, in bytes a second, that timeouts allow for.
const slowestUplink = 2 << 10

// socket counts a connection's bytes, which tell a slow link from a dead one.
type socket struct {
	net.Conn
	received atomic.Int64
	// unanswered counts the bytes sent since anything was last received.
	unanswered atomic.Int64
}

func (s *socket) Read(data []byte) (int, error) {
	n, err := s.Conn.Read(data)
	if n > 0 {
		s.received.Add(int64(n))
		s.unanswered.Store(0)
	}
	return n, err
}

// Write hides a broken connection, which Read then reports. The NATS client writes its greeting in two parts.
// If the broker rejects the first part and closes the connection, a failed second write would hide the broker's reason.
func (s *socket) Write(data []byte) (int, error) {
	s.unanswered.Add(int64(len(data)))
	n, err := s.Conn.Write(data)
	if _, broken := errors.AsType[*os.SyscallError](err); broken {
		return len(data), nil
	}
	return n, err
}

// Dial implements nats.CustomDialer, for a client that dials only once.
func (s *socket) Dial(_, _ string) (net.Conn, error) { return s, nil }

// timeToSend is the longest that sending some bytes may take.
func timeToSend(bytes int64) time.Duration {
	return time.Duration(bytes) * time.Second / slowestUplink
}
