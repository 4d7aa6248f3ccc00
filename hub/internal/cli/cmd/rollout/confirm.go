package rollout

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/cli/view"
)

func confirmCommand(s *session.Session) *cobra.Command {
	var cluster string
	cmd := s.OnApp(&cobra.Command{
		Use:   "confirm (APP | --cluster NAME)",
		Short: "Confirm a removal that waits, or a revision that deletes every object",
		Long: `Confirm a removal that waits because it could be an accident.

With an App, confirm its removal from every cluster that it no longer selects. This also confirms
a revision that renders no object, and so would delete all that runs. A later revision needs its own confirmation.

With --cluster, confirm the removal of every App that the cluster's labels, values or facts no longer match.`,
		Example: `  pennant rollout confirm web
  pennant rollout confirm --cluster edge-1`,
	}, func(ctx context.Context, hub *kube.Cluster, name string) error {
		return confirmRemoval(ctx, s, hub, name)
	})
	confirmApp := cmd.RunE
	cmd.Args = session.Arguments(0, 1, "the name of one App, or --cluster")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case (cluster == "") == (len(args) == 0):
			return session.Misuse(cmd, "give the name of one App, or else --cluster NAME")
		case cluster != "":
			return confirmClusterRemovals(cmd.Context(), s, cluster)
		}
		return confirmApp(cmd, args)
	}
	cmd.Flags().StringVar(&cluster, "cluster", "", "`name` of the cluster whose removals to confirm")
	cmd.Flags().BoolVarP(&s.Yes, "yes", "y", false, "do not ask first")
	return cmd
}

func confirmRemoval(ctx context.Context, s *session.Session, hub *kube.Cluster, name string) error {
	app, err := hub.GetApp(ctx, name)
	if err != nil {
		return err
	}
	if !app.Status.Removal.AwaitsConfirmation() || app.Status.ObservedGeneration != app.Generation {
		return fmt.Errorf("no removal of %s waits for confirmation", name)
	}
	var actions, outcomes []string
	if leaving := int(app.Status.Removal.Unconfirmed); leaving > 0 {
		actions = append(actions, view.UninstallEffect(app, view.Count(leaving, "cluster")))
		s.SayWhatIsDeleted(app)
		outcomes = append(outcomes, "may leave "+view.Count(leaving, "cluster"))
	}
	if empty := int(app.Status.Removal.UnconfirmedEmpty); empty > 0 {
		actions = append(actions, fmt.Sprintf("delete every object of %s on %s, and on any other that the same revision leaves empty",
			name, view.Count(empty, "cluster")))
		outcomes = append(outcomes, "may delete all its objects")
	}
	if err := s.Confirm(ctx, actions...); err != nil {
		return err
	}
	if app.DeletionTimestamp != nil {
		err = hub.ConfirmDeletion(ctx, app)
	} else {
		confirmation := fleetv1.ConfirmEdit(app.Generation)
		_, err = hub.UpdateApp(ctx, name, func(app *fleetv1.App) error {
			metav1.SetMetaDataAnnotation(&app.ObjectMeta, fleetv1.AnnotationConfirmRemoval, confirmation)
			return nil
		})
	}
	if err == nil {
		s.Announce(kube.AppKind.Name, name, strings.Join(outcomes, ", and "))
	}
	return err
}

// confirmClusterRemovals confirms the removals that wait because of one cluster's labels, values or facts.
func confirmClusterRemovals(ctx context.Context, s *session.Session, name string) error {
	hub, err := s.Hub(ctx)
	if err != nil {
		return err
	}
	cluster, err := hub.GetCluster(ctx, name)
	if err != nil {
		return err
	}
	var apps []string
	for _, entry := range cluster.Status.Apps {
		if departure := entry.Departure(); departure != nil && departure.Unconfirmed {
			apps = append(apps, entry.String())
			// Someone who may confirm for a cluster need not be allowed to read its Apps.
			var app fleetv1.App
			if !s.Yes && hub.Get(ctx, client.ObjectKey{Namespace: entry.Namespace, Name: entry.Name}, &app) == nil {
				s.SayWhatIsDeleted(&app)
			}
		}
	}
	if len(apps) == 0 {
		return fmt.Errorf("no removal waits because of the labels, values or facts of %s; "+
			"for one that an App's edit caused, run 'pennant rollout confirm APP'", name)
	}
	effect := fmt.Sprintf("uninstall %s from %s, each by its own spec.removal", strings.Join(apps, ", "), name)
	if err := s.Confirm(ctx, effect); err != nil {
		return err
	}
	// The confirmation is of the Cluster that the user was shown, so it does not cover an edit made since.
	if err := hub.ConfirmClusterRemovals(ctx, name, cluster.Confirmation()); err != nil {
		return err
	}
	s.Announce(kube.ClusterKind.Name, name, "may lose "+view.Count(len(apps), "App"))
	return nil
}
