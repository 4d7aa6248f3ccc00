package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/removal"
)

// deleteUnclaimed uninstalls from some clusters an app that no App asks for there.
func deleteUnclaimed(ctx context.Context, s *session.Session, hub *kube.Cluster, name string, o *DeleteOptions) error {
	app := agentv1.AppReference{Namespace: hub.Namespace, Name: name}
	// Each request names the content that was there before the user was asked.
	requests := map[string]string{}
	for _, clusterName := range o.clusters {
		cluster, err := kube.GetCluster(ctx, hub, clusterName)
		if err != nil {
			return err
		}
		switch entry := cluster.Status.App(app); {
		case entry == nil:
			return fmt.Errorf("%s does not run %s; 'pennant status -A' lists what is Unclaimed", clusterName, app)
		case entry.State != fleetv1.StateUnclaimed:
			return fmt.Errorf("%s is %s on %s, not Unclaimed; to take it off, change the App's spec.clusters, or delete the App", app, entry.State, clusterName)
		default:
			requests[clusterName] = fleetv1.UnclaimedRemoval(app, entry.Stamp)
		}
	}
	if !o.Yes {
		s.Say("%s: %s.", name, removal.Describe(nil, false))
		effect := fmt.Sprintf("uninstall the unclaimed %s from %s", app, strings.Join(o.clusters, ", "))
		if err := s.Confirm(ctx, []string{effect}); err != nil {
			return err
		}
	}
	err := s.UpdateClusters(ctx, hub, o.clusters, func(cluster *fleetv1.Cluster) (string, error) {
		if pending := unclaimedRemovals(cluster); !slices.Contains(pending, requests[cluster.Name]) {
			metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, fleetv1.AnnotationRemoveUnclaimed, strings.Join(append(pending, requests[cluster.Name]), ","))
		}
		return "will remove " + name, nil
	})
	if err != nil || !o.Wait {
		return err
	}

	err = s.Await(ctx, o.Timeout, func(ctx context.Context) (string, error) {
		for _, clusterName := range o.clusters {
			cluster, err := kube.GetCluster(ctx, hub, clusterName)
			if err != nil {
				return "", err
			}
			if entry := cluster.Status.App(app); entry != nil && cluster.Status.Reachable() {
				return fmt.Sprintf("%s: %s on %s: %s", name, entry.State, clusterName, entry.Message), nil
			}
		}
		return "", nil
	})
	if err == nil {
		s.Say("%s is gone from those of the clusters that are within reach.", name)
	}
	return err
}

func unclaimedRemovals(cluster *fleetv1.Cluster) []string {
	return strings.FieldsFunc(cluster.Annotations[fleetv1.AnnotationRemoveUnclaimed], func(r rune) bool { return r == ',' })
}
