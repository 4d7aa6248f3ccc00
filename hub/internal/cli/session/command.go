package session

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"pennant.dev/pennant/hub/internal/cli/kube"
)

// AppArgument takes an App's name, also as app/NAME. It refuses NAMESPACE/NAME, which a namespace named app would make ambiguous.
func AppArgument(word string) (string, error) {
	name := strings.TrimPrefix(word, kube.AppKind.Short+"/")
	if namespace, rest, found := strings.Cut(name, "/"); found {
		return "", fmt.Errorf("an App's namespace goes in -n: write '%s -n %s'", rest, namespace)
	}
	return name, nil
}

// ExitError ends the program with an exit code and no message.
type ExitError int

func (e ExitError) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// OnApp completes a command that takes the name of one App.
func (s *Session) OnApp(cmd *cobra.Command, run func(ctx context.Context, hub *kube.Cluster, name string) error) *cobra.Command {
	cmd.Args = Arguments(1, 1, "the name of one App")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, err := AppArgument(args[0])
		if err != nil {
			return err
		}
		hub, err := s.Hub(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), hub, name)
	}
	return cmd
}

// Misuse is an error in the command line itself.
func Misuse(cmd *cobra.Command, format string, args ...any) error {
	return errors.Join(fmt.Errorf(format, args...), fmt.Errorf("see '%s --help'", cmd.CommandPath()))
}

// Arguments accepts between least and most arguments, and otherwise says what is wanted.
func Arguments(least, most int, wanted string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return Misuse(cmd, "%s takes %s", cmd.Name(), wanted)
		}
		return nil
	}
}
