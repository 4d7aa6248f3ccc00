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
	"pennant.dev/pennant/hub/internal/controller/preview"
	"pennant.dev/pennant/hub/internal/server/metrics"
	"pennant.dev/pennant/hub/internal/state"
	"pennant.dev/pennant/messaging"
	msgserver "pennant.dev/pennant/messaging/server"
)

// brokerRunner runs the broker, leader or not, and answers agents on it while leading.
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
func (w *brokerRunner) Start(ctx context.Context) error {
	// The keys come first, or an agent that is quick to connect would be told that it is unknown.
	err := w.keys.OnRevoke(ctx, func(cluster string) {
		if w.waitForStart(ctx) {
			w.broker.Kick(cluster)
		}
	})
	if err != nil {
		return err
	}
	err = w.sessions.OnClose(ctx, func(request types.UID) {
		if w.waitForStart(ctx) {
			w.broker.Kick(messaging.ExecUser(request))
		}
	})
	if err != nil {
		return err
	}
	w.broker, err = broker.Start(broker.Options{
		Listen:      w.listen,
		Peers:       w.replica.peers,
		External:    w.replica.external,
		Certificate: w.certificates.Certificate,
		KeyOf:       func(cluster string) string { return w.keys.KeyOf(ctx, cluster) },
		ExecGrant:   func(request types.UID, key string) (string, time.Time) { return w.sessions.Admit(ctx, request, key) },
		Log:         log.FromContext(ctx).WithName("broker"),
	})
	if err != nil {
		return err
	}
	defer w.broker.Close()
	close(w.started)
	if w.replica.external == nil {
		log.FromContext(ctx).Info("Listening for agents", "address", w.listen)
	} else {
		log.FromContext(ctx).Info("Admitting agents to the NATS cluster", "urls", w.replica.external.URLs)
	}
	w.certificates.Watch(ctx)
	return nil
}

func (w *brokerRunner) serve(ctx context.Context, fleet *state.Store, previews *preview.Handler, desk *access.Handler, registrar *enrol.Registrar) error {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithName("wire"))
	guarded := unlessHeld{PreviewHandler: previews, access: desk, registrar: registrar, held: fleet.Held}
	if err := msgserver.ServePreviews(ctx, w.broker.Conn, guarded); err != nil {
		return err
	}
	if err := msgserver.ServeAccess(ctx, w.broker.Conn, guarded); err != nil {
		return err
	}
	if err := msgserver.Serve(ctx, w.broker.Conn, metrics.Requests{Handler: heartbeatHandler{fleet, previews, desk}}, metrics.Enrolments{EnrolHandler: guarded}); err != nil {
		return err
	}
	fleet.Run(ctx)
	return nil
}

// heartbeatHandler adds to the reply to each heartbeat what else waits for the agent, which makes up for a lost nudge.
type heartbeatHandler struct {
	msgserver.Handler
	previews *preview.Handler
	access   *access.Handler
}

func (r heartbeatHandler) Heartbeat(ctx context.Context, cluster string, heartbeat messaging.Heartbeat) (messaging.HeartbeatResponse, error) {
	advice, err := r.Handler.Heartbeat(ctx, cluster, heartbeat)
	if heartbeat.Leading {
		advice.Preview, advice.Access = r.previews.Waiting(cluster), r.access.Behind(cluster, heartbeat.Access)
	}
	return advice, err
}

func (w *brokerRunner) waitForStart(ctx context.Context) bool {
	select {
	case <-w.started:
		return true
	case <-ctx.Done():
		return false
	}
}

// nudger returns a function that sends one kind of nudge. It may be called before the broker has started.
func (w *brokerRunner) nudger(send func(*nats.Conn, string) error) func(cluster string) {
	return func(cluster string) {
		select {
		case <-w.started:
			_ = send(w.broker.Conn, cluster) // the next heartbeat makes up for a lost one
		default:
		}
	}
}

func (w *brokerRunner) ready(*http.Request) error {
	select {
	case <-w.started:
		return w.broker.Ready()
	default:
		return errors.New("the broker has not started")
	}
}
