package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/cli/view"
)

// awaitReady waits until all the Apps are Ready at once, and fails as soon as one cannot become so.
// An unchanged App that has failed is waited for, since its failure is older than this command and may just have been mended.
func awaitReady(ctx context.Context, s *session.Session, hub *kube.Cluster, changes []change, timeout time.Duration) error {
	apps := make([]fleetv1.App, len(changes))
	clusters := &kube.ClusterCache{Hub: hub}
	var unready *fleetv1.App
	err := s.Await(ctx, timeout, func(ctx context.Context) (string, error) {
		if err := clusters.Refresh(ctx); err != nil {
			return "", err
		}
		var pending []string
		for i, applied := range changes {
			var app fleetv1.App
			if err := hub.Get(ctx, applied.key, &app); err != nil {
				return "", err
			}
			apps[i] = app
			state := view.CheckReady(&app, clusters.Items)
			switch {
			case state.Failed && applied.outcome != unchanged:
				return "", fmt.Errorf("%s\nThe hub keeps trying. See: %s", view.Failure(&app), s.SuggestFor(hub, "explain", &app))
			case state.Stuck:
				return "", fmt.Errorf("%s\nSee: %s", state.Text, s.SuggestFor(hub, "explain", &app))
			case !state.Ready:
				if pending = append(pending, state.Text); len(pending) == 1 {
					unready = &app
				}
			}
		}
		return strings.Join(pending, "; "), nil
	})
	if session.TimedOut(err) && unready != nil {
		return fmt.Errorf("%w\nThe hub keeps trying. See: %s", err, s.SuggestFor(hub, "explain", unready))
	} else if err != nil {
		return err
	}

	// The final message needs the Clusters only to name the silent ones.
	if slices.ContainsFunc(apps, func(app fleetv1.App) bool { return app.Status.Summary != nil && app.Status.Summary.Unknown > 0 }) {
		if err := clusters.List(ctx); err != nil {
			return err
		}
	}
	for i := range apps {
		s.Say("%s", view.CheckReady(&apps[i], clusters.Items).Text)
	}
	return nil
}

// appliedApp is what apply tells a script of one App.
type appliedApp struct {
	view.App
	Outcome string `json:"outcome"`
}

// writeApplied says how each App stands by now.
func writeApplied(ctx context.Context, s *session.Session, hub *kube.Cluster, changes []change, output print.Format) error {
	apps := make([]appliedApp, len(changes))
	for i, applied := range changes {
		var app fleetv1.App
		if err := hub.Get(ctx, applied.key, &app); err != nil {
			return err
		}
		apps[i] = appliedApp{App: view.NewApp(&app), Outcome: applied.outcome}
	}
	return output.Write(s.Out, apps, false)
}
