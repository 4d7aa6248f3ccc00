package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/report"
)

// agePerCluster spares the API server: a fleet of 1,000, whose list is megabytes, is listed every 5 s.
const agePerCluster = 5 * time.Millisecond

// clusterView is a recent list of the fleet's Clusters. It is empty for a user
// who may not list them, who then gets only what each App's own status says.
type clusterView struct {
	hub    *kube.Cluster
	items  []fleetv1.Cluster
	size   int
	listed time.Time
}

// refresh at first only counts the fleet, so that a short wait does not last as long as listing a large one.
func (v *clusterView) refresh(ctx context.Context) error {
	if v.listed.IsZero() {
		var first fleetv1.ClusterList
		if err := v.hub.List(ctx, &first, client.Limit(1)); err != nil && !apierrors.IsForbidden(err) {
			return fmt.Errorf("listing clusters: %w", err)
		}
		v.size, v.listed = int(ptr.Deref(first.RemainingItemCount, 0)), time.Now()
	}
	if time.Since(v.listed) < time.Duration(v.size)*agePerCluster {
		return nil
	}
	return v.list(ctx)
}

func (v *clusterView) list(ctx context.Context) error {
	var list fleetv1.ClusterList
	if err := v.hub.List(ctx, &list); err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("listing clusters: %w", err)
	}
	v.items, v.size, v.listed = list.Items, len(list.Items), time.Now()
	return nil
}

// awaitReady waits until all the Apps are Ready at once, and fails as soon as one cannot become so.
// An unchanged App that has failed is waited for, since its failure is older than this command and may just have been mended.
func (s *session) awaitReady(ctx context.Context, hub *kube.Cluster, changes []change, timeout time.Duration) error {
	apps := make([]fleetv1.App, len(changes))
	clusters := &clusterView{hub: hub}
	var unready *fleetv1.App
	err := s.await(ctx, timeout, func(ctx context.Context) (string, error) {
		if err := clusters.refresh(ctx); err != nil {
			return "", err
		}
		var pending []string
		for i, applied := range changes {
			var app fleetv1.App
			if err := hub.Get(ctx, applied.key, &app); err != nil {
				return "", err
			}
			apps[i] = app
			verdict := report.Judge(&app, clusters.items)
			switch {
			case verdict.Failed && applied.outcome != unchanged:
				return "", fmt.Errorf("%s\nThe hub keeps trying. See: %s", report.Failure(&app), s.suggestFor(hub, "explain", &app))
			case verdict.Hopeless:
				return "", fmt.Errorf("%s\nSee: %s", verdict.Text, s.suggestFor(hub, "explain", &app))
			case !verdict.Ready:
				if pending = append(pending, verdict.Text); len(pending) == 1 {
					unready = &app
				}
			}
		}
		return strings.Join(pending, "; "), nil
	})
	if timedOut(err) && unready != nil {
		return fmt.Errorf("%w\nThe hub keeps trying. See: %s", err, s.suggestFor(hub, "explain", unready))
	} else if err != nil {
		return err
	}

	// The last word needs the clusters only to name the silent ones.
	if slices.ContainsFunc(apps, func(app fleetv1.App) bool { return app.Status.Summary != nil && app.Status.Summary.Unknown > 0 }) {
		if err := clusters.list(ctx); err != nil {
			return err
		}
	}
	for i := range apps {
		s.say("%s", report.Judge(&apps[i], clusters.items).Text)
	}
	return nil
}

// suggestFor spells a command that takes an App, such as explain.
func (s *session) suggestFor(hub *kube.Cluster, command string, app client.Object) string {
	words := command + " " + app.GetName()
	if s.target.Namespace != "" || app.GetNamespace() != hub.Namespace {
		words += " -n " + app.GetNamespace()
	}
	return s.suggest(words)
}
