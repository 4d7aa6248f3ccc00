package cli

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/report"
)

// confirmClusterRemovals confirms the removals that wait because of one cluster's labels, values or facts.
func (s *session) confirmClusterRemovals(ctx context.Context, name string, yes bool) error {
	hub, err := s.hub(ctx)
	if err != nil {
		return err
	}
	cluster, err := getCluster(ctx, hub, name)
	if err != nil {
		return err
	}
	var apps []string
	for _, entry := range cluster.Status.Apps {
		if departure := entry.Departure(); departure != nil && departure.Unconfirmed {
			apps = append(apps, entry.String())
			// Someone who may confirm for a cluster need not be allowed to read its Apps.
			var app fleetv1.App
			if !yes && hub.Get(ctx, client.ObjectKey{Namespace: entry.Namespace, Name: entry.Name}, &app) == nil {
				s.sayDataOf(&app)
			}
		}
	}
	if len(apps) == 0 {
		return fmt.Errorf("no removal waits because of the labels, values or facts of %s; "+
			"for one that an App's edit caused, run 'pennant rollout confirm APP'", name)
	}
	if !yes {
		effect := fmt.Sprintf("uninstall %s from %s, each by its own spec.removal", strings.Join(apps, ", "), name)
		if err := s.confirm(ctx, []string{effect}); err != nil {
			return err
		}
	}
	// The confirmation is of the Cluster that the user was shown, so it does not cover an edit made since.
	if err := annotateConfirmation(ctx, hub, name, cluster.Confirmation()); err != nil {
		return err
	}
	s.announce(clusterKind.name, name, "may lose "+report.Count(len(apps), "App"))
	return nil
}

// confirmClusterEdit lets the edit just applied to a Cluster take any number of Apps from it.
func confirmClusterEdit(ctx context.Context, hub *kube.Cluster, applied change) error {
	cluster, err := getCluster(ctx, hub, applied.key.Name)
	if err != nil {
		return err
	}
	waits := false
	for _, entry := range cluster.Status.Apps {
		waits = waits || entry.Departure() != nil && entry.Departure().Cause == fleetv1.CauseClusterEdit
	}
	// With nothing to confirm nothing is written, so an unchanged apply stays one.
	if applied.outcome != configured && !waits {
		return nil
	}
	return annotateConfirmation(ctx, hub, cluster.Name, fleetv1.EditOnly(cluster.Confirmation()))
}

func annotateConfirmation(ctx context.Context, hub *kube.Cluster, name, confirmation string) error {
	_, err := amendCluster(ctx, hub, name, func(cluster *fleetv1.Cluster) error {
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, fleetv1.AnnotationConfirmRemoval, confirmation)
		return nil
	})
	return err
}
