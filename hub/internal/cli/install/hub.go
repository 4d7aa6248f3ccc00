package install

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/messaging"
)

type HubOptions struct {
	Options
	Addresses []string
}

// PrepareHub checks all that can be checked before anything is written.
func PrepareHub(ctx context.Context, s *session.Session, cluster *kube.Cluster, o *HubOptions) (*Release, error) {
	for _, address := range o.Addresses {
		if _, err := messaging.ParseAddress(address); err != nil {
			return nil, fmt.Errorf("--address: %w", err)
		}
	}
	hub, err := Prepare(ctx, s, cluster, charts.Hub, &o.Options)
	if err != nil {
		return nil, err
	}
	if len(o.Addresses) > 0 {
		if err := unstructured.SetNestedStringSlice(hub.Values, o.Addresses, "addresses"); err != nil {
			return nil, err
		}
	}
	if hub.Values["addresses"] == nil {
		return nil, errors.New("--address must say where agents will reach the hub, as in --address wss://hub.example.com")
	}
	return hub, hub.RequireImage()
}

func StartHub(ctx context.Context, s *session.Session, hub *Release, o session.WaitOptions) error {
	if err := Apply(ctx, s, hub); err != nil {
		return err
	}
	if o.Wait {
		if err := s.Await(ctx, o.Timeout, hub.Starting); err != nil {
			return hub.WithLogHint(err)
		}
	}
	return describeRoute(ctx, s, hub)
}

// StopHub applies a release with no replicas. A backup that is taken once it has returned misses no write of the hub's.
func StopHub(ctx context.Context, s *session.Session, hub *Release, o session.WaitOptions) error {
	if err := Apply(ctx, s, hub); err != nil || !o.Wait {
		return err
	}
	err := s.Await(ctx, o.Timeout, func(ctx context.Context) (string, error) { return hub.cluster.Stopping(ctx, hub.namespace, hub.chart) })
	if err == nil {
		s.Say("The hub has stopped, and workloads keep running. To start it, run: %s", s.Suggest("install --set replicas=1"))
	}
	return err
}

// describeRoute names the one thing that the chart cannot arrange: that the addresses lead to the Service.
func describeRoute(ctx context.Context, s *session.Session, hub *Release) error {
	var service corev1.Service
	if err := hub.cluster.Get(ctx, client.ObjectKey{Namespace: hub.namespace, Name: hub.chart}, &service); err != nil {
		return fmt.Errorf("reading the hub's Service: %w", err)
	}
	port := service.Spec.Ports[0]
	route := fmt.Sprintf("port %d of Service %s (%s)", port.Port, service.Name, service.Spec.Type)
	if ingress := service.Status.LoadBalancer.Ingress; len(ingress) > 0 {
		route = fmt.Sprintf("port %d of the load balancer at %s%s", port.Port, ingress[0].Hostname, ingress[0].IP)
	} else if service.Spec.Type == corev1.ServiceTypeNodePort {
		route = fmt.Sprintf("port %d of a node", port.NodePort)
	}
	if urls, _, _ := unstructured.NestedStringSlice(hub.Values, "nats", "urls"); len(urls) > 0 {
		route = "the WebSocket port of the NATS servers"
	}
	addresses, _, _ := unstructured.NestedStringSlice(hub.Values, "addresses") // the chart's schema has passed them
	s.Say("Agents will dial %s, which must lead to %s.", strings.Join(addresses, " or "), route)
	return nil
}
