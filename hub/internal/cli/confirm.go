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
	cmd := s.onApp(&cobra.Command{
		Use:   "confirm APP",
		Short: "Confirm that an App leaves many clusters, or that its revision deletes every object",
		Long: `Confirm a removal that waits: the App would leave more clusters than its removal.confirmAbove,
or its new revision renders no object, and so would delete all that runs. A later revision needs its own confirmation.

It does what --yes does on apply and delete, for a change that came from Git, from kubectl or from a Cluster's labels.`,
		Example: `  pennant rollout confirm web`,
	}, func(ctx context.Context, hub *kube.Cluster, name string) error {
		return s.confirmRemoval(ctx, hub, name, yes)
	})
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
		err = confirmEdit(ctx, hub, change{key: client.ObjectKeyFromObject(app), generation: app.Generation})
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
			metav1.SetMetaDataAnnotation(&app.ObjectMeta, fleetv1.AnnotationConfirmRemoval, fleetv1.ConfirmEdit(applied.generation))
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
