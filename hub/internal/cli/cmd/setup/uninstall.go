package setup

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/source/helm"
)

type uninstallOptions struct {
	cluster kube.Target
	timeout time.Duration
}

func uninstallCommand(s *session.Session) *cobra.Command {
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
		Args:      session.Arguments(1, 1, "hub or agent"),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch named := o.cluster != (kube.Target{}); {
			case args[0] == "hub" && !named:
				return uninstallHub(cmd.Context(), s, &o)
			case args[0] == "hub":
				return session.Misuse(cmd, "pick the hub's cluster with --context or --kubeconfig")
			case args[0] != "agent":
				return session.Misuse(cmd, "uninstall takes hub or agent; to uninstall an App, use 'pennant delete %s'", args[0])
			case !named:
				return session.Misuse(cmd, "say which cluster's agent, with --cluster-context or --cluster-kubeconfig")
			}
			o.cluster.Kubeconfig = cmp.Or(o.cluster.Kubeconfig, s.Target.Kubeconfig)
			return uninstallAgent(cmd.Context(), s, &o)
		},
	}
	cmd.Flags().StringVar(&o.cluster.Context, "cluster-context", "", "kubeconfig context of the agent's cluster")
	cmd.Flags().StringVar(&o.cluster.Kubeconfig, "cluster-kubeconfig", "", "kubeconfig `file` of the agent's cluster")
	cmd.Flags().BoolVarP(&s.Yes, "yes", "y", false, "do not ask first")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 5*time.Minute, "how long to wait for it to stop; 0 is for ever")
	return cmd
}

func uninstallAgent(ctx context.Context, s *session.Session, o *uninstallOptions) error {
	cluster, err := kube.Connect(ctx, o.cluster)
	if err != nil {
		return err
	}
	namespace, _ := findProgram(ctx, s, cluster, charts.Agent)
	if _, err := removeProgram(ctx, s, cluster, charts.Agent, o); err != nil {
		return err
	}
	if err := removeStaged(ctx, cluster, namespace); err != nil {
		return err
	}
	s.Next("if the cluster has left the fleet for good, revoke its key", s.Suggest("delete cluster NAME"))
	return nil
}

// removeStaged deletes the pods that pull images and the copies of pull secrets, which the agent of a namespace has made in others.
func removeStaged(ctx context.Context, cluster *kube.Cluster, namespace string) error {
	for _, kind := range []string{"Pod", "Secret"} {
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind + "List"}}
		if err := cluster.List(ctx, list, client.MatchingLabels{agentv1.LabelStagedBy: namespace}); err != nil {
			return fmt.Errorf("listing the %ss that staging has left: %w", kind, err)
		}
		for _, object := range list.Items {
			object.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: kind}
			if err := cluster.Delete(ctx, &object); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("deleting %s %s, which staging has left: %w", kind, client.ObjectKeyFromObject(&object), err)
			}
		}
	}
	return nil
}

func uninstallHub(ctx context.Context, s *session.Session, o *uninstallOptions) error {
	cluster, err := kube.Connect(ctx, s.Target)
	if err != nil {
		return err
	}
	removed, err := removeProgram(ctx, s, cluster, charts.Hub, o)
	if err != nil {
		return err
	}
	// A hub that was just removed has lost its rights, and so cannot give up its Lease.
	if !removed {
		err := s.Await(ctx, o.timeout, func(ctx context.Context) (string, error) {
			if cluster.HubRunning(ctx) {
				return "waiting for the hub's Lease to lapse", nil
			}
			return "", nil
		})
		if err != nil {
			return err
		}
	}
	return removeFinalizers(ctx, s, cluster)
}

// findProgram returns the namespace of one of Pennant's own charts, and whether its Deployment is there.
func findProgram(ctx context.Context, s *session.Session, cluster *kube.Cluster, chart string) (namespace string, running bool) {
	if program := cluster.Program(ctx, chart); program != nil {
		return program.Namespace, true
	}
	return cmp.Or(s.Target.Namespace, kube.SystemNamespace), false
}

// removeProgram uninstalls one of Pennant's own charts, if it is there, and waits for its pod to go.
func removeProgram(
	ctx context.Context, s *session.Session, cluster *kube.Cluster, chart string, o *uninstallOptions,
) (removed bool, err error) {
	namespace, running := findProgram(ctx, s, cluster, chart)
	release, err := helm.OpenRelease(cluster.Config, namespace, chart)
	switch {
	case err != nil:
		return false, err
	case !release.Exists() && running:
		return false, fmt.Errorf("the Deployment %s/%s is not from a Helm release of that name; "+
			"remove it the way it was installed, then run this again",
			namespace, chart)
	case !release.Exists():
		s.Say("There is no %s on %s.", chart, cluster.Name)
		return false, nil
	}
	if err := s.Confirm(ctx, fmt.Sprintf("remove %s from %s, leaving every workload running", chart, cluster.Name)); err != nil {
		return false, err
	}
	if err := release.Uninstall(); err != nil {
		return false, fmt.Errorf("uninstalling %s from %s: %w", chart, cluster.Name, err)
	}
	s.Say("Uninstalled %s from %s. Its workloads keep running.", chart, cluster.Name)
	return true, s.Await(ctx, o.timeout, func(ctx context.Context) (string, error) {
		return cluster.Stopping(ctx, namespace, chart)
	})
}

// removeFinalizers takes the hub's finalizers off Apps and AccessRequests. A new hub puts them back.
func removeFinalizers(ctx context.Context, s *session.Session, hub *kube.Cluster) error {
	var requests fleetv1.AccessRequestList
	if err := hub.List(ctx, &requests); err != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("listing AccessRequests: %w", err)
	}
	for _, request := range requests.Items {
		if removed, err := removeFinalizer(ctx, hub, &request, fleetv1.FinalizerRevoke); err != nil {
			return err
		} else if removed {
			s.Say("warning: the access of %s to %s can no longer be revoked from here, and lasts until it expires.",
				request.Spec.Requester, request.Spec.Cluster)
		}
	}
	var apps fleetv1.AppList
	if err := hub.List(ctx, &apps); meta.IsNoMatchError(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("listing Apps: %w", err)
	}
	for _, app := range apps.Items {
		if removed, err := removeFinalizer(ctx, hub, &app, fleetv1.FinalizerUninstall); err != nil {
			return err
		} else if removed && app.DeletionTimestamp != nil {
			s.Say("warning: %s was being deleted, and may still run on some clusters.", app.Reference())
		}
	}
	s.Say("The Apps and Clusters stay, and deleting them now uninstalls nothing.")
	s.Next("if the hub is gone for good, delete them with their CRDs",
		"kubectl get crd -o name | grep '[.]"+fleetv1.GroupVersion.Group+"$' | xargs kubectl delete")
	return nil
}

func removeFinalizer[T any, P kube.Object[T]](ctx context.Context, hub *kube.Cluster, object P, finalizer string) (bool, error) {
	if !controllerutil.ContainsFinalizer(object, finalizer) {
		return false, nil
	}
	_, err := kube.Update(ctx, hub, client.ObjectKeyFromObject(object), func(current P) error {
		controllerutil.RemoveFinalizer(current, finalizer)
		return nil
	})
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("removing the finalizer of %s: %w", client.ObjectKeyFromObject(object), err)
	}
	return true, nil
}
