package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/cli/session"
)

// checkFlags validates any command's flags before it runs. Cobra's own errors for missing or exclusive flags are hard to read.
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

// unknownCommand suggests a synonym, a subcommand of that name, or else a command with a similar spelling.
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

// rbacDenial is how RBAC refuses. An admission policy's refusal is Forbidden too, and explains itself.
var rbacDenial = regexp.MustCompile(`cannot (\w+) resource "([\w/]+)" in API group "([^"]*)"( at the cluster scope)?`)

// printError tells the user why a command failed.
func printError(s *session.Session, cmd *cobra.Command, err error) {
	var word string
	if _, scanErr := fmt.Sscanf(err.Error(), "unknown command %q", &word); scanErr == nil && !cmd.HasParent() {
		err = unknownCommand(cmd, word)
	}
	fmt.Fprintln(s.Log, "error:", print.Lines(strings.TrimSpace(err.Error())))
	if denied := rbacDenial.FindStringSubmatch(err.Error()); denied != nil && apierrors.IsForbidden(err) {
		s.Say("You lack a right that this needs. %s", remedy(denied[1], denied[2], denied[3], denied[4] != ""))
	}
}

// remedy names the least of the hub chart's roles that has a right.
func remedy(verb, resource, group string, everywhere bool) string {
	const ask = "Ask that cluster's administrator for %s, or use another --context."
	const askHere = "If you mean another namespace, name it with -n. Otherwise ask that cluster's administrator for %s."
	reads := slices.Contains([]string{"get", "list", "watch"}, verb)
	switch {
	case group != fleetv1.GroupVersion.Group:
	case reads && slices.Contains([]string{"clusters", "clustergrants"}, resource):
		return fmt.Sprintf(ask, "the role pennant-cluster-viewer")
	case reads && slices.Contains([]string{"apps", "apprevisions"}, resource) && everywhere:
		return fmt.Sprintf(ask, "the role pennant-viewer in every namespace")
	case reads && slices.Contains([]string{"apps", "apprevisions"}, resource):
		return fmt.Sprintf(askHere, "the role pennant-viewer in this one")
	case slices.Contains([]string{"apps", "apppreviews"}, resource):
		return fmt.Sprintf(askHere, "the role pennant-deployer in this one")
	}
	return fmt.Sprintf(ask, "it")
}

// failureCode is the exit code of a command that fails. For diff, 1 means that there are differences.
func failureCode(cmd *cobra.Command) int {
	if cmd.Name() == "diff" {
		return 2
	}
	return 1
}
