// Package exec runs a user's command in a pod, through the cluster's agent. Run is the CLI's end, and Server is the agent's.
// Each session is one stream of frames, which passes through the broker and never reaches the hub's controllers.
package exec

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/internal/stream"
	"pennant.dev/pennant/messaging/internal/transport"
	"pennant.dev/pennant/messaging/internal/wire"
)

const (
	frameCommand = stream.FirstKind + iota
	frameStdin
	frameStdinEnd
	frameSize
	frameStdout
	frameStderr
	frameExit
)

var (
	// ErrUnauthorized means that the broker knows of no active request with this key.
	ErrUnauthorized = errors.New("the hub does not authorize this key")
	// ErrConnectionClosed means that the connection to the broker has closed, as it does when access ends.
	ErrConnectionClosed = errors.New("the connection to the hub has closed")
	// ErrAgentOffline means that the cluster's agent is not listening.
	ErrAgentOffline = errors.New("the cluster's agent is not connected")
)

// TerminalSize is the size of a terminal, in characters.
type TerminalSize struct {
	Width  uint16 `json:"width"`
	Height uint16 `json:"height"`
}

// Streams are a command's input and output. Stdin is read only if the command asks for it.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Sizes delivers the terminal's first size, and each change.
	Sizes <-chan TerminalSize
}

// exitStatus is the payload of frameExit.
type exitStatus struct {
	Code    int    `json:"code,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// Credentials prove that a user owns an AccessRequest.
type Credentials struct {
	Cluster string
	Request types.UID
	Key     nkeys.KeyPair
}

// Run runs a command through a cluster's agent, and returns its exit code. If there is no error, all the output has been written.
// A read of Stdin may outlast the call.
func Run(ctx context.Context, endpoint messaging.Endpoint, user Credentials, command messaging.Command, streams Streams) (int, error) {
	if err := command.Validate(); err != nil {
		return 0, err
	}
	// Once open, the connection outlives ctx by a moment, so that it can tell the agent to stop.
	connCtx, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	defer disconnect()
	detach := context.AfterFunc(ctx, disconnect)
	conn, err := transport.Dial(connCtx, endpoint, user.Key, messaging.ExecUser(user.Request))
	detach()
	if errors.Is(err, messaging.ErrUnknownKey) {
		return 0, ErrUnauthorized
	} else if err != nil {
		return 0, err
	}
	s, err := openStream(ctx, conn.NATS, messaging.ExecScope(user.Cluster, user.Request, rand.Text()[:12]))
	if err != nil {
		return 0, err
	}
	defer func() {
		s.Abort("the user has left")
		_ = conn.NATS.FlushTimeout(time.Second) // if this fails, the agent times out
	}()

	if err := s.Send(frameCommand, wire.Encode(command)); err != nil {
		return 0, err
	}
	go sendSizes(s, streams.Sizes)
	if command.Stdin {
		go sendInput(s, streams.Stdin)
	}
	return receiveOutput(s, streams)
}

func openStream(ctx context.Context, conn *nats.Conn, session messaging.Scope) (*stream.Stream, error) {
	// With a reply subject, the broker says at once if nobody is listening.
	s := stream.New(ctx, func(message []byte) error {
		if conn.PublishRequest(session.Subject(messaging.VerbExecInput), session.Subject(messaging.VerbExecOutput), message) != nil {
			return ErrConnectionClosed
		}
		return nil
	})
	subscription, err := conn.Subscribe(session.Subject(messaging.VerbExecOutput), func(message *nats.Msg) {
		if len(message.Data) == 0 {
			s.Fail(ErrAgentOffline)
		} else {
			s.Deliver(message.Data)
		}
	})
	if err != nil {
		s.Fail(err)
		return nil, fmt.Errorf("listening for the agent: %w", err)
	}
	subscription.SetClosedHandler(func(string) { s.Fail(ErrConnectionClosed) })
	return s, nil
}

func sendSizes(s *stream.Stream, sizes <-chan TerminalSize) {
	for {
		select {
		case <-s.Context().Done():
			return
		case size := <-sizes:
			_ = s.Send(frameSize, wire.Encode(size)) // the receiver reports a stream that has failed
		}
	}
}

func sendInput(s *stream.Stream, input io.Reader) {
	// Input that was cut short must not look like a success.
	if _, err := io.Copy(stream.Writer{Stream: s, Kind: frameStdin}, input); err != nil {
		s.Fail(fmt.Errorf("reading standard input: %w", err))
	}
	_ = s.Send(frameStdinEnd, nil) // the receiver reports a stream that has failed
}

func receiveOutput(s *stream.Stream, streams Streams) (int, error) {
	var exit *exitStatus
	for exit == nil {
		err := s.Receive(func(frame stream.Frame) (err error) {
			switch frame.Kind {
			case frameStdout:
				_, err = streams.Stdout.Write(frame.Payload)
			case frameStderr:
				_, err = streams.Stderr.Write(frame.Payload)
			case frameExit:
				exit = &exitStatus{}
				err = json.Unmarshal(frame.Payload, exit)
			}
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	if exit.Failure != "" {
		return 0, errors.New(messaging.Truncate(exit.Failure))
	}
	return exit.Code, nil
}
