//go:build kind

package kind

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
)

// forwarder dials any pod of a namespace, as `kubectl port-forward` would let a user.
type forwarder struct{ cluster, namespace string }

// forwarded ends its forwarding when it is closed.
type forwarded struct {
	net.Conn
	stop context.CancelFunc
}

func (c *forwarded) Close() error {
	defer c.stop()
	return c.Conn.Close()
}

func (d forwarder) Dial(network, _ string) (net.Conn, error) {
	ctx, stop := context.WithCancel(context.Background())
	address, err := d.forward(ctx)
	if err != nil {
		stop()
		return nil, err
	}
	conn, err := net.Dial(network, address)
	if err != nil {
		stop()
		return nil, err
	}
	return &forwarded{conn, stop}, nil
}

func (d forwarder) forward(ctx context.Context) (string, error) {
	lives, err := pods(ctx, d.cluster, d.namespace)
	if len(lives) == 0 {
		return "", errors.Join(err, errors.New("there are no pods"))
	}
	config := f.Cluster(d.cluster).Config
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return "", err
	}
	endpoint, err := url.Parse(fmt.Sprintf("%s/api/v1/namespaces/%s/pods/%[2]s-%d/portforward",
		config.Host, d.namespace, rand.IntN(len(lives))))
	if err != nil {
		return "", err
	}
	ready, failed := make(chan struct{}), make(chan error, 1)
	dialer := spdy.NewDialer(upgrader, &http.Client{Transport: transport}, http.MethodPost, endpoint)
	tunnel, err := portforward.NewOnAddresses(dialer, []string{"127.0.0.1"}, []string{":4222"}, ctx.Done(), ready, io.Discard, io.Discard)
	if err != nil {
		return "", err
	}
	go func() { failed <- tunnel.ForwardPorts() }()
	select {
	case err := <-failed:
		return "", fmt.Errorf("forwarding a port: %w", err)
	case <-ready:
	}
	ports, err := tunnel.GetPorts()
	if err != nil {
		return "", err
	}
	return fmt.Sprint("127.0.0.1:", ports[0].Local), nil
}

// dialNATS connects to the NATS App of that name, and reconnects for as long as it takes.
func dialNATS(cluster, name string, options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect("nats://127.0.0.1", append(options, nats.SetCustomDialer(forwarder{cluster, name}),
		nats.Timeout(10*time.Second), nats.MaxReconnects(-1),
		nats.ReconnectWait(200*time.Millisecond), nats.PingInterval(2*time.Second))...)
}

// connectNATS leaves it to the caller to close the connection, which may serve several specs.
func connectNATS(cluster, name string, options ...nats.Option) jetstream.JetStream {
	var conn *nats.Conn
	EventuallyWithOffset(1, func() (err error) {
		conn, err = dialNATS(cluster, name, options...)
		return err
	}).Should(Succeed())
	js, err := jetstream.New(conn)
	ExpectWithOffset(1, err).NotTo(HaveOccurred())
	return js
}
