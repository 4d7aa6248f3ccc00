// Package clusterapi watches Clusters and writes their statuses. A change to a fleet-wide App passes every Cluster through
// both calls, and the standard client would spend a third of the hub's CPU time on reading their JSON again and again.
package clusterapi

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

const (
	resource     = "clusters"
	metadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
)

// Client makes those calls.
type Client struct{ rest rest.Interface }

// New returns a Client.
func New(config *rest.Config) (Client, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/apis", &fleetv1.GroupVersion, scheme.Codecs.WithoutConversion()
	config.ContentType = runtime.ContentTypeJSON
	client, err := rest.RESTClientFor(config)
	return Client{client}, err
}

// UpdateStatus stores a Cluster's status, and does not ask for the result. The watch brings that.
func (c Client) UpdateStatus(ctx context.Context, cluster fleetv1.Cluster) error {
	cluster.SetGroupVersionKind(fleetv1.GroupVersion.WithKind("Cluster"))
	body, err := json.Marshal(&cluster)
	if err != nil {
		return err
	}
	return c.rest.Put().Resource(resource).Name(cluster.Name).SubResource("status").
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", metadataOnly).Body(body).Do(ctx).Error()
}

// Watch watches all Clusters. It decodes each event once.
func (c Client) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	stream, err := c.rest.Get().Resource(resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream(ctx)
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(&eventDecoder{stream: stream, events: json.NewDecoder(stream)}, reporter), nil
}

type eventDecoder struct {
	stream io.Closer
	events *json.Decoder
	// entries is how many the last Cluster had. The next likely has as many, and growing their list would allocate it three times over.
	entries int
}

func (d *eventDecoder) Close() { _ = d.stream.Close() }

func (d *eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object struct {
			fleetv1.Cluster
			// The object of an error event is a metav1.Status.
			Code    int32               `json:"code"`
			Reason  metav1.StatusReason `json:"reason"`
			Message string              `json:"message"`
		} `json:"object"`
	}
	event.Object.Status.Apps = slices.Grow(event.Object.Status.Apps, d.entries)
	err := d.events.Decode(&event)
	d.entries = len(event.Object.Status.Apps)
	if object := &event.Object; event.Type == watch.Error { // err then only says that its status is not a Cluster's
		status := &metav1.Status{Status: metav1.StatusFailure, Code: object.Code, Reason: object.Reason, Message: object.Message}
		return watch.Error, status, nil
	}
	return event.Type, &event.Object.Cluster, err
}
