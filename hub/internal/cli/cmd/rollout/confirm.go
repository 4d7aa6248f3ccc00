package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/report"
)

func (s *session) confirmCommand() *cobra.Command {
	var yes bool
	var cluster string
	cmd := s.onApp(&cobra.Command{
		Use:   "confirm (APP | --cluster NAME)",
		Short: "Confirm a removal that waits, or a revision that deletes every object",
		Long: `Confirm a removal that waits because it could be an accident.

With an App, confirm its removal from every cluster that it no longer selects. This also confirms
a revision that renders no object, and so would delete all that runs. A later revision needs its own confirmation.

With --cluster, confirm the removal of every App that the cluster's labels, values or facts no longer match.`,
		Example: `  pennant rollout confirm web
  pennant rollout confirm --cluster edge-1`,
	}, func(ctx context.Context, hub *kube.Cluster, name string) error {
		return s.confirmRemoval(ctx, hub, name, yes)
	})
	confirmApp := cmd.RunE
	cmd.Args = arguments(0, 1, "the name of one App, or --cluster")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case (cluster == "") == (len(args) == 0):
			return misuse(cmd, "give the name of one App, or else --cluster NAME")
		case cluster != "":
			return s.confirmClusterRemovals(cmd.Context(), cluster, yes)
		default:
			return confirmApp(cmd, args)
		}
	}
	cmd.Flags().StringVar(&cluster, "cluster", "", "`name` of the cluster whose removals to confirm")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

func (s *session) confirmRemoval(ctx context.Context, hub *kube.Cluster, name string, yes bool) error {
	app, err := getApp(ctx, hub, name)
	if err != nil {
		return err
	}
	if !app.Status.Removal.AwaitsConfirmation() || app.Status.ObservedGeneration != app.Generation {
		return fmt.Errorf("no removal of %s waits for confirmation", name)
	}
	var actions, outcomes []string
	if leaving := int(app.Status.Removal.Unconfirmed); leaving > 0 {
		actions = append(actions, effectOfUninstalling(app, report.Count(leaving, "cluster")))
		outcomes = append(outcomes, "may leave "+report.Count(leaving, "cluster"))
	}
	if empty := int(app.Status.Removal.UnconfirmedEmpty); empty > 0 {
		actions = append(actions, fmt.Sprintf("delete every object of %s on %s, and on any other that the same revision leaves empty",
			name, report.Count(empty, "cluster")))
		outcomes = append(outcomes, "may delete all its objects")
	}
	if !yes {
		if app.Status.Removal.Unconfirmed > 0 {
			s.sayDataOf(app)
		}
		if err := s.confirm(ctx, actions); err != nil {
			return err
		}
	}
	if app.DeletionTimestamp != nil {
		err = confirmDeletion(ctx, hub, app)
	} else {
		confirmation := fleetv1.ConfirmEdit(app.Generation)
		_, err = amendApp(ctx, hub, name, func(app *fleetv1.App) error {
			metav1.SetMetaDataAnnotation(&app.ObjectMeta, fleetv1.AnnotationConfirmRemoval, confirmation)
			return nil
		})
	}
	if err == nil {
		s.announce(appKind.name, name, strings.Join(outcomes, ", and "))
	}
	return err
}

// confirmEdit lets an App leave however many clusters the edit just made takes it off, and lets its revision be empty.
func confirmEdit(ctx context.Context, hub *kube.Cluster, applied change) error {
	_, err := amend(ctx, hub, applied.key, func(app *fleetv1.App) error {
		// With nothing to confirm nothing is written, so an unchanged apply stays one.
		if applied.outcome == configured || app.Status.Removal.AwaitsConfirmation() {
			confirmation := fleetv1.EditOnly(fleetv1.ConfirmEdit(applied.generation))
			metav1.SetMetaDataAnnotation(&app.ObjectMeta, fleetv1.AnnotationConfirmRemoval, confirmation)
		}
		return nil
	})
	return err
}

// confirmDeletion lets an App that is being deleted leave however many clusters it is on.
func confirmDeletion(ctx context.Context, hub *kube.Cluster, deleted client.Object) error {
	_, err := amend(ctx, hub, client.ObjectKeyFromObject(deleted), func(app *fleetv1.App) error {
		if app.UID == deleted.GetUID() {
			metav1.SetMetaDataAnnotation(&app.ObjectMeta, fleetv1.AnnotationConfirmRemoval, fleetv1.ConfirmDeletion)
		}
		return nil
	})
	return client.IgnoreNotFound(err)
}
