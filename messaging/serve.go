package messaging

import (
	"context"
	"strconv"

	"github.com/nats-io/nats.go"

	"pennant.dev/pennant/messaging/blob"
)

// Hub answers agents. The name of the cluster comes from the subject, which the
// broker has checked, and never from the message.
type Hub interface {
	Heartbeat(ctx context.Context, cluster string, heartbeat Heartbeat) (Advice, error)
	// Report takes a report, and the digest that the agent will name it by.
	Report(ctx context.Context, cluster, digest string, report Report) (Advice, error)
	Desired(ctx context.Context, cluster string, request DesiredRequest) (Desired, error)
	// Blob returns the part of a blob that holds the request's offset, if the blob belongs to the cluster's own state.
	Blob(ctx context.Context, cluster string, request BlobRequest) (blob.Part, error)
}

// Registrar enrols agents.
type Registrar interface {
	Enrol(ctx context.Context, key string, request EnrolRequest) (Enrolment, error)
}

// Serve is the hub's end of the wire. It returns once it is listening, and
// answers until ctx ends.
func Serve(ctx context.Context, conn *nats.Conn, hub Hub, registrar Registrar) error {
	anyCluster := clusterScope("*")
	return listen(ctx, conn, map[string]handler{
		anyCluster.on(verbHeartbeat):  jsonHandler(hub.Heartbeat),
		anyCluster.on(verbReport):     reportHandler(hub),
		anyCluster.on(verbDesired):    desiredHandler(hub),
		anyCluster.on(verbBlob):       blobHandler(hub),
		enrolScope("*").on(verbEnrol): jsonHandler(registrar.Enrol),
	})
}

// Nudge tells a cluster's agent to ask for desired state now. It may be lost.
func Nudge(conn *nats.Conn, cluster string) error {
	return conn.Publish(clusterScope(cluster).nudge(), nil)
}

func jsonHandler[Request, Reply any](handle func(context.Context, string, Request) (Reply, error)) handler {
	return func(ctx context.Context, party string, body []byte) (*nats.Msg, error) {
		request, err := decode[Request](body)
		if err != nil {
			return nil, err
		}
		reply, err := handle(ctx, party, request)
		return &nats.Msg{Data: encode(reply)}, err
	}
}

func reportHandler(hub Hub) handler {
	return func(ctx context.Context, cluster string, body []byte) (*nats.Msg, error) {
		return jsonHandler(func(ctx context.Context, cluster string, report Report) (Advice, error) {
			if err := report.admit(); err != nil {
				return Advice{}, Errorf(CodeInvalid, "%v", err)
			}
			return hub.Report(ctx, cluster, shortDigest(body), report)
		})(ctx, cluster, body)
	}
}

func desiredHandler(hub Hub) handler {
	return jsonHandler(func(ctx context.Context, cluster string, request DesiredRequest) (Desired, error) {
		desired, err := hub.Desired(ctx, cluster, request)
		return desired.within(request.Limit), err
	})
}

func blobHandler(hub Hub) handler {
	return func(ctx context.Context, cluster string, body []byte) (*nats.Msg, error) {
		request, err := decode[BlobRequest](body)
		if err != nil {
			return nil, err
		}
		part, err := hub.Blob(ctx, cluster, request)
		if err != nil {
			return nil, err
		}
		return chunkReply(part, request.Offset, request.Limit)
	}
}

func chunkReply(part blob.Part, offset, limit int) (*nats.Msg, error) {
	chunk, err := part.Cut(offset)
	if err != nil {
		return nil, Errorf(CodeInvalid, "%v", err)
	}
	if limit > 0 {
		chunk.Data = chunk.Data[:min(len(chunk.Data), limit)]
	}
	return &nats.Msg{Header: nats.Header{headerSize: {strconv.Itoa(chunk.Size)}}, Data: chunk.Data}, nil
}
