package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/messaging"
)

// versions leaves out the hub's if they are unknown.
type versions struct {
	Client   string `json:"client"`
	Hub      string `json:"hub,omitempty"`
	HubImage string `json:"hubImage,omitempty"`
}

func versionCommand(s *session.Session) *cobra.Command {
	var clientOnly bool
	var output print.Format
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the versions of this program and of the hub",
		Example: `  pennant version
  pennant version --client -o json`,
		Args: session.Arguments(0, 0, "no arguments"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			found := versions{Client: messaging.Version}
			if !output.IsData() {
				print.Linef(s.Out, "Client: %s", found.Client)
			}
			if !clientOnly {
				found.Hub, found.HubImage = hubVersion(cmd.Context(), s)
			}
			if output.IsData() {
				return output.Write(s.Out, found, false)
			}
			if found.HubImage != "" {
				print.Linef(s.Out, "Hub:    %s (%s)", found.Hub, found.HubImage)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&clientOnly, "client", false, "do not ask the cluster")
	cmd.Flags().VarP(&output, "output", "o", "json or yaml")
	return cmd
}

func hubVersion(ctx context.Context, s *session.Session) (version, image string) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	cluster, err := kube.Connect(ctx, s.Target)
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		s.Say("The hub's version is unknown: %s", cause)
		return "", ""
	}
	hub := cluster.Program(ctx, charts.Hub)
	if hub == nil {
		s.Say("The hub's version is unknown: you can see no Deployment %s on %s.", charts.Hub, cluster.Name)
		return "", ""
	}
	return kube.Version(hub), hub.Spec.Template.Spec.Containers[0].Image
}
