package access

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	transport "k8s.io/client-go/transport/spdy"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"pennant.dev/pennant/messaging"
	msgexec "pennant.dev/pennant/messaging/exec"
)

// terminalPing keeps an idle shell open through whatever lies before the API server.
const terminalPing = 5 * time.Second

// execute runs a program in the pod that a request names, and returns its exit code.
//
// It differs from kubectl in two ways, so that a slow reader loses nothing. It sends no
// pings outside a terminal: one that reaches a runtime which has finished writing resets
// the connection, and drops the output still on its way. And a stream that ends with no
// exit status is a failure, where client-go calls it a success.
func execute(ctx context.Context, config *rest.Config, pod *rest.Request, command messaging.Command, streams msgexec.Streams) (int, error) {
	url := pod.SubResource("exec").VersionedParams(&corev1.PodExecOptions{
		Container: command.Container, Command: command.Exec, Stdin: command.Stdin,
		Stdout: true, Stderr: !command.Terminal, TTY: command.Terminal,
	}, scheme.ParameterCodec).URL()
	wrapped, upgrader, err := newUpgrader(config, command.Terminal)
	if err != nil {
		return 0, fmt.Errorf("making a client: %w", err)
	}
	executor, err := remotecommand.NewSPDYExecutorForProtocols(wrapped, transport.NewUpgraderForStreaming(upgrader),
		http.MethodPost, url, protocol.StreamProtocolV4Name)
	if err != nil {
		return 0, err
	}

	options := remotecommand.StreamOptions{Stdout: streams.Stdout, Stderr: streams.Stderr}
	if command.Stdin {
		options.Stdin = streams.Stdin
	}
	if command.Terminal {
		options.Tty, options.Stderr, options.TerminalSizeQueue = true, nil, sizeQueue{ctx.Done(), streams.Sizes}
	}
	err = executor.StreamWithContext(ctx, options)
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		return exit.Code, nil
	}
	if err == nil && !upgrader.sawExitStatus.Load() {
		err = errors.New("the pod's connection closed with no exit status, so the output may be incomplete")
	}
	return 0, err
}

type sizeQueue struct {
	done  <-chan struct{}
	sizes <-chan msgexec.TerminalSize
}

// Next implements remotecommand.TerminalSizeQueue.
func (q sizeQueue) Next() *remotecommand.TerminalSize {
	select {
	case <-q.done:
		return nil
	case size := <-q.sizes:
		return &remotecommand.TerminalSize{Width: size.Width, Height: size.Height}
	}
}

// upgrader makes one connection, and notes whether an exit status came over it.
type upgrader struct {
	httpstream.UpgradeRoundTripper
	sawExitStatus atomic.Bool
}

func newUpgrader(config *rest.Config, terminal bool) (http.RoundTripper, *upgrader, error) {
	secure, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, nil, err
	}
	settings := spdy.RoundTripperConfig{TLS: secure, Proxier: config.Proxy}
	if terminal {
		settings.PingPeriod = terminalPing
	}
	plain, err := spdy.NewRoundTripperWithConfig(settings)
	if err != nil {
		return nil, nil, err
	}
	wrapped, err := rest.HTTPWrappersForConfig(config, plain)
	return wrapped, &upgrader{UpgradeRoundTripper: plain}, err
}

// NewConnection implements httpstream.UpgradeRoundTripper.
func (u *upgrader) NewConnection(response *http.Response) (httpstream.Connection, error) {
	conn, err := u.UpgradeRoundTripper.NewConnection(response)
	return connection{conn, &u.sawExitStatus}, err
}

type connection struct {
	httpstream.Connection
	sawExitStatus *atomic.Bool
}

// CreateStream implements httpstream.Connection.
func (c connection) CreateStream(headers http.Header) (httpstream.Stream, error) {
	stream, err := c.Connection.CreateStream(headers)
	if err == nil && headers.Get(corev1.StreamType) == corev1.StreamTypeError {
		stream = statusStream{stream, c.sawExitStatus}
	}
	return stream, err
}

type statusStream struct {
	httpstream.Stream
	sawExitStatus *atomic.Bool
}

func (s statusStream) Read(buffer []byte) (int, error) {
	n, err := s.Stream.Read(buffer)
	if n > 0 {
		s.sawExitStatus.Store(true)
	}
	return n, err
}
