package scripted

import (
	"cmp"
	"context"
	"slices"

	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

// handler implements msgserver.Handler and msgserver.EnrolHandler.
type handler struct{ *Hub }

func (w handler) Heartbeat(_ context.Context, _ string, beat messaging.Heartbeat) (messaging.HeartbeatResponse, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard.Beats++
	w.heard.Heartbeats[beat.Process] = beat
	w.heard.Custody = cmp.Or(beat.Credentials, w.heard.Custody)
	response := messaging.HeartbeatResponse{
		Interval: heartbeat, Report: beat.Reported != w.digest, Pull: true, RotateKey: w.script.Retire == w.script.Key,
	}
	if endpoint := w.script.Announce; endpoint != nil && endpoint.Digest() != w.heard.Custody.Endpoint {
		response.Endpoint = endpoint
	}
	return response, nil
}

func (w handler) Report(_ context.Context, _, digest string, report messaging.Report) (messaging.HeartbeatResponse, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if report.Amends != "" {
		if report.Amends != w.digest {
			return messaging.HeartbeatResponse{Interval: heartbeat, Report: true}, nil
		}
		// The sort is stable, so Compact keeps the newer of two entries for one App.
		all := slices.Concat(report.Installations, w.heard.Report.Installations)
		slices.SortStableFunc(all, func(a, b messaging.InstallationReport) int { return cmp.Compare(a.App.String(), b.App.String()) })
		report.Installations = slices.CompactFunc(all, func(a, b messaging.InstallationReport) bool { return a.App == b.App })
		report.Amends = ""
	}
	w.digest, w.heard.Report = digest, report
	return messaging.HeartbeatResponse{Interval: heartbeat}, nil
}

func (w handler) Desired(context.Context, string, messaging.DesiredRequest) (messaging.Desired, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard.Pulls++
	return w.script.Desired, nil
}

func (w handler) Blob(_ context.Context, _ string, request messaging.BlobRequest) (blob.Part, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	data, offered := w.script.Blobs[request.Digest]
	if !offered {
		return blob.Part{}, messaging.Errorf(messaging.CodeUnavailable, "not yet")
	}
	w.heard.Served[request.Digest]++
	return blob.Whole(data), nil
}

func (w handler) Enrol(_ context.Context, key string, request messaging.EnrolRequest) (messaging.Enrolment, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard.Enrolments++
	if w.secrets[request.TokenID] != request.Secret {
		return messaging.Enrolment{}, messaging.Errorf(messaging.CodeTokenInvalid, "this hub did not make the token")
	}
	w.heard.Name = request.Name
	switch {
	case key == w.script.Revoked:
		return messaging.Enrolment{}, messaging.Errorf(messaging.CodeKeyRevoked, "the key was revoked")
	case w.script.Pending:
		return messaging.Enrolment{Cluster: Cluster, Pending: true}, nil
	}
	w.script.Key = key
	if w.script.Enrol != nil {
		return messaging.Enrolment{Cluster: Cluster}, w.script.Enrol()
	}
	return messaging.Enrolment{Cluster: Cluster}, nil
}
