package exec

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/types"

	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/internal/stream"
	"pennant.dev/pennant/messaging/internal/wire"
)

// Each session may buffer a window of input, so these limits bound the agent's memory.
const (
	maxSessionsPerRequest = 8
	maxSessions           = 32
	maxPendingBytes       = 16 << 20
)

var errPaused = errors.New("the server is paused")

// Runner runs users' commands in a cluster.
type Runner interface {
	// Run runs a command under an AccessRequest's grant, and returns its exit code. The user sees any error.
	Run(ctx context.Context, request types.UID, command messaging.Command, streams Streams) (int, error)
}

// Server is the agent's end of every exec session on one connection.
type Server struct {
	ctx        context.Context
	conn       *nats.Conn
	cluster    string
	runner     Runner
	subscribed bool
	paused     atomic.Bool

	mu       sync.Mutex
	sessions map[messaging.Scope]*stream.Stream
}

// NewServer returns a server that is not yet listening. Its sessions end when ctx does.
func NewServer(ctx context.Context, conn *nats.Conn, cluster string, runner Runner) *Server {
	return &Server{ctx: ctx, conn: conn, cluster: cluster, runner: runner, sessions: map[messaging.Scope]*stream.Stream{}}
}

// Listen starts or resumes accepting sessions. It may be called repeatedly, from one goroutine.
func (r *Server) Listen() error {
	r.paused.Store(false)
	if r.subscribed {
		return nil
	}
	subscription, err := r.conn.Subscribe(messaging.ExecScope(r.cluster, "*", "*").Subject(messaging.VerbExecInput), r.deliver)
	if err != nil {
		return fmt.Errorf("listening for exec sessions: %w", err)
	}
	r.subscribed = true
	return subscription.SetPendingLimits(nats.DefaultSubPendingMsgsLimit, maxPendingBytes)
}

// Pause makes the server ignore new sessions, which another process of the agent may be serving.
func (r *Server) Pause() { r.paused.Store(true) }

// deliver answers on the session's own subject, and never on the message's reply subject, which the broker does not check.
func (r *Server) deliver(message *nats.Msg) {
	session := messaging.ScopeOf(message.Subject)
	reply := func(data []byte) error { return r.conn.Publish(session.Subject(messaging.VerbExecOutput), data) }
	s, err := r.streamFor(session, message.Data, reply)
	if err == nil {
		s.Deliver(message.Data)
	} else if !errors.Is(err, errPaused) && !stream.IsAbort(message.Data) {
		_ = reply(stream.AbortMessage(err.Error())) // if this fails, the CLI times out
	}
}

// streamFor returns the stream that a message belongs to, and starts a session for a first message.
func (r *Server) streamFor(session messaging.Scope, message []byte, reply func([]byte) error) (*stream.Stream, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.sessions[session]; s != nil {
		return s, nil
	}
	if r.paused.Load() {
		return nil, errPaused
	}
	if !stream.IsFirst(message) {
		return nil, errors.New("the session was lost when the agent restarted or reconnected")
	}
	request, open := requestOf(session), 0
	for other := range r.sessions {
		if requestOf(other) == request {
			open++
		}
	}
	if open >= maxSessionsPerRequest || len(r.sessions) >= maxSessions {
		return nil, fmt.Errorf("a request may have %d sessions open, and a cluster %d; close one first", maxSessionsPerRequest, maxSessions)
	}

	s := stream.New(r.ctx, reply)
	r.sessions[session] = s
	go func() {
		r.serve(s, request)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.sessions, session)
	}()
	return s, nil
}

// requestOf takes the AccessRequest's UID from the subject, which the broker has checked.
func requestOf(session messaging.Scope) types.UID {
	return types.UID(messaging.ScopeOf(string(session)).Name())
}

func (r *Server) serve(s *stream.Stream, request types.UID) {
	code, err := r.run(s, request)
	exit := exitStatus{Code: code}
	if err != nil {
		exit.Failure = messaging.Truncate(err.Error())
	}
	err = s.Send(frameExit, wire.Encode(exit))
	if err == nil {
		err = s.Drain()
	}
	_, userLeft := errors.AsType[*stream.AbortError](err)
	if err != nil && !userLeft {
		s.Abort(err.Error())
	}
	s.Fail(context.Canceled)
}

func (r *Server) run(s *stream.Stream, request types.UID) (int, error) {
	var command messaging.Command
	if err := s.Receive(func(frame stream.Frame) error { return decodeCommand(frame, &command) }); err != nil {
		return 0, err
	}
	stdin, feed := io.Pipe()
	defer stdin.Close()
	sizes := make(chan TerminalSize, 1)
	go receiveInput(s, feed, sizes)

	return r.runner.Run(s.Context(), request, command, Streams{
		Stdin: stdin, Sizes: sizes,
		Stdout: stream.Writer{Stream: s, Kind: frameStdout}, Stderr: stream.Writer{Stream: s, Kind: frameStderr},
	})
}

// decodeCommand refuses a field that it does not know, rather than run something other than what was asked.
func decodeCommand(frame stream.Frame, command *messaging.Command) error {
	decoder := json.NewDecoder(bytes.NewReader(frame.Payload))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(command); err != nil {
		return fmt.Errorf("the agent cannot read the command, and may be older than the CLI: %w", err)
	}
	if frame.Kind != frameCommand || (len(command.Exec) == 0) == (command.Log == nil) {
		return errors.New("a session must either run a program or read the log")
	}
	return command.Validate()
}

func receiveInput(s *stream.Stream, stdin io.WriteCloser, sizes chan TerminalSize) {
	take := func(frame stream.Frame) error {
		var size TerminalSize
		switch {
		case frame.Kind == frameStdin:
			_, _ = stdin.Write(frame.Payload) // it fails only once the command has ended
		case frame.Kind == frameStdinEnd:
			return stdin.Close()
		case frame.Kind == frameSize && json.Unmarshal(frame.Payload, &size) == nil:
			select {
			case <-sizes: // only the latest size matters
			default:
			}
			sizes <- size
		}
		return nil
	}
	for {
		if s.Receive(take) != nil {
			return
		}
	}
}
