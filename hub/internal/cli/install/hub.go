package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/messaging"
)

type installOptions struct {
	setupOptions
	addresses []string
}

func (s *session) installCommand() *cobra.Command {
	var o installOptions
	cmd := &cobra.Command{
		Use:   "install --address URL --registry REGISTRY",
		Short: "Install or upgrade the hub on the current context",
		Long: `Install the pennant-hub chart on the current context.

Run it again to upgrade the hub or to change a value. Earlier values are kept.`,
		Example: `  # Behind a load balancer
  pennant install --address wss://hub.example.com --registry registry.example.com/pennant

  # On a node port, with images loaded into kind
  pennant install --address wss://172.18.0.2:30443 --registry localhost --set service.type=NodePort,service.nodePort=30443`,
		Args: arguments(0, 0, "no arguments"),
		RunE: func(cmd *cobra.Command, _ []string) error { return s.install(cmd.Context(), &o) },
	}
	cmd.Flags().StringSliceVar(&o.addresses, "address", nil, "`URL` that agents dial, such as wss://hub.example.com (repeatable)")
	o.addFlags(cmd.Flags(), "the hub is running, or with replicas=0 has stopped")
	return cmd
}

func (s *session) install(ctx context.Context, o *installOptions) error {
	cluster, err := kube.Connect(ctx, s.target)
	if err != nil {
		return err
	}
	hub, err := s.prepareHub(ctx, cluster, o)
	if err != nil {
		return err
	}
	if fmt.Sprint(hub.values["replicas"]) == "0" {
		return s.stopHub(ctx, hub, o.waiting)
	}
	if err := s.startHub(ctx, hub, o.waiting); err != nil {
		return err
	}
	// A hub that has yet to start has no CRDs, and so no clusters.
	var fleet fleetv1.ClusterList
	if cluster.List(ctx, &fleet, client.Limit(1)) == nil && len(fleet.Items) > 0 {
		s.next("look at the fleet", s.suggest("status"))
	} else {
		s.next("add a cluster", s.suggest("join edge-1 --label env=prod --cluster-context CONTEXT"))
	}
	return nil
}

// prepareHub checks all that can be checked before anything is written.
func (s *session) prepareHub(ctx context.Context, cluster *kube.Cluster, o *installOptions) (*setup, error) {
	for _, address := range o.addresses {
		if _, err := messaging.ParseAddress(address); err != nil {
			return nil, fmt.Errorf("--address: %w", err)
		}
	}
	hub, err := s.prepare(ctx, cluster, charts.Hub, &o.setupOptions)
	if err != nil {
		return nil, err
	}
	if len(o.addresses) > 0 {
		if err := unstructured.SetNestedStringSlice(hub.values, o.addresses, "addresses"); err != nil {
			return nil, err
		}
	}
	if hub.values["addresses"] == nil {
		return nil, errors.New("--address must say where agents will reach the hub, as in --address wss://hub.example.com")
	}
	return hub, hub.requireImage()
}

func (s *session) startHub(ctx context.Context, hub *setup, o waiting) error {
	if err := s.applySetup(ctx, hub); err != nil {
		return err
	}
	if o.wait {
		if err := s.await(ctx, o.timeout, hub.starting); err != nil {
			return hub.withLogHint(err)
		}
	}
	return s.describeRoute(ctx, hub)
}

// stopHub applies a release with no replicas. A backup that is taken once it has returned misses no write of the hub's.
func (s *session) stopHub(ctx context.Context, hub *setup, o waiting) error {
	if err := s.applySetup(ctx, hub); err != nil || !o.wait {
		return err
	}
	err := s.await(ctx, o.timeout, func(ctx context.Context) (string, error) { return hub.cluster.Stopping(ctx, hub.namespace, hub.chart) })
	if err == nil {
		s.say("The hub has stopped, and workloads keep running. To start it, run: %s", s.suggest("install --set replicas=1"))
	}
	return err
}

// describeRoute names the one thing that the chart cannot arrange: that the addresses lead to the Service.
func (s *session) describeRoute(ctx context.Context, hub *setup) error {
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
	if urls, _, _ := unstructured.NestedStringSlice(hub.values, "nats", "urls"); len(urls) > 0 {
		route = "the WebSocket port of the NATS servers"
	}
	addresses, _, _ := unstructured.NestedStringSlice(hub.values, "addresses") // the chart's schema has passed them
	s.say("Agents will dial %s, which must lead to %s.", strings.Join(addresses, " or "), route)
	return nil
}
