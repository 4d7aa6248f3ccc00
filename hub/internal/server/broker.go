package server

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pennant.dev/pennant/hub/internal/broker"
	"pennant.dev/pennant/hub/internal/broker/certificate"
	"pennant.dev/pennant/hub/internal/controller/access"
	"pennant.dev/pennant/hub/internal/controller/enrol"
	"pennant.dev/pennant/messaging"
)

// brokerRunner runs the broker on every replica, and closes the connections of keys that are revoked.
type brokerRunner struct {
	listen       string
	replica      *replica
	certificates *certificate.Server
	keys         *enrol.Keyring
	sessions     access.SessionAuthorizer

	started chan struct{}
	broker  *broker.Broker // set once started is closed
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*brokerRunner) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (r *brokerRunner) Start(ctx context.Context) error {
	// The keys come first, or an agent that is quick to connect would be told that it is unknown.
	err := r.keys.OnRevoke(ctx, func(cluster string) {
		if r.waitForStart(ctx) {
			r.broker.Kick(cluster)
		}
	})
	if err != nil {
		return err
	}
	err = r.sessions.OnClose(ctx, func(request types.UID) {
		if r.waitForStart(ctx) {
			r.broker.Kick(messaging.ExecUser(request))
		}
	})
	if err != nil {
		return err
	}
	r.broker, err = broker.Start(broker.Options{
		Listen:      r.listen,
		Peers:       r.replica.peers,
		External:    r.replica.external,
		Certificate: r.certificates.Certificate,
		KeyOf:       func(cluster string) string { return r.keys.KeyOf(ctx, cluster) },
		ExecGrant:   func(request types.UID, key string) (string, time.Time) { return r.sessions.Admit(ctx, request, key) },
		Log:         log.FromContext(ctx).WithName("broker"),
	})
	if err != nil {
		return err
	}
	defer r.broker.Close()
	close(r.started)
	if r.replica.external == nil {
		log.FromContext(ctx).Info("Listening for agents", "address", r.listen)
	} else {
		log.FromContext(ctx).Info("Admitting agents to the NATS cluster", "urls", r.replica.external.URLs)
	}
	r.certificates.Watch(ctx)
	return nil
}

func (r *brokerRunner) waitForStart(ctx context.Context) bool {
	select {
	case <-r.started:
		return true
	case <-ctx.Done():
		return false
	}
}

// nudger returns a function that sends one kind of nudge. It may be called before the broker has started.
func (r *brokerRunner) nudger(send func(*nats.Conn, string) error) func(cluster string) {
	return func(cluster string) {
		select {
		case <-r.started:
			_ = send(r.broker.Conn, cluster) // the next heartbeat makes up for a lost one
		default:
		}
	}
}

func (r *brokerRunner) ready(*http.Request) error {
	select {
	case <-r.started:
		return r.broker.Ready()
	default:
		return errors.New("the broker has not started")
	}
}
