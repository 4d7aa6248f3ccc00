package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/cli/session"
)

// checkFlags holds every command's flags to the same rules, before it runs. Cobra would
// refuse a missing or clashing flag as well, in words that give no way forward.
func checkFlags(cmd *cobra.Command, _ []string) error {
	var problem error
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		output, isFormat := flag.Value.(*print.Format)
		switch {
		case flag.Annotations[cobra.BashCompOneRequiredFlag] != nil && !flag.Changed:
			problem = fmt.Errorf("%s needs --%s", cmd.Name(), flag.Name)
		case isFormat && !strings.Contains(flag.Usage, string(*output)):
			problem = errors.New("-o takes json or yaml here") // every command with -o takes those
		case flag.Name == "timeout" && strings.HasPrefix(flag.Value.String(), "-"):
			problem = errors.New("--timeout cannot be negative")
		}
	})
	if problem == nil {
		problem = explainExclusiveFlags(cmd.ValidateFlagGroups())
	}
	if problem != nil {
		return session.Misuse(cmd, "%w", problem)
	}
	return nil
}

// explainExclusiveFlags rewords Cobra's refusal of flags that exclude one another, which ends in "[a b] were all set".
func explainExclusiveFlags(err error) error {
	if err == nil {
		return nil
	}
	names, exclusive := strings.CutSuffix(err.Error(), "] were all set")
	if !exclusive {
		return err
	}
	return fmt.Errorf("--%s do not go together", strings.ReplaceAll(names[strings.LastIndex(names, "[")+1:], " ", " and --"))
}

// synonyms are what users of kubectl, Helm, Flux and Argo CD try first.
var synonyms = map[string]string{
	"list": "get", "ls": "get", "describe": "explain", "doctor": "check", "dashboard": "ui", "init": "install", "bootstrap": "install",
	"deploy": "apply", "create": "apply", "remove": "delete", "rm": "delete", "rollback": "rollout undo", "suspend": "rollout pause",
}

// unknownCommand looks for a word among all the commands, where Cobra looks only for a like spelling among the first.
func unknownCommand(root *cobra.Command, word string) error {
	var meant []string
	if other, ok := synonyms[word]; ok {
		meant = append(meant, other)
	}
	for _, parent := range root.Commands() {
		if slices.ContainsFunc(parent.Commands(), func(child *cobra.Command) bool { return child.Name() == word }) {
			meant = append(meant, parent.Name()+" "+word)
		}
	}
	if meant == nil {
		meant = root.SuggestionsFor(word)
	}
	if len(meant) == 0 {
		return session.Misuse(root, "there is no command %q", word)
	}
	return session.Misuse(root, "there is no command %q; did you mean '%s'?", word, strings.Join(meant, "' or '"))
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
