package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/report"
)

func (s *session) rolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout",
		Short: "Follow, approve, pause or undo an App's rollout",
		Example: `  pennant rollout status web --watch
  pennant rollout approve web
  pennant rollout undo web`,
		Args: arguments(0, 0, "one of status, history, approve, pause, resume, undo and confirm, and then an App"),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(s.rolloutStatusCommand(), s.historyCommand(), s.approveCommand(), s.pauseCommand(), s.resumeCommand(), s.undoCommand(), s.confirmCommand())
	return cmd
}

// onApp completes a command that takes the name of one App.
func (s *session) onApp(cmd *cobra.Command, run func(ctx context.Context, hub *kube.Cluster, name string) error) *cobra.Command {
	cmd.Args = arguments(1, 1, "the name of one App")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, err := appArgument(args[0])
		if err != nil {
			return err
		}
		hub, err := s.hub(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), hub, name)
	}
	return cmd
}

func (s *session) rolloutStatusCommand() *cobra.Command {
	var output format
	var watch bool
	var timeout time.Duration
	cmd := s.onApp(&cobra.Command{
		Use:   "status APP",
		Short: "Show the stages of an App's rollout",
		Long: `Show the stages of an App's rollout, and how many clusters of each have the new revision.

With --watch, follow it to its end, and fail if it halts or is rolled back.`,
		Example: `  pennant rollout status web
  pennant rollout status web --watch --timeout 1h`,
	}, func(ctx context.Context, hub *kube.Cluster, name string) error {
		app, err := getApp(ctx, hub, name)
		if err != nil {
			return err
		}
		var outcome error
		if watch {
			if !output.isData() && !report.JudgeRollout(app).Over() {
				report.NewRollout(app, time.Now()).Write(s.out)
				fmt.Fprintln(s.out)
			}
			app, outcome = s.followRollout(ctx, hub, app, timeout)
		}
		if output.isData() {
			return errors.Join(output.write(s.out, cmp.Or(app.Status.Rollout, &fleetv1.RolloutStatus{}), false), outcome)
		}
		report.NewRollout(app, time.Now()).Write(s.out)
		if purpose, words := report.NextStep(app); words != "" && outcome == nil {
			s.next(purpose, s.suggestFor(hub, words, app))
		}
		return outcome
	})
	cmd.Flags().VarP(&output, "output", "o", "json or yaml")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "follow the rollout to its end")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "how long to watch (default for ever)")
	return cmd
}

// followRollout returns the App as it was last seen, even with an error.
func (s *session) followRollout(ctx context.Context, hub *kube.Cluster, app *fleetv1.App, timeout time.Duration) (*fleetv1.App, error) {
	err := s.await(ctx, timeout, func(ctx context.Context) (string, error) {
		current, err := getApp(ctx, hub, app.Name)
		if err != nil {
			return "", err
		}
		app = current
		switch verdict := report.JudgeRollout(app); {
		case verdict.Hopeless:
			return "", fmt.Errorf("%s\nSee: %s", verdict.Text, s.suggestFor(hub, "explain", app))
		case verdict.Ready:
			return "", nil
		default:
			return verdict.Text, nil
		}
	})
	return app, err
}

func (s *session) historyCommand() *cobra.Command {
	var output format
	cmd := s.onApp(&cobra.Command{
		Use:     "history APP",
		Short:   "List an App's revisions, what each changed, and where it runs",
		Example: `  pennant rollout history web`,
	}, func(ctx context.Context, hub *kube.Cluster, name string) error {
		app, err := getApp(ctx, hub, name)
		if err != nil {
			return err
		}
		revisions, err := hub.Revisions(ctx, app)
		if err != nil {
			return err
		}
		clusters := &clusterView{hub: hub}
		if err := clusters.list(ctx); err != nil {
			return err
		}
		history := report.NewHistory(app, revisions, clusters.items)
		if output.isData() {
			return output.write(s.out, history, false)
		}
		history.Write(s.out, time.Now())
		return nil
	})
	cmd.Flags().VarP(&output, "output", "o", "json or yaml")
	return cmd
}

func requireRevision(ctx context.Context, hub *kube.Cluster, app *fleetv1.App, number int64) error {
	var revision fleetv1.AppRevision
	err := hub.Get(ctx, client.ObjectKey{Namespace: app.Namespace, Name: fleetv1.RevisionName(app.Name, number)}, &revision)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading revision %d: %w", number, err)
	}
	if !metav1.IsControlledBy(&revision, app) {
		return fmt.Errorf("%s has no revision %d; 'pennant rollout history %[1]s' lists those that are kept", app.Name, number)
	}
	return nil
}
