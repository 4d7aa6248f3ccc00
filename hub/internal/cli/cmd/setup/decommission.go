package setup

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/cli/view"
)

type decommissionOptions struct {
	deleteData, abandon, cancel bool
	timeout                     time.Duration
}

func decommissionCommand(s *session.Session) *cobra.Command {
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
		Args: session.Arguments(1, 1, "the name of one cluster"),
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, err := s.Hub(cmd.Context())
			if err != nil {
				return err
			}
			if o.cancel {
				return s.UpdateClusters(cmd.Context(), hub, args, cancelDecommission)
			}
			cluster, err := hub.GetCluster(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if begun := cluster.Spec.Decommission; begun != nil && !cmd.Flags().Changed("delete-data") {
				o.deleteData = begun.DeleteData
			}
			return decommission(cmd.Context(), s, hub, cluster, &o)
		},
	}
	cmd.Flags().BoolVar(&o.deleteData, "delete-data", false, "also delete every App's data, whatever its own removal.deleteData")
	cmd.Flags().BoolVar(&o.abandon, "abandon", false, "revoke the cluster now, and leave what is on it")
	cmd.Flags().BoolVar(&o.cancel, "cancel", false, "call off a decommission, so that the cluster gets its Apps again")
	cmd.Flags().BoolVarP(&s.Yes, "yes", "y", false, "do not ask first")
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

func decommission(ctx context.Context, s *session.Session, hub *kube.Cluster, cluster *fleetv1.Cluster, o *decommissionOptions) error {
	var apps fleetv1.AppList
	if err := hub.List(ctx, &apps); err != nil {
		return fmt.Errorf("listing Apps: %w", err)
	}
	ordered := kube.DependantsFirst(apps.Items, func(app, other fleetv1.App) bool { return kube.DependsOn(&app, &other) })
	// Nothing can have been installed on a cluster that never joined, and nothing there will answer.
	abandon := o.abandon || cluster.Spec.Identity.Key == ""
	plan := view.PlanDecommission(cluster, ordered, o.deleteData, abandon)
	plan.Write(s.Out)
	if err := s.Confirm(ctx, plan.Effect()); err != nil {
		return err
	}

	if !abandon {
		var err error
		if cluster, err = removeApps(ctx, s, hub, cluster, o); err != nil {
			return err
		}
	}
	if err := hub.Delete(ctx, cluster.DeepCopy(), client.Preconditions{UID: &cluster.UID}); client.IgnoreNotFound(err) != nil {
		return err
	}
	s.Announce(kube.ClusterKind.Name, cluster.Name, "revoked")
	if left := view.LeftOn(cluster); left != "" {
		s.Say("Left on it: %s.", left)
	}
	if !abandon {
		s.Next("remove its agent", "pennant uninstall agent --cluster-context CONTEXT")
	}
	return nil
}

// removeApps has the hub take every App off the cluster, and returns the cluster once it has.
func removeApps(
	ctx context.Context, s *session.Session, hub *kube.Cluster, planned *fleetv1.Cluster, o *decommissionOptions,
) (*fleetv1.Cluster, error) {
	replaced := fmt.Errorf("the decommission of %s was called off, or its Cluster replaced", planned.Name)
	cluster, err := hub.UpdateCluster(ctx, planned.Name, func(cluster *fleetv1.Cluster) error {
		if cluster.UID != planned.UID {
			return replaced
		}
		cluster.Spec.Decommission = &fleetv1.Decommission{DeleteData: o.deleteData}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = s.Await(ctx, o.timeout, func(ctx context.Context) (pending string, err error) {
		if cluster, err = hub.GetCluster(ctx, planned.Name); err != nil {
			return "", err
		}
		if cluster.UID != planned.UID || cluster.Spec.Decommission == nil {
			return "", replaced
		}
		return view.Decommissioning(cluster), nil
	})
	if session.TimedOut(err) {
		err = fmt.Errorf("%w\nThe removal goes on, and the cluster is not revoked. "+
			"Run this again to finish, or with --abandon to give up. See: %s",
			err, s.Suggest("explain --cluster "+planned.Name))
	}
	return cluster, err
}
