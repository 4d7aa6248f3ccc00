// Package cli is the pennant command. It changes the fleet only through the hub
// cluster's API server, so Kubernetes RBAC decides what a user may do.
package cli

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/cli/cmd/access"
	"pennant.dev/pennant/hub/internal/cli/cmd/deploy"
	"pennant.dev/pennant/hub/internal/cli/cmd/observe"
	"pennant.dev/pennant/hub/internal/cli/cmd/operate"
	"pennant.dev/pennant/hub/internal/cli/cmd/rollout"
	"pennant.dev/pennant/hub/internal/cli/cmd/setup"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/messaging"
)

// Run runs a command line, program name first, and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	s := &session.Session{In: stdin, Out: stdout, Log: stderr}
	root := rootCommand(s)
	switch program := filepath.Base(args[0]); {
	case strings.HasPrefix(program, "kubectl-"):
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl pennant"}
		s.Prefix = "kubectl "
	case strings.HasPrefix(program, "kubectl_complete-"):
		args = slices.Insert(args, 1, cobra.ShellCompRequestCmd)
	}
	addCompletionCommand(root)
	root.SetArgs(args[1:])

	cmd, err := root.ExecuteContextC(ctx)
	switch exit, exited := errors.AsType[session.ExitError](err); {
	case err == nil:
		return 0
	case exited:
		return int(exit)
	case ctx.Err() != nil:
		s.Say("Interrupted.")
		return 130
	}
	printError(s, cmd, err)
	return failureCode(cmd)
}

// Command returns the tree of commands, to be described and not run.
func Command() *cobra.Command { return rootCommand(&session.Session{}) }

func rootCommand(s *session.Session) *cobra.Command {
	root := &cobra.Command{
		Use:   "pennant",
		Short: "Run Helm charts and NATS clusters across a fleet of Kubernetes clusters",
		Example: `  pennant install --address wss://hub.example.com --registry registry.example.com/pennant
  pennant join edge-1 --label env=prod --cluster-context edge-1
  pennant apply web --chart ./web --selector env=prod --wait
  pennant status`,
		Version:                    messaging.Version,
		PersistentPreRunE:          checkFlags,
		SuggestionsMinimumDistance: 2,
		SilenceUsage:               true,
		SilenceErrors:              true,
	}
	root.SetVersionTemplate("Client: {{.Version}}\n")
	root.SetIn(s.In)
	root.SetOut(s.Out)
	root.SetErr(s.Log)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return session.Misuse(cmd, "%w", err) })

	flags := root.PersistentFlags()
	flags.StringVar(&s.Target.Kubeconfig, "kubeconfig", "",
		"kubeconfig `file` of the hub's cluster (default $KUBECONFIG, then ~/.kube/config)")
	flags.StringVar(&s.Target.Context, "context", "", "kubeconfig context of the hub's cluster")
	flags.StringVarP(&s.Target.Namespace, "namespace", "n", "",
		"namespace of the Apps; for install, join and uninstall, of the hub or the agent")

	group := func(id string, commands []*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: id + ":"})
		for _, command := range commands {
			command.GroupID = id
			root.AddCommand(command)
		}
	}
	group("Set up", setup.Commands(s))
	group("Deploy", deploy.Commands(s))
	group("Steer", rollout.Commands(s))
	group("Operate", operate.Commands(s))
	group("Observe", observe.Commands(s))
	group("Get in", access.Commands(s))
	root.AddCommand(versionCommand(s))
	s.AddCompletion(root)
	return root
}

// addCompletionCommand adds Cobra's completion command, which by itself would answer a misspelt shell with its help, and succeed.
func addCompletionCommand(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	cmd, _, _ := root.Find([]string{"completion"})
	cmd.Short = "Print a script that completes commands and names in your shell"
	cmd.Example = `  source <(pennant completion bash)
  pennant completion zsh >"${fpath[1]}/_pennant"`
	cmd.Args = session.Arguments(0, 0, "bash, fish, powershell or zsh")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
}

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
