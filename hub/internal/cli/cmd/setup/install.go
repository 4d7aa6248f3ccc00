// Package setup has the commands that add and remove the hub and its clusters.
package setup

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/hub/internal/cli/cmd/deploy"
	"pennant.dev/pennant/hub/internal/cli/install"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/session"
)

// Commands returns the commands that the help lists under "Set up".
func Commands(s *session.Session) []*cobra.Command {
	return []*cobra.Command{installCommand(s), joinCommand(s), deploy.UpgradeCommand(s), tokenCommand(s), decommissionCommand(s), uninstallCommand(s), brokerConfigCommand(s)}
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
