package observe

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/cli/view"
)

func explainCommand(s *session.Session) *cobra.Command {
	var cluster string
	var output print.Format
	cmd := &cobra.Command{
		Use:   "explain [APP] [--cluster NAME]",
		Short: "Say why an App or a cluster is not ready, and what to do",
		Long: `Say why an App or a cluster is not ready, and what to do.

Clusters that have the same problem are shown together; -o wide names every one.
It all comes from the hub, so it needs no access to the clusters themselves.`,
		Example: `  pennant explain web
  pennant explain web --cluster edge-1
  pennant explain --cluster edge-3`,
		Args: session.Arguments(0, 1, "the name of one App; name a cluster with --cluster"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && cluster == "" {
				return session.Misuse(cmd, "name an App, or a cluster with --cluster; 'pennant status' lists both")
			}
			app, err := session.AppArgument(strings.Join(args, ""))
			if err != nil {
				return err
			}
			hub, err := s.Hub(cmd.Context())
			if err != nil {
				return err
			}
			explanation, err := explain(cmd.Context(), hub, app, cluster)
			if err != nil {
				return err
			}
			suggestAccess(cmd.Context(), hub, explanation)
			if output.IsData() {
				return output.Write(s.Out, explanation, false)
			}
			explanation.Write(s.Out, output == print.Wide)
			return nil
		},
	}
	cmd.Flags().StringVar(&cluster, "cluster", "", "`name` of the cluster to explain, or to explain the App on")
	cmd.Flags().VarP(&output, "output", "o", "wide, json or yaml")
	return cmd
}

func explain(ctx context.Context, hub *kube.Cluster, appName, clusterName string) (*view.Explanation, error) {
	var clusters []fleetv1.Cluster
	var err error
	if clusterName == "" {
		clusters, err = hub.VisibleClusters(ctx)
	} else {
		var cluster *fleetv1.Cluster
		cluster, err = hub.GetCluster(ctx, clusterName)
		clusters = append(clusters, *cluster)
	}
	if err != nil {
		return nil, err
	}

	if appName == "" {
		var apps fleetv1.AppList
		// The Apps only add detail, so a user who may not list them all still gets an answer.
		if err := hub.List(ctx, &apps); err != nil && !apierrors.IsForbidden(err) {
			return nil, fmt.Errorf("listing Apps: %w", err)
		}
		return view.ExplainCluster(&clusters[0], apps.Items, time.Now()), nil
	}

	var app fleetv1.App
	key := client.ObjectKey{Namespace: hub.Namespace, Name: appName}
	switch err := hub.Get(ctx, key, &app); {
	case apierrors.IsNotFound(err):
		if left := view.ExplainLeftovers(agentv1.AppReference(key), clusters, time.Now()); left != nil {
			return left, nil
		}
		if hub.Get(ctx, client.ObjectKey{Name: appName}, &fleetv1.Cluster{}) == nil {
			return nil, fmt.Errorf("%s is a cluster, not an App; run 'pennant explain --cluster %[1]s'", appName)
		}
		return nil, kube.ExplainNotFound(err, kube.AppKind.Name, key)
	case err != nil:
		return nil, err
	case clusterName != "":
		return view.ExplainInstallation(&app, &clusters[0], time.Now()), nil
	}
	return view.ExplainApp(&app, clusters, time.Now()), nil
}

// suggestAccess only adds to an explanation, so it passes over whatever the user may not read.
func suggestAccess(ctx context.Context, hub *kube.Cluster, explanation *view.Explanation) {
	var templates fleetv1.AccessTemplateList
	if hub.List(ctx, &templates) != nil {
		_ = hub.List(ctx, &templates, client.InNamespace(hub.Namespace))
	}
	explanation.SuggestAccess(templates.Items, func(name string) *fleetv1.Cluster {
		if cluster, err := hub.GetCluster(ctx, name); err == nil {
			return cluster
		}
		return nil
	})
}
