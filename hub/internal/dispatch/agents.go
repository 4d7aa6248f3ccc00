package dispatch

import (
	"cmp"
	"context"
	"slices"

	"pennant.dev/pennant/hub/internal/presence"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
	msgserver "pennant.dev/pennant/messaging/server"
)

// rideAlong is how many bytes of content go with desired state, and so save a
// round trip. A slow link carries that much as easily as one chunk.
const rideAlong = 96 << 10

var _ msgserver.Handler = (*Fleet)(nil)

// lock returns a cluster's member, locked.
func (f *Fleet) lock(cluster string) (*member, error) {
	m := f.member(cluster)
	if m == nil {
		return nil, messaging.Errorf(messaging.CodeUnavailable, "the hub has not taken in cluster %s yet", cluster)
	}
	m.mu.Lock()
	return m, nil
}

// advise returns what an agent should do next. The caller holds the member's lock.
func (f *Fleet) advise(m *member) messaging.HeartbeatResponse {
	size := f.Size()
	return messaging.HeartbeatResponse{
		Interval: presence.Interval(m.cluster, f.Interval, size),
		Spread:   presence.Spread(size),
		Pull:     m.reported != "" && m.outstanding(),
	}
}

// Heartbeat implements msgserver.Handler.
func (f *Fleet) Heartbeat(ctx context.Context, cluster string, heartbeat messaging.Heartbeat) (messaging.HeartbeatResponse, error) {
	m, err := f.lock(cluster)
	if err != nil {
		return messaging.HeartbeatResponse{}, err
	}
	defer m.mu.Unlock()

	before := m.presence.State
	m.presence.Beat(heartbeat, presence.Interval(m.cluster, f.Interval, f.Size()), f.Clock.Now())
	if m.presence.State != before {
		f.reconsider(ctx, m)
	}
	advice := f.advise(m)
	advice.Report = heartbeat.Leading && heartbeat.Reported != m.reported
	advice.Pull = heartbeat.Leading && advice.Pull
	f.brief(m, heartbeat, &advice)
	return advice, nil
}

// Report implements msgserver.Handler.
func (f *Fleet) Report(ctx context.Context, cluster, digest string, report messaging.Report) (messaging.HeartbeatResponse, error) {
	m, err := f.lock(cluster)
	if err != nil {
		return messaging.HeartbeatResponse{}, err
	}
	defer m.mu.Unlock()

	switch {
	case m.presence.Conflict:
		return messaging.HeartbeatResponse{}, errConflict
	case digest == m.reported:
	case report.Amends != "":
		f.amend(ctx, m, digest, report)
	default:
		first := m.reported == ""
		m.take(digest, report)
		f.planAll(ctx, m)
		f.ClusterChanged(cluster, false)
		if first { // a rollout may be waiting to hear from it, even if it has no news
			f.appsChanged(m)
		}
	}
	advice := f.advise(m)
	advice.Report, advice.MayAmend = digest != m.reported, true
	return advice, nil
}

// amend ignores a report that amends one that the hub does not hold. Nor may amendments
// add up to more than a whole report can list. Either way the agent is asked for a whole one.
func (f *Fleet) amend(ctx context.Context, m *member, digest string, report messaging.Report) {
	if report.Amends != m.reported || len(m.slots)+len(report.Installations) > 2*messaging.MaxApps {
		return
	}
	m.reported = digest
	for _, installation := range report.Installations {
		m.hold(installation)
		f.plan(ctx, m, installation.App, nil)
	}
}

// Desired implements msgserver.Handler. It answers only against the agent's own
// latest report: a restored hub's stored picture could make it send a downgrade.
func (f *Fleet) Desired(ctx context.Context, cluster string, request messaging.DesiredRequest) (messaging.Desired, error) {
	var desired messaging.Desired
	m, err := f.lock(cluster)
	if err != nil {
		return desired, err
	}
	defer m.mu.Unlock()
	if m.reported == "" || request.Reported != m.reported {
		return desired, messaging.Errorf(messaging.CodeReportFirst, "the hub does not hold that report")
	}

	desired.Lull = f.Rush()
	fresh, room := m.fresh, rideAlong
	m.fresh, m.withdrawn = rendering{}, false
	for _, app := range m.apps((*slot).desired) {
		switch slot := m.slots[app]; {
		case slot.step.Remove != nil:
			desired.Removals = append(desired.Removals, *slot.step.Remove)
		case slot.step.Assign != nil:
			assignment := *slot.step.Assign
			if content, ok := slot.assigned(); ok && slot.step.Outstanding {
				encoded := fresh.encoded
				if fresh.digest != content.Digest {
					encoded = content.bytes(ctx, f.Cache)
				}
				if len(encoded) <= room {
					assignment.Content, room = encoded, room-len(encoded)
				}
			}
			slot.unsent = false
			desired.Assignments = append(desired.Assignments, assignment)
		}
	}
	return desired, nil
}

// Blob implements msgserver.Handler. A cluster gets only what it has been assigned.
func (f *Fleet) Blob(ctx context.Context, cluster string, request messaging.BlobRequest) (blob.Part, error) {
	m, err := f.lock(cluster)
	if err != nil {
		return blob.Part{}, err
	}
	s := *cmp.Or(m.slots[request.App], &slot{})
	reported := m.reported != ""
	m.mu.Unlock()

	switch content, assigned := s.assigned(); {
	case assigned && slices.Contains(content.blobs, request.Digest):
		return f.archives.get(ctx, request.App.Namespace, request.Digest, request.Offset)
	case assigned && request.Digest == content.Digest:
		if encoded := content.bytes(ctx, f.Cache); encoded != nil {
			return blob.Whole(encoded), nil
		}
	case !reported || s.target == loading:
		return blob.Part{}, messaging.Errorf(messaging.CodeUnavailable, "the hub does not know yet what this cluster should run")
	}
	return blob.Part{}, messaging.Errorf(messaging.CodeNotFound, "that content is not assigned to cluster %s", cluster)
}
