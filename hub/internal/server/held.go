package server

import (
	"context"

	"pennant.dev/pennant/hub/internal/state/hubhold"
	"pennant.dev/pennant/messaging"
	msgserver "pennant.dev/pennant/messaging/server"
)

var errHeld = messaging.Errorf(messaging.CodeUnavailable, "%s", hubhold.Explanation)

// unlessHeld answers for previews, access and enrolment, but not while the hub is held.
// A cluster that was revoked after the backup may be connected then, and a deleted token may be in use.
type unlessHeld struct {
	msgserver.PreviewHandler
	access    msgserver.AccessHandler
	registrar msgserver.EnrolHandler
	held      func() bool
}

func (u unlessHeld) Preview(ctx context.Context, cluster string) messaging.Preview {
	if u.held() {
		return messaging.Preview{}
	}
	return u.PreviewHandler.Preview(ctx, cluster)
}

func (u unlessHeld) PreviewBlob(ctx context.Context, cluster string, request messaging.PreviewBlobRequest) ([]byte, error) {
	if u.held() {
		return nil, errHeld
	}
	return u.PreviewHandler.PreviewBlob(ctx, cluster, request)
}

func (u unlessHeld) Access(ctx context.Context, cluster, digest string, report messaging.AccessReport) (messaging.DesiredAccess, error) {
	if u.held() {
		return messaging.DesiredAccess{}, errHeld
	}
	return u.access.Access(ctx, cluster, digest, report)
}

func (u unlessHeld) Enrol(ctx context.Context, key string, request messaging.EnrolRequest) (messaging.Enrolment, error) {
	if u.held() {
		return messaging.Enrolment{}, errHeld
	}
	return u.registrar.Enrol(ctx, key, request)
}
