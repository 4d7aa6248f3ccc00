package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/report"
)

type decommissionOptions struct {
	deleteData, abandon, cancel, yes bool
	timeout                          time.Duration
}

func (s *session) decommissionCommand() *cobra.Command {
	var o decommissionOptions
	cmd := &cobra.Command{
		Use:   "decommission CLUSTER",
		Short: "Take every App off a cluster, in order, and then revoke it",
		Long: `Show what will go and what will be kept, take every App off a cluster, dependants first, and then revoke it.

The hub goes on with the removal if this command is interrupted; run it again to finish.`,
		Example: `  pennant decommission edge-3

  # With its volumes, CRDs and NATS streams
  pennant decommission edge-3 --delete-data

  # It will never be heard from again
  pennant decommission edge-3 --abandon`,
		Args: arguments(1, 1, "the name of one cluster"),
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, err := s.hub(cmd.Context())
			if err != nil {
				return err
			}
			if o.cancel {
				return s.holdEach(cmd.Context(), hub, args, cancelDecommission)
			}
			cluster, err := getCluster(cmd.Context(), hub, args[0])
			if err != nil {
				return err
			}
			if begun := cluster.Spec.Decommission; begun != nil && !cmd.Flags().Changed("delete-data") {
				o.deleteData = begun.DeleteData
			}
			return s.decommission(cmd.Context(), hub, cluster, &o)
		},
	}
	cmd.Flags().BoolVar(&o.deleteData, "delete-data", false, "also delete every App's data, whatever its own removal.deleteData")
	cmd.Flags().BoolVar(&o.abandon, "abandon", false, "revoke the cluster now, and leave what is on it")
	cmd.Flags().BoolVar(&o.cancel, "cancel", false, "call off a decommission, so that the cluster gets its Apps again")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask first")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 30*time.Minute, "how long to wait; 0 is for ever")
	cmd.MarkFlagsMutuallyExclusive("delete-data", "abandon", "cancel")
	return cmd
}

func cancelDecommission(cluster *fleetv1.Cluster) (string, error) {
	if cluster.Spec.Decommission == nil {
		return "unchanged: it is not being decommissioned", nil
	}
	cluster.Spec.Decommission = nil
	return "is no longer being decommissioned", nil
}

func (s *session) decommission(ctx context.Context, hub *kube.Cluster, cluster *fleetv1.Cluster, o *decommissionOptions) error {
	var apps fleetv1.AppList
	if err := hub.List(ctx, &apps); err != nil {
		return fmt.Errorf("listing Apps: %w", err)
	}
	ordered := dependantsFirst(apps.Items, func(app, other fleetv1.App) bool { return dependsOn(&app, &other) })
	// Nothing can have been installed on a cluster that never joined, and nothing there will answer.
	abandon := o.abandon || cluster.Spec.Identity.Key == ""
	plan := report.PlanDecommission(cluster, ordered, o.deleteData, abandon)
	plan.Write(s.out)
	if !o.yes {
		if err := s.confirm(ctx, []string{plan.Effect()}); err != nil {
			return err
		}
	}

	if !abandon {
		var err error
		if cluster, err = s.empty(ctx, hub, cluster, o); err != nil {
			return err
		}
	}
	if err := hub.Delete(ctx, cluster.DeepCopy(), client.Preconditions{UID: &cluster.UID}); client.IgnoreNotFound(err) != nil {
		return err
	}
	s.announce(clusterKind.name, cluster.Name, "revoked")
	if left := report.LeftOn(cluster); left != "" {
		s.say("Left on it: %s.", left)
	}
	if !abandon {
		s.next("remove its agent", "pennant uninstall agent --cluster-context CONTEXT")
	}
	return nil
}

// empty has the hub take every App off the cluster, and returns the cluster once it has.
func (s *session) empty(ctx context.Context, hub *kube.Cluster, planned *fleetv1.Cluster, o *decommissionOptions) (*fleetv1.Cluster, error) {
	replaced := fmt.Errorf("the decommission of %s was called off, or its Cluster replaced", planned.Name)
	cluster, err := amendCluster(ctx, hub, planned.Name, func(cluster *fleetv1.Cluster) error {
		if cluster.UID != planned.UID {
			return replaced
		}
		cluster.Spec.Decommission = &fleetv1.Decommission{DeleteData: o.deleteData}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = s.await(ctx, o.timeout, func(ctx context.Context) (pending string, err error) {
		if cluster, err = getCluster(ctx, hub, planned.Name); err != nil {
			return "", err
		}
		if cluster.UID != planned.UID || cluster.Spec.Decommission == nil {
			return "", replaced
		}
		return report.Decommissioning(cluster), nil
	})
	if timedOut(err) {
		err = fmt.Errorf("%w\nThe removal goes on, and the cluster is not revoked. Run this again to finish, or with --abandon to give up. See: %s",
			err, s.suggest("explain --cluster "+planned.Name))
	}
	return cluster, err
}
