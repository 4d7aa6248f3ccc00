package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/cli/view"
)

const (
	// previewGrace is how long the hub is given, past a preview's timeout, to write the result.
	previewGrace = 20 * time.Second
	// cleanupTimeout bounds the deletion of a preview. The hub deletes any that is left.
	cleanupTimeout = 5 * time.Second
)

// errDiffers ends a diff that found differences. It is an exit code, and no message.
var errDiffers = error(session.ExitError(1))

func diffCommand(s *session.Session) *cobra.Command {
	var o applyOptions
	cmd := &cobra.Command{
		Use:   "diff (-f FILE | NAME --chart CHART | NAME --manifests PATH)",
		Short: "Show what apply would change on each cluster",
		Long: `Show what apply would change on each cluster, and change nothing.

Each connected agent renders the change against its own cluster. Clusters that
fare alike are shown together, and secrets are masked.

The exit code is 0 if nothing would change, 1 if something would, and 2 on an
error, or if the change would fail on any cluster.`,
		Example: `  pennant diff -f web.yaml
  pennant diff web --chart ./web --values values.yaml`,
		Args:              session.Arguments(0, 1, "one name, or -f; note that --adopt=Resources needs its ="),
		ValidArgsFunction: s.CompleteArguments(kube.AppKind, false),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.check(cmd, args); err != nil {
				return session.Misuse(cmd, "%w", err)
			}
			if o.Timeout < time.Second || o.Timeout > fleetv1.MaxPreviewTimeout {
				return session.Misuse(cmd, "--timeout must be between 1s and 10m")
			}
			return diff(cmd.Context(), s, args, &o)
		},
	}
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "`file` or folder of objects, or - for standard input (repeatable)")
	cmd.Flags().DurationVar(&o.Timeout, "timeout", fleetv1.DefaultPreviewTimeout, "how long to wait for each App's sources and clusters")
	cmd.Flags().VarP(&o.output, "output", "o", "json or yaml")
	o.app.addFlags(cmd.Flags())
	return cmd
}

func diff(ctx context.Context, s *session.Session, args []string, o *applyOptions) error {
	hub, err := s.Hub(ctx)
	if err != nil {
		return err
	}
	var rehearsals []transition
	if len(args) == 0 {
		rehearsals, err = dryRunFiles(ctx, s, hub, o.files)
	} else {
		var e *edit
		if e, err = newEdit(s, &o.app); err != nil {
			return err
		}
		rehearsals, err = dryRunApp(ctx, hub, client.ObjectKey{Namespace: hub.Namespace, Name: args[0]}, e)
		if err == nil && e.secret.needsCreating() {
			defer deleteValuesSecret(ctx, s, hub, e.secret.name)
		}
	}
	if err != nil {
		return err
	}

	warnOfUnmatched(ctx, s, hub, rehearsals...)
	var differs, failures error
	results := make([]diffResult, len(rehearsals))
	for i, r := range rehearsals {
		if results[i], err = diffObject(ctx, s.QuietIfData(o.output), hub, r, o.Timeout); err != nil {
			results[i].Error = err.Error()
			failures = errors.Join(failures, fmt.Errorf("app/%s: %w", r.after.GetName(), err))
		}
		if results[i].Outcome != unchanged || clustersWith(results[i].Groups, fleetv1.OutcomeChanged, fleetv1.OutcomeGained, fleetv1.OutcomeLost) > 0 {
			differs = errDiffers
		}
	}
	if o.output.IsData() {
		failures = errors.Join(failures, o.output.Write(s.Out, results, false))
	}
	return cmp.Or(failures, differs)
}

// diffObject shows what would become of one object and, if it is an App, of its clusters.
func diffObject(ctx context.Context, s *session.Session, hub *kube.Cluster, r transition, timeout time.Duration) (result diffResult, err error) {
	result = diffResult{Kind: r.after.GetKind(), Namespace: r.after.GetNamespace(), Name: r.after.GetName(), Outcome: outcomeOf(r.before, r.after)}
	s.Announce(result.Kind, result.Name, r.describe())
	warnOfCredentials(s, r.after)
	if result.Kind != kube.AppKind.Name {
		if result.Outcome != unchanged {
			s.Say("warning: Apps are previewed with %s %s as the hub has it now.", result.Kind, result.Name)
		}
		return result, nil
	}
	if result.Groups, err = preview(ctx, s, hub, r, timeout); err != nil {
		return result, err
	}
	writeGroups(s.Out, result.Groups)
	return result, failureAmong(result.Groups)
}

// preview has the hub put an App to the fleet.
func preview(ctx context.Context, s *session.Session, hub *kube.Cluster, r transition, timeout time.Duration) ([]fleetv1.PreviewGroup, error) {
	request := kube.PreviewKind.Object(r.after.GetNamespace(), "")
	request.SetGenerateName(agentv1.Label(r.after.GetName(), 50) + "-")
	request.Object["spec"] = map[string]any{"app": r.after.GetName(), "proposed": r.after.Object["spec"], "timeout": timeout.Round(time.Second).String()}
	if err := hub.Create(ctx, request); meta.IsNoMatchError(err) {
		return nil, errors.New("this hub is too old for previews; upgrade it with 'pennant install'")
	} else if err != nil {
		return nil, err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		_ = hub.Delete(ctx, request)
	}()

	var preview fleetv1.AppPreview
	err := s.Await(ctx, timeout+previewGrace, func(ctx context.Context) (string, error) {
		switch err := hub.Get(ctx, client.ObjectKeyFromObject(request), &preview); {
		case err != nil || preview.Status.Ended():
			return "", err
		case preview.Status.Waiting > 0:
			return "waiting for " + view.Count(int(preview.Status.Waiting), "cluster"), nil
		}
		return "waiting for the hub", nil
	})
	if err == nil && preview.Status.Phase == fleetv1.PreviewFailed {
		err = errors.New(preview.Status.Message)
	}
	return preview.Status.Groups, err
}

func failureAmong(groups []fleetv1.PreviewGroup) error {
	if failed := clustersWith(groups, fleetv1.OutcomeFailed); failed > 0 {
		return fmt.Errorf("the change would fail on %s", view.Count(failed, "cluster"))
	}
	return nil
}

func clustersWith(groups []fleetv1.PreviewGroup, outcomes ...fleetv1.PreviewOutcome) (count int) {
	for _, group := range groups {
		if slices.Contains(outcomes, group.Outcome) {
			count += int(group.Count)
		}
	}
	return count
}
