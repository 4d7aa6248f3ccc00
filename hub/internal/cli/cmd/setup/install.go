// Package setup has the commands that add and remove the hub and its clusters.
package setup

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/broker/callout"
	"pennant.dev/pennant/hub/internal/cli/cmd/deploy"
	"pennant.dev/pennant/hub/internal/cli/install"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/session"
)

// Commands returns the commands that the help lists under "Set up".
func Commands(s *session.Session) []*cobra.Command {
	return []*cobra.Command{
		installCommand(s), joinCommand(s), deploy.UpgradeCommand(s), tokenCommand(s),
		decommissionCommand(s), uninstallCommand(s), brokerConfigCommand(s),
	}
}

func installCommand(s *session.Session) *cobra.Command {
	var o install.HubOptions
	cmd := &cobra.Command{
		Use:   "install --address URL --registry REGISTRY",
		Short: "Install or upgrade the hub on the current context",
		Long: `Install the pennant-hub chart on the current context.

Run it again to upgrade the hub or to change a value. Earlier values are kept.`,
		Example: `  # Behind a load balancer
  pennant install --address wss://hub.example.com --registry registry.example.com/pennant

  # On a node port, with images loaded into kind
  pennant install --address wss://172.18.0.2:30443 --registry localhost --set service.type=NodePort,service.nodePort=30443`,
		Args: session.Arguments(0, 0, "no arguments"),
		RunE: func(cmd *cobra.Command, _ []string) error { return runInstall(cmd.Context(), s, &o) },
	}
	cmd.Flags().StringSliceVar(&o.Addresses, "address", nil, "`URL` that agents dial, such as wss://hub.example.com (repeatable)")
	o.AddFlags(cmd.Flags(), "the hub is running, or with replicas=0 has stopped")
	return cmd
}

func runInstall(ctx context.Context, s *session.Session, o *install.HubOptions) error {
	cluster, err := kube.Connect(ctx, s.Target)
	if err != nil {
		return err
	}
	hub, err := install.PrepareHub(ctx, s, cluster, o)
	if err != nil {
		return err
	}
	if fmt.Sprint(hub.Values["replicas"]) == "0" {
		return install.StopHub(ctx, s, hub, o.WaitOptions)
	}
	if err := install.StartHub(ctx, s, hub, o.WaitOptions); err != nil {
		return err
	}
	// A hub that has yet to start has no CRDs, and so no clusters.
	if fleet, _ := cluster.Clusters(ctx, client.Limit(1)); len(fleet) > 0 {
		s.Next("look at the fleet", s.Suggest("status"))
	} else {
		s.Next("add a cluster", s.Suggest("join edge-1 --label env=prod --cluster-context CONTEXT"))
	}
	return nil
}

func brokerConfigCommand(s *session.Session) *cobra.Command {
	return &cobra.Command{
		Use:   "broker-config",
		Short: "Print the configuration for an external NATS cluster",
		Long: `Print what each server of an external NATS cluster must include, so that it asks the
hub whom to admit. Only a fleet that has outgrown one machine needs such a cluster.

The first run makes the hub's keys, in the Secret ` + callout.SecretName + `. The hub need not be
installed yet. What is printed holds only public keys, and is the same each time.`,
		Example: "  pennant broker-config > pennant.conf",
		Args:    session.Arguments(0, 0, "no arguments"),
		RunE:    func(cmd *cobra.Command, _ []string) error { return brokerConfig(cmd.Context(), s) },
	}
}

func brokerConfig(ctx context.Context, s *session.Session) error {
	cluster, err := kube.Connect(ctx, s.Target)
	if err != nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(s.Target.Namespace, kube.SystemNamespace)}}
	if hub := cluster.Program(ctx, charts.Hub); hub != nil {
		namespace.Name = hub.Namespace
	} else if apierrors.IsNotFound(cluster.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)) {
		if err := cluster.Create(ctx, namespace); err != nil {
			return fmt.Errorf("creating the hub's namespace: %w", err)
		}
	}
	keys, err := callout.Ensure(ctx, cluster, namespace.Name)
	if err != nil {
		return err
	}
	if _, err := io.WriteString(s.Out, keys.Config()); err != nil {
		return err
	}
	s.Say("The hub's keys are in Secret %s/%s of %s.", namespace.Name, callout.SecretName, cluster.Name)
	s.Next("include this in each server's configuration, start them, and point the hub at them",
		s.Suggest("install -n "+namespace.Name+" --address wss://nats.example.com --set "+
			"'nats.urls={tls://nats.example.com:4222},tls.secretName=NAME,service.type=ClusterIP'"))
	return nil
}
