package server

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pennant.dev/pennant/hub/internal/controller/access"
	"pennant.dev/pennant/hub/internal/controller/enrol"
	"pennant.dev/pennant/hub/internal/controller/preview"
	"pennant.dev/pennant/hub/internal/server/metrics"
	"pennant.dev/pennant/hub/internal/state"
	"pennant.dev/pennant/hub/internal/state/hubhold"
	"pennant.dev/pennant/messaging"
	msgserver "pennant.dev/pennant/messaging/server"
)

var errHeld = messaging.Errorf(messaging.CodeUnavailable, "%s", hubhold.Explanation)

// handlers answer agents on the leader. Previews, access and enrolment are refused while the hub is held,
// because a cluster that was revoked after the backup may be connected then, and a deleted token may be in use.
type handlers struct {
	*state.Store
	previews  *preview.Handler
	access    *access.Handler
	registrar *enrol.Registrar
}

// serve subscribes to agents' requests, and answers them in the background until ctx ends.
func (h handlers) serve(ctx context.Context, conn *nats.Conn) error {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithName("wire"))
	return errors.Join(
		msgserver.ServePreviews(ctx, conn, h),
		msgserver.ServeAccess(ctx, conn, h),
		msgserver.Serve(ctx, conn, metrics.Requests{Handler: h}, metrics.Enrolments{EnrolHandler: h}),
	)
}

// Heartbeat also tells the agent of a preview or of access that waits for it, which makes up for a lost nudge.
func (h handlers) Heartbeat(ctx context.Context, cluster string, heartbeat messaging.Heartbeat) (messaging.HeartbeatResponse, error) {
	response, err := h.Store.Heartbeat(ctx, cluster, heartbeat)
	if heartbeat.Leading {
		response.Preview = h.previews.Waiting(cluster)
		response.Access = h.access.Behind(cluster, heartbeat.Access)
	}
	return response, err
}

func (h handlers) Preview(ctx context.Context, cluster string) messaging.Preview {
	if h.Held() {
		return messaging.Preview{}
	}
	return h.previews.Preview(ctx, cluster)
}

func (h handlers) PreviewBlob(ctx context.Context, cluster string, request messaging.PreviewBlobRequest) ([]byte, error) {
	if h.Held() {
		return nil, errHeld
	}
	return h.previews.PreviewBlob(ctx, cluster, request)
}

func (h handlers) Access(ctx context.Context, cluster, digest string, report messaging.AccessReport) (messaging.DesiredAccess, error) {
	if h.Held() {
		return messaging.DesiredAccess{}, errHeld
	}
	return h.access.Access(ctx, cluster, digest, report)
}

func (h handlers) Enrol(ctx context.Context, key string, request messaging.EnrolRequest) (messaging.Enrolment, error) {
	if h.Held() {
		return messaging.Enrolment{}, errHeld
	}
	return h.registrar.Enrol(ctx, key, request)
}

func (h handlers) PreviewAnswer(ctx context.Context, cluster string, answer messaging.PreviewAnswer) {
	h.previews.PreviewAnswer(ctx, cluster, answer)
}
