package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/cli/session"
)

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

// failureCode is the exit code of a command that fails. For diff, 1 is taken.
func failureCode(cmd *cobra.Command) int {
	if cmd.Name() == "diff" {
		return 2
	}
	return 1
}
