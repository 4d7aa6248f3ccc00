package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/cli/view"
)

func resumeCommand(s *session.Session) *cobra.Command {
	cmd := s.OnApp(&cobra.Command{
		Use:   "resume APP",
		Short: "End a pause, or go on with a rollout that has stopped",
		Long: `If the App is paused, end the pause, and do no more.

Otherwise overrule what stops the rollout, after saying what that is. It asks before it tries a
rejected revision again, goes on without silent clusters, or overwrites clusters that are ahead
of the hub. It passes a stage that has no ready cluster, or runs a failed hook again, without asking.`,
		Example: `  pennant rollout resume web`,
	}, func(ctx context.Context, hub *kube.Cluster, name string) error { return resume(ctx, s, hub, name) })
	cmd.Flags().BoolVarP(&s.Yes, "yes", "y", false, "do not ask first")
	return cmd
}

func resume(ctx context.Context, s *session.Session, hub *kube.Cluster, name string) error {
	app, err := hub.GetApp(ctx, name)
	if err != nil {
		return err
	}
	if err := requireRollout(s, hub, app); err != nil {
		return err
	}
	if metav1.HasAnnotation(app.ObjectMeta, fleetv1.AnnotationPaused) {
		return sendRequest(ctx, s, hub, name, func(app *fleetv1.App) (rolloutRequest, error) {
			delete(app.Annotations, fleetv1.AnnotationPaused)
			acknowledged := func(now *fleetv1.RolloutStatus) bool { return now.Phase != fleetv1.PhasePaused }
			return rolloutRequest{"no longer paused", acknowledged}, nil
		})
	}

	clusters, err := hub.VisibleClusters(ctx)
	if err != nil {
		return err
	}
	effects := view.NewResumeEffects(app, clusters)
	switch all := effects.All(); {
	case len(effects.Risky) > 0 && !s.Yes:
		if err := s.Confirm(ctx, all...); err != nil {
			return err
		}
	case len(all) > 0:
		s.Say("This will %s.", strings.Join(all, "; "))
	case !s.Yes:
		// Statuses lag behind the hub, so a request could still overrule something that the user has not been shown.
		s.Announce(kube.AppKind.Name, name, "unchanged: it is not paused, and there is nothing to overrule")
		return nil
	}
	return sendRequest(ctx, s, hub, name, func(app *fleetv1.App) (rolloutRequest, error) {
		if !s.Yes && !slices.Equal(view.NewResumeEffects(app, clusters).Risky, effects.Risky) {
			return rolloutRequest{}, fmt.Errorf("the rollout of %s has changed meanwhile, and was not resumed; run this again", name)
		}
		request := fleetv1.ResumeRequest()
		metav1.SetMetaDataAnnotation(&app.ObjectMeta, fleetv1.AnnotationResume, request)
		return rolloutRequest{"resumed", func(now *fleetv1.RolloutStatus) bool { return now.Resumed == request }}, nil
	})
}
