// Package session holds what all commands share: their streams, the connection to the hub, prompts, waiting and completion.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/rollout/removal"
)

// Session is what every command of one run shares. Data goes to Out, and everything else to Log.
type Session struct {
	In       io.Reader
	Out, Log io.Writer
	Target   kube.Target
	// Prefix is what the user types before "pennant", when it is run as a plugin.
	Prefix string
	// Yes is the command's --yes flag.
	Yes bool
}

// Hub connects to the hub's cluster, and warns if the hub is not running.
func (s *Session) Hub(ctx context.Context) (*kube.Cluster, error) {
	hub, err := kube.Connect(ctx, s.Target)
	if err != nil {
		return nil, err
	}
	if err := hub.RequireHub(ctx); err != nil {
		return nil, err
	}
	if hub.HubStopped(ctx) {
		s.Say("warning: the hub is not running. Statuses are as it left them, and changes wait for its return. Workloads are not affected.")
	}
	return hub, nil
}

// Say writes one line to Log.
func (s *Session) Say(format string, args ...any) { print.Linef(s.Log, format, args...) }

// Announce prints what happened to an object, as kubectl does: "app/web created".
func (s *Session) Announce(kind, name, outcome string) {
	print.Linef(s.Out, "%s/%s %s", strings.ToLower(kind), name, outcome)
}

// QuietIfData returns a session that leaves standard output to the data, if that is what was asked for.
func (s *Session) QuietIfData(output print.Format) *Session {
	if !output.IsData() {
		return s
	}
	quiet := *s
	quiet.Out = io.Discard
	return &quiet
}

// Next ends a set-up step with the command that follows it.
func (s *Session) Next(purpose, command string) {
	fmt.Fprintln(s.Log)
	s.Say("Next, %s:", purpose)
	s.Say("  %s", command)
}

// Suggest returns a pennant command line that reaches the same hub as this one.
func (s *Session) Suggest(words string) string {
	command := s.Prefix + "pennant " + words
	if s.Target.Kubeconfig != "" {
		command += " --kubeconfig " + ShellQuote(s.Target.Kubeconfig)
	}
	if s.Target.Context != "" {
		command += " --context " + ShellQuote(s.Target.Context)
	}
	return command
}

// SuggestFor is Suggest for a command that takes an App, such as explain.
func (s *Session) SuggestFor(hub *kube.Cluster, command string, app client.Object) string {
	words := command + " " + app.GetName()
	if s.Target.Namespace != "" || app.GetNamespace() != hub.Namespace {
		words += " -n " + app.GetNamespace()
	}
	return s.Suggest(words)
}

var plainWord = regexp.MustCompile(`^[-\w./:@=,+]+$`)

// ShellQuote quotes a word for a suggested command, if it needs quotes.
func ShellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// SayWhatIsDeleted says, ahead of a prompt, what uninstalling an App deletes and keeps.
func (s *Session) SayWhatIsDeleted(app *fleetv1.App) {
	if terms := cmp.Or(app.Spec.Removal, &fleetv1.Removal{}); !s.Yes && terms.Policy != fleetv1.RemovalKeep {
		s.Say("%s: %s.", app.Name, removal.Describe(&app.Spec.Content, terms.DeleteData))
	}
}

// Confirm asks the user to agree to some effects, unless --yes was given. Each effect completes the sentence "This will…".
func (s *Session) Confirm(ctx context.Context, effects ...string) error {
	switch all := strings.Join(effects, "; "); {
	case s.Yes:
	case !print.Interactive(s.In):
		return fmt.Errorf("this would %s; add --yes to go ahead, as there is no terminal to ask on", all)
	case !print.Confirm(ctx, s.In, s.Log, fmt.Sprintf("This will %s. Go ahead?", all)):
		return errors.New("nothing was changed")
	}
	return nil
}

// ClusterChange edits one Cluster, and describes the edit.
type ClusterChange func(*fleetv1.Cluster) (outcome string, err error)

// UpdateClusters edits Clusters. It tries the change on a copy of each first, and edits none if any try fails.
func (s *Session) UpdateClusters(ctx context.Context, hub *kube.Cluster, names []string, change ClusterChange) error {
	for _, name := range names {
		cluster, err := hub.GetCluster(ctx, name)
		if err == nil {
			_, err = change(cluster)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range names {
		var outcome string
		cluster, err := hub.UpdateCluster(ctx, name, func(cluster *fleetv1.Cluster) (err error) {
			outcome, err = change(cluster)
			return err
		})
		if err != nil {
			return err
		}
		s.Announce(kube.ClusterKind.Name, name, outcome)
		if !cluster.Status.Reachable() {
			s.Say("%s is out of reach, and learns of this on its return.", name)
		}
	}
	return nil
}
