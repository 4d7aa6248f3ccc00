package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/input"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/report"
	"pennant.dev/pennant/hub/internal/expression"
	"pennant.dev/pennant/hub/internal/placement"
	"pennant.dev/pennant/hub/internal/rollout"
)

// checkClusterNames refuses a --cluster that names no Cluster. A user who may not list Clusters is not checked.
func checkClusterNames(ctx context.Context, hub *kube.Cluster, selector *fleetv1.ClusterSelector) error {
	if selector == nil || len(selector.Names) == 0 {
		return nil
	}
	var clusters fleetv1.ClusterList
	if err := hub.List(ctx, &clusters); apierrors.IsForbidden(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("listing Clusters: %w", err)
	}
	known := make([]string, len(clusters.Items))
	for i := range clusters.Items {
		known[i] = clusters.Items[i].Name
	}
	var errs []error
	for _, name := range selector.Names {
		if slices.Contains(known, name) {
			continue
		}
		advice := "'pennant get clusters' lists those there are"
		if near := nearest(name, known); near != "" {
			advice = fmt.Sprintf("did you mean %q?", near)
		}
		errs = append(errs, fmt.Errorf("--cluster: there is no cluster %q; %s", name, advice))
	}
	return errors.Join(errs...)
}

// nearest returns the candidate that the fewest typos turn into word, or "" if that takes more than two.
func nearest(word string, candidates []string) (best string) {
	fewest := 3
	for _, candidate := range candidates {
		if typos := editDistance(word, candidate); typos < fewest {
			best, fewest = candidate, typos
		}
	}
	return best
}

// editDistance counts the insertions, deletions and substitutions that turn a into b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// askBeforeLeaving asks the user if the rehearsed edits would take Apps off clusters, and says whether the user agreed to any.
func (s *session) askBeforeLeaving(ctx context.Context, hub *kube.Cluster, edits ...rehearsal) (agreed bool, err error) {
	var effects []string
	for _, edit := range edits {
		if edit.before == nil {
			continue
		}
		app := typedApp(edit.after)
		left, err := clustersLeft(ctx, hub, typedApp(edit.before), app.Spec.Clusters)
		switch {
		case err != nil:
			return false, err
		case left == "":
		case rollout.Keeps(app):
			effects = append(effects, fmt.Sprintf("leave %s running, unclaimed, on %s", app.Name, left))
		default:
			s.sayDataOf(app)
			effects = append(effects, effectOfUninstalling(app, left))
		}
	}
	if len(effects) == 0 {
		return false, nil
	}
	return true, s.confirm(ctx, effects)
}

func (s *session) askAboutFiles(ctx context.Context, hub *kube.Cluster, objects []input.Object) (agreed bool, err error) {
	var edits []rehearsal
	for _, object := range objects {
		if object.GetKind() == appKind.name {
			live, err := lookUp(ctx, hub, object.Unstructured)
			if err != nil {
				return false, err
			}
			edits = append(edits, rehearsal{before: live, after: object.Unstructured})
		}
	}
	return s.askBeforeLeaving(ctx, hub, edits...)
}

// clustersLeft names the clusters that an App selects and that a new selector does not, or returns "".
func clustersLeft(ctx context.Context, hub *kube.Cluster, app *fleetv1.App, next fleetv1.ClusterSelector) (string, error) {
	before, beforeErr := placement.Compile("", app.Spec.Clusters)
	after, afterErr := placement.Compile("", next)
	if next.All || afterErr != nil || equality.Semantic.DeepEqual(app.Spec.Clusters, next) {
		return "", nil //nolint:nilerr // an invalid selector removes nothing, and the App's status reports it
	}
	var clusters fleetv1.ClusterList
	if err := hub.List(ctx, &clusters); apierrors.IsForbidden(err) {
		return "any cluster that it no longer selects", nil
	} else if err != nil {
		return "", fmt.Errorf("listing Clusters: %w", err)
	}
	var names []string
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		subject, entry := expression.Of(cluster, cluster.Status.Facts), cluster.Status.App(app.Reference())
		selected := entry != nil && entry.Claim != nil && entry.Claim.Removal == nil
		// A Cluster's status may not show a new App yet. Only the hub knows which clusters a team's App is granted.
		if entry == nil && beforeErr == nil && !app.Status.Confined && cluster.Spec.Decommission == nil {
			selected, _ = before.Picks(subject)
		}
		if stays, err := after.Picks(subject); selected && !stays && err == nil {
			names = append(names, cluster.Name)
		}
	}
	return report.Summarize(names), nil
}
