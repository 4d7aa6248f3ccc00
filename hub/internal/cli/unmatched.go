package cli

import (
	"context"
	"slices"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/report"
)

// warnOfUnmatched warns of each stage and override of the Apps that matches no cluster. A user who may not list Clusters gets no warning.
func (s *session) warnOfUnmatched(ctx context.Context, hub *kube.Cluster, edits ...rehearsal) {
	var apps []*fleetv1.App
	for _, edit := range edits {
		if edit.after.GetKind() == appKind.name {
			apps = append(apps, typedApp(edit.after))
		}
	}
	if !slices.ContainsFunc(apps, report.HasInnerSelectors) {
		return
	}
	clusters := &clusterView{hub: hub}
	if err := clusters.list(ctx); err != nil {
		s.say("warning: stages and overrides were not checked against the clusters: %v", err)
	}
	for _, app := range apps {
		for _, warning := range report.Unmatched(app, clusters.items) {
			s.say("warning: %s", warning)
		}
	}
}
