package observe

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"pennant.dev/pennant/hub/internal/cli/check"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/cli/view"
)

func checkCommand(s *session.Session) *cobra.Command {
	var output print.Format
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Test an installation of the hub or an agent, and say how to fix it",
		Long: `Test an installation of the hub or an agent, and say how to fix it.

It checks whichever of the two the context has, and changes nothing. Against a workload
cluster it needs no hub: it says why the agent cannot connect, and what the cluster runs.

It fails if Pennant itself does not work. A silent cluster or a failing App is a warning.`,
		Example: `  pennant check
  pennant check --context edge-1
  pennant check -o json`,
		Args: session.Arguments(0, 0, "no arguments; pick the cluster with --context"),
		RunE: func(cmd *cobra.Command, _ []string) error { return runCheck(cmd.Context(), s, output) },
	}
	cmd.Flags().VarP(&output, "output", "o", "json or yaml")
	return cmd
}

func runCheck(ctx context.Context, s *session.Session, output print.Format) error {
	cluster, err := kube.Connect(ctx, s.Target)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	found, err := check.Run(ctx, cluster)
	if err != nil {
		return err
	}
	if !output.IsData() {
		found.Write(s.Out, cluster.Name)
	} else if err := output.Write(s.Out, found, false); err != nil {
		return err
	}

	if failed := found.Count(check.Failed); failed > 0 {
		return fmt.Errorf("%s failed", view.Count(failed, "check"))
	}
	summary := "No check failed"
	if warnings := found.Count(check.Warning); warnings > 0 {
		summary += "; " + view.Count(warnings, "warning")
	}
	if skipped := found.Count(check.Skipped); skipped > 0 {
		summary += fmt.Sprintf("; %d skipped, because you lack the rights", skipped)
	}
	s.Say("%s.", summary)
	return nil
}
