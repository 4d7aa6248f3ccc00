package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/helm"
)

type uninstallOptions struct {
	cluster kube.Target
	yes     bool
	timeout time.Duration
}

func (s *session) uninstallCommand() *cobra.Command {
	var o uninstallOptions
	cmd := &cobra.Command{
		Use:   "uninstall (hub | agent --cluster-context CONTEXT)",
		Short: "Remove the hub or an agent, and leave every workload running",
		Long: `Remove the hub from the current context, or the agent from a cluster. Every workload keeps running.

The CRDs, their objects and the keys stay, so installing again picks up where it left off.
The Apps lose the hub's finalizer, so that deleting them or their namespace does not hang.`,
		Example: `  pennant uninstall hub
  pennant uninstall agent --cluster-context kind-edge-1`,
		ValidArgs: []string{"hub", "agent"},
		Args:      arguments(1, 1, "hub or agent"),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch named := o.cluster != (kube.Target{}); {
			case args[0] == "hub" && !named:
				return s.uninstallHub(cmd.Context(), &o)
			case args[0] == "hub":
				return misuse(cmd, "pick the hub's cluster with --context or --kubeconfig")
			case args[0] != "agent":
				return misuse(cmd, "uninstall takes hub or agent; to uninstall an App, use 'pennant delete %s'", args[0])
			case !named:
				return misuse(cmd, "say which cluster's agent, with --cluster-context or --cluster-kubeconfig")
			}
			o.cluster.Kubeconfig = cmp.Or(o.cluster.Kubeconfig, s.target.Kubeconfig)
			return s.uninstallAgent(cmd.Context(), &o)
		},
	}
	cmd.Flags().StringVar(&o.cluster.Context, "cluster-context", "", "kubeconfig context of the agent's cluster")
	cmd.Flags().StringVar(&o.cluster.Kubeconfig, "cluster-kubeconfig", "", "kubeconfig `file` of the agent's cluster")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask first")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 5*time.Minute, "how long to wait for it to stop; 0 is for ever")
	return cmd
}

func (s *session) uninstallAgent(ctx context.Context, o *uninstallOptions) error {
	cluster, err := kube.Connect(ctx, o.cluster)
	if err != nil {
		return err
	}
	if _, err := s.removeProgram(ctx, cluster, charts.Agent, o); err != nil {
		return err
	}
	s.next("if the cluster has left the fleet for good, revoke its key", s.suggest("delete cluster NAME"))
	return nil
}

func (s *session) uninstallHub(ctx context.Context, o *uninstallOptions) error {
	cluster, err := kube.Connect(ctx, s.target)
	if err != nil {
		return err
	}
	removed, err := s.removeProgram(ctx, cluster, charts.Hub, o)
	if err != nil {
		return err
	}
	// A hub that was just removed has lost its rights, and so cannot give up its Lease.
	if !removed {
		err := s.await(ctx, o.timeout, func(ctx context.Context) (string, error) {
			if cluster.HubRunning(ctx) {
				return "waiting for the hub's Lease to lapse", nil
			}
			return "", nil
		})
		if err != nil {
			return err
		}
	}
	if err := s.releaseRequests(ctx, cluster); err != nil {
		return err
	}
	return s.releaseApps(ctx, cluster)
}

// removeProgram uninstalls one of Pennant's own charts, if it is there, and waits for its pod to go.
func (s *session) removeProgram(ctx context.Context, cluster *kube.Cluster, chart string, o *uninstallOptions) (removed bool, err error) {
	namespace, running := cmp.Or(s.target.Namespace, kube.SystemNamespace), cluster.Program(ctx, chart)
	if running != nil {
		namespace = running.Namespace
	}
	release, err := helm.OpenRelease(cluster.Config, namespace, chart)
	switch {
	case err != nil:
		return false, err
	case !release.Exists() && running != nil:
		return false, fmt.Errorf("the Deployment %s/%s is not from a Helm release of that name; remove it the way it was installed, then run this again",
			namespace, chart)
	case !release.Exists():
		s.say("There is no %s on %s.", chart, cluster.Name)
		return false, nil
	case !o.yes:
		if err := s.confirm(ctx, []string{fmt.Sprintf("remove %s from %s, leaving every workload running", chart, cluster.Name)}); err != nil {
			return false, err
		}
	}
	if err := release.Uninstall(); err != nil {
		return false, fmt.Errorf("uninstalling %s from %s: %w", chart, cluster.Name, err)
	}
	s.say("Uninstalled %s from %s. Its workloads keep running.", chart, cluster.Name)
	return true, s.await(ctx, o.timeout, func(ctx context.Context) (string, error) {
		return cluster.Stopping(ctx, namespace, chart)
	})
}

// releaseApps takes off the finalizer that no hub is left to act on. A new hub puts it back.
func (s *session) releaseApps(ctx context.Context, cluster *kube.Cluster) error {
	var apps fleetv1.AppList
	if err := cluster.List(ctx, &apps); meta.IsNoMatchError(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("listing Apps: %w", err)
	}
	for i := range apps.Items {
		app := &apps.Items[i]
		if !controllerutil.ContainsFinalizer(app, fleetv1.FinalizerUninstall) {
			continue
		}
		_, err := amend(ctx, cluster, client.ObjectKeyFromObject(app), func(app *fleetv1.App) error {
			controllerutil.RemoveFinalizer(app, fleetv1.FinalizerUninstall)
			return nil
		})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("removing the finalizer of %s: %w", app.Reference(), err)
		}
		if app.DeletionTimestamp != nil {
			s.say("warning: %s was being deleted, and may still run on some clusters.", app.Reference())
		}
	}
	s.say("The Apps and Clusters stay, and deleting them now uninstalls nothing.")
	s.next("if the hub is gone for good, delete them with their CRDs",
		"kubectl get crd -o name | grep '[.]"+fleetv1.GroupVersion.Group+"$' | xargs kubectl delete")
	return nil
}
