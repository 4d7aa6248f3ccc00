package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	controllers "sigs.k8s.io/controller-runtime/pkg/metrics"

	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
	msgserver "pennant.dev/pennant/messaging/server"
)

var (
	requests = promauto.With(controllers.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "pennant_hub_requests_total", Help: "Requests from agents, by result: OK, the code of a refusal, or Error.",
	}, []string{"verb", "result"})
	requestTime = promauto.With(controllers.Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name: "pennant_hub_request_duration_seconds", Help: "The time that the hub takes to work out a reply.",
		Buckets: prometheus.ExponentialBuckets(0.0001, 4, 9),
	}, []string{"verb"})
)

// measured counts and times one request.
func measured[Reply any](verb string, answer func() (Reply, error)) (Reply, error) {
	began := time.Now()
	reply, err := answer()
	requestTime.WithLabelValues(verb).Observe(time.Since(began).Seconds())

	result := "OK"
	if code := messaging.CodeOf(err); code != "" {
		result = string(code)
	} else if err != nil {
		result = "Error"
	}
	requests.WithLabelValues(verb, result).Inc()
	return reply, err
}

// Requests counts and times the requests that a handler answers.
type Requests struct{ msgserver.Handler }

// Heartbeat implements msgserver.Handler.
func (h Requests) Heartbeat(ctx context.Context, cluster string, heartbeat messaging.Heartbeat) (messaging.HeartbeatResponse, error) {
	return measured("heartbeat", func() (messaging.HeartbeatResponse, error) { return h.Handler.Heartbeat(ctx, cluster, heartbeat) })
}

// Report implements msgserver.Handler.
func (h Requests) Report(ctx context.Context, cluster, digest string, report messaging.Report) (messaging.HeartbeatResponse, error) {
	return measured("report", func() (messaging.HeartbeatResponse, error) { return h.Handler.Report(ctx, cluster, digest, report) })
}

// Desired implements msgserver.Handler.
func (h Requests) Desired(ctx context.Context, cluster string, request messaging.DesiredRequest) (messaging.Desired, error) {
	return measured("desired", func() (messaging.Desired, error) { return h.Handler.Desired(ctx, cluster, request) })
}

// Blob implements msgserver.Handler.
func (h Requests) Blob(ctx context.Context, cluster string, request messaging.BlobRequest) (blob.Part, error) {
	return measured("blob", func() (blob.Part, error) { return h.Handler.Blob(ctx, cluster, request) })
}

// Enrolments counts and times enrolments.
type Enrolments struct{ msgserver.EnrolHandler }

// Enrol implements msgserver.EnrolHandler.
func (r Enrolments) Enrol(ctx context.Context, key string, request messaging.EnrolRequest) (messaging.Enrolment, error) {
	return measured("enrol", func() (messaging.Enrolment, error) { return r.EnrolHandler.Enrol(ctx, key, request) })
}
