// Package endpoint announces the hub's addresses and CA pins: to agents in heartbeat responses, and to the CLI in a ConfigMap.
package endpoint

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pennant.dev/pennant/messaging"
)

const (
	// ConfigMap holds the endpoint, in the hub's namespace. Only the hub writes it.
	ConfigMap = "pennant-hub-endpoint"
	dataKey   = "endpoint.json"

	refreshInterval = time.Second
)

// Announcer keeps the current endpoint for heartbeat responses, and writes it to the ConfigMap. It runs on the leader.
type Announcer struct {
	// Client should read ConfigMaps from a cache.
	Client    client.Client
	Namespace string
	Endpoint  func() messaging.Endpoint

	current atomic.Pointer[announcement]
}

type announcement struct {
	endpoint messaging.Endpoint
	digest   string
}

// IfChanged returns the endpoint, or nil if the given digest matches it.
func (a *Announcer) IfChanged(digest string) *messaging.Endpoint {
	if current := a.current.Load(); current != nil && current.digest != digest {
		return &current.endpoint
	}
	return nil
}

// Start implements manager.Runnable.
func (a *Announcer) Start(ctx context.Context) error {
	var failing bool
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		endpoint := a.Endpoint()
		a.current.Store(&announcement{endpoint: endpoint, digest: endpoint.Digest()})
		err := a.publish(ctx, endpoint)
		if err != nil && !failing && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot publish the hub's endpoint; agents are still told of it", "configMap", ConfigMap)
		}
		failing = err != nil
	}, refreshInterval)
	return nil
}

func (a *Announcer) publish(ctx context.Context, endpoint messaging.Endpoint) error {
	published, err := Read(ctx, a.Client, a.Namespace)
	if err == nil && published.Digest() == endpoint.Digest() {
		return nil
	}
	encoded, err := json.Marshal(endpoint)
	if err != nil {
		return err
	}
	return a.Client.Apply(ctx, corev1apply.ConfigMap(ConfigMap, a.Namespace).WithData(map[string]string{dataKey: string(encoded)}),
		client.FieldOwner("pennant-hub"), client.ForceOwnership)
}

// Read returns the endpoint that the hub in a namespace last announced.
func Read(ctx context.Context, c client.Reader, namespace string) (messaging.Endpoint, error) {
	var endpoint messaging.Endpoint
	var published corev1.ConfigMap
	err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ConfigMap}, &published)
	if err == nil {
		err = json.Unmarshal([]byte(published.Data[dataKey]), &endpoint)
	}
	if err != nil {
		return endpoint, fmt.Errorf("reading the hub's endpoint in namespace %s: %w", namespace, err)
	}
	return endpoint, nil
}
