package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/cli/cmd/deploy"
	"pennant.dev/pennant/hub/internal/cli/cmd/observe"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/cli/view"
	"pennant.dev/pennant/messaging"
)

const (
	defaultTTL = 24 * time.Hour
	longestTTL = 365 * 24 * time.Hour
	labelUsage = "`key=value` label for the cluster, which Apps select by (repeatable)"

	replaceUsage = "let new hardware take over the name, with its labels and values; the old key stops working"
)

// tokenRequest describes a token for one named cluster or, without a name, for up to maxUses clusters.
type tokenRequest struct {
	name     string
	labels   map[string]string
	maxUses  int32
	replace  bool
	approval fleetv1.JoinApproval
}

func newTokenRequest(name string, labels []string) (tokenRequest, error) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return tokenRequest{}, fmt.Errorf("%q cannot name a cluster; use at most 63 lower-case letters, digits and hyphens, as in edge-1",
			name)
	}
	parsed, err := parseLabels(labels)
	return tokenRequest{name: name, labels: parsed}, err
}

func parseLabels(labels []string) (map[string]string, error) {
	parsed := map[string]string{}
	for _, label := range labels {
		key, value, ok := strings.Cut(label, "=")
		if !ok {
			return nil, fmt.Errorf("--label %q: write it as key=value, as in env=prod", label)
		}
		if problems := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...); len(problems) > 0 {
			return nil, fmt.Errorf("--label %q: %s", label, problems[0])
		}
		parsed[key] = value
	}
	return parsed, nil
}

func tokenCommand(s *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Make, list and delete join tokens",
		Example: `  pennant token create edge-2 --label env=prod
  pennant token list
  pennant token delete edge-2-x7k2p`,
		Args: session.Arguments(0, 0, "the subcommand create, list or delete"),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(tokenCreateCommand(s), tokenListCommand(s), tokenDeleteCommand(s))
	return cmd
}

type tokenOptions struct {
	labels             []string
	ttl, timeout       time.Duration
	maxUses            int32
	replace            bool
	manual, autoAccept bool
	output             print.Format
}

// tokenOutput is what token create tells a script.
type tokenOutput struct {
	// Name is that of the JoinToken, to delete it by.
	Name  string `json:"name"`
	Token string `json:"token"`
}

func tokenCreateCommand(s *session.Session) *cobra.Command {
	var o tokenOptions
	cmd := &cobra.Command{
		Use:   "create (NAME | --max-uses N)",
		Short: "Print a token that lets one cluster join as NAME, or many under their own names",
		Long: `Print a token that lets one cluster join as NAME, once. With --max-uses, several
clusters share it, and each agent gives its own name. A shared token never takes over
a name, and a cluster that uses it gets nothing until 'pennant accept', unless you add --auto-accept.

It is for installing the pennant-agent chart yourself, where 'pennant join' cannot
reach the cluster. The hub keeps only its hash, so it cannot be shown again.`,
		Example: `  pennant token create edge-2 --label env=prod > edge-2.token

  # For a disk image that goes to 600 shops over the next month
  pennant token create --max-uses 600 --label env=prod --ttl 720h

  # For new hardware under an old name
  pennant token create shop-12 --replace`,
		Args: session.Arguments(0, 1, "the name of one cluster, such as edge-1, or else --max-uses"),
		RunE: func(cmd *cobra.Command, args []string) error {
			m, err := o.member(cmd, args)
			if err != nil {
				return err
			}
			return createToken(cmd.Context(), s, m, &o)
		},
	}
	cmd.Flags().StringSliceVar(&o.labels, "label", nil, labelUsage)
	cmd.Flags().Int32Var(&o.maxUses, "max-uses", 0, "how many clusters may share the token")
	cmd.Flags().BoolVar(&o.manual, "manual-approval", false, "keep each cluster out until 'pennant accept' (default with --max-uses)")
	cmd.Flags().BoolVar(&o.autoAccept, "auto-accept", false, "admit clusters with a shared token at once, without 'pennant accept'")
	cmd.MarkFlagsMutuallyExclusive("manual-approval", "auto-accept")
	cmd.Flags().BoolVar(&o.replace, "replace", false, replaceUsage)
	cmd.Flags().DurationVar(&o.ttl, "ttl", defaultTTL, "how long the token works")
	cmd.Flags().DurationVar(&o.timeout, "timeout", time.Minute, "how long to wait for the hub")
	cmd.Flags().VarP(&o.output, "output", "o", "json or yaml")
	return cmd
}

func (o *tokenOptions) member(cmd *cobra.Command, args []string) (m tokenRequest, err error) {
	switch shared := cmd.Flags().Changed("max-uses"); {
	case o.ttl < time.Second || o.ttl > longestTTL:
		err = session.Misuse(cmd, "--ttl must be between 1s and %.0fh", longestTTL.Hours())
	case shared == (len(args) == 1):
		err = session.Misuse(cmd, "give the name of one cluster, such as edge-1, or else --max-uses for a token that several share")
	case !shared:
		m, err = newTokenRequest(args[0], o.labels)
	case o.maxUses < 1 || o.maxUses > fleetv1.MaxTokenUses:
		err = session.Misuse(cmd, "--max-uses must be between 1 and %d; for more clusters, make several tokens", fleetv1.MaxTokenUses)
	case o.replace:
		err = session.Misuse(cmd, "--replace needs a name, since a shared token never takes one over")
	default:
		m.labels, err = parseLabels(o.labels)
	}
	m.maxUses, m.replace = o.maxUses, o.replace
	// The default is written out, so that 'token list' shows it.
	if m.approval = fleetv1.JoinAutomatic; o.manual || m.name == "" && !o.autoAccept {
		m.approval = fleetv1.JoinManual
	}
	return m, err
}

func tokenListCommand(s *session.Session) *cobra.Command {
	return observe.ListCommand(s, kube.TokenKind, "tokens", &cobra.Command{
		Use:   "list",
		Short: "List join tokens, and how far each is used",
		Example: `  pennant token list

  # With why the last cluster was refused
  pennant token list -o wide`,
	})
}

func tokenDeleteCommand(s *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete TOKEN...",
		Short:   "Stop join tokens from working; clusters that have enrolled are not affected",
		Example: `  pennant token delete shared-x7k2p --yes`,
		Args:    session.Arguments(1, math.MaxInt, "the names that 'pennant token list' shows"),
		RunE: func(cmd *cobra.Command, names []string) error {
			if slices.ContainsFunc(names, func(n string) bool { return strings.Contains(n, "/") || strings.HasPrefix(n, "pennant1.") }) {
				return session.Misuse(cmd, "give the names that 'pennant token list' shows")
			}
			return deploy.DeleteNamed(cmd.Context(), s, kube.TokenKind, names)
		},
	}
	cmd.Flags().BoolVarP(&s.Yes, "yes", "y", false, "do not ask first")
	return cmd
}

func createToken(ctx context.Context, s *session.Session, m tokenRequest, o *tokenOptions) error {
	hub, err := s.Hub(ctx)
	if err != nil {
		return err
	}
	var existing fleetv1.Cluster
	if m.name != "" {
		// With a misspelt name, the new hardware would enrol as a new cluster.
		if err := hub.Get(ctx, client.ObjectKey{Name: m.name}, &existing); m.replace && apierrors.IsNotFound(err) {
			return fmt.Errorf("--replace: %w", kube.ExplainNotFound(err, kube.ClusterKind.Name, client.ObjectKey{Name: m.name}))
		}
	}
	token, err := createJoinToken(ctx, s, hub, m, o.ttl, o.timeout)
	if err != nil {
		return err
	}
	if o.output.IsData() {
		err = o.output.Write(s.Out, tokenOutput{Name: token.ID, Token: token.Encode()}, false)
	} else {
		_, err = fmt.Fprintln(s.Out, token.Encode())
	}
	if err != nil {
		return err
	}
	who, naming := "one cluster join as "+m.name, ""
	if m.name == "" {
		who, naming = view.Count(int(m.maxUses), "cluster")+" join", " --set clusterName=NAME"
	}
	s.Say("Token %s lets %s, until %s.", token.ID, who, time.Now().Add(o.ttl).UTC().Format("2006-01-02 15:04 MST"))
	if existing.Spec.Identity.ClusterUID != "" && !m.replace {
		s.Say("warning: %s has joined already, so only that same cluster can use this token. For new hardware, add --replace.", m.name)
	}
	if m.approval == fleetv1.JoinManual {
		s.Say("A cluster that enrols gets nothing until you run: %s", s.Suggest("accept "+cmp.Or(m.name, "NAME")))
	}
	registry := hubRegistry(ctx, hub)
	if registry == "" {
		registry = "REGISTRY"
	}
	s.Next("on the cluster that joins",
		fmt.Sprintf("helm install %[1]s charts/%[1]s --namespace %s --create-namespace --set image.repository=%s --set token=TOKEN",
			charts.Agent, kube.SystemNamespace, session.ShellQuote(registry+"/"+charts.Agent))+naming)
	return nil
}

// createJoinToken stores the hash of a new secret, and waits for the hub to add its addresses and CA pin.
func createJoinToken(
	ctx context.Context, s *session.Session, hub *kube.Cluster, m tokenRequest, ttl, timeout time.Duration,
) (messaging.Token, error) {
	secret, hash := messaging.NewSecret()
	record := &fleetv1.JoinToken{
		ObjectMeta: metav1.ObjectMeta{GenerateName: cmp.Or(m.name, "shared") + "-"},
		Spec: fleetv1.JoinTokenSpec{
			ClusterName: m.name,
			Replace:     m.replace,
			MaxUses:     m.maxUses,
			Approval:    m.approval,
			Labels:      m.labels,
			SecretHash:  fleetv1.Digest(hash),
			TTL:         new(agentv1.Duration(ttl.Round(time.Second).String())),
		},
	}
	if err := hub.Create(ctx, record); err != nil {
		return messaging.Token{}, fmt.Errorf("creating a join token: %w", err)
	}
	err := s.Await(ctx, timeout, func(ctx context.Context) (string, error) {
		if err := hub.Get(ctx, client.ObjectKeyFromObject(record), record); err != nil || len(record.Status.Addresses) > 0 {
			return "", err
		}
		return "waiting for the hub to complete the token; it must be running", nil
	})
	if err != nil {
		return messaging.Token{}, errors.Join(err, deleteToken(ctx, hub, record.Name))
	}
	endpoint := messaging.Endpoint{Addresses: record.Status.Addresses, CAPin: record.Status.CAPin, AlsoTrust: record.Status.AlsoTrust}
	return messaging.Token{Endpoint: endpoint, ID: record.Name, Secret: secret}, nil
}

func deleteToken(ctx context.Context, hub *kube.Cluster, name string) error {
	if err := hub.CleanUp(ctx, kube.TokenKind.Object("", name)); err != nil {
		return fmt.Errorf("deleting the unused token %s: %w", name, err)
	}
	return nil
}

// hubRegistry returns the registry that the hub's own image comes from, or "".
func hubRegistry(ctx context.Context, hub *kube.Cluster) string {
	deployment := hub.Program(ctx, charts.Hub)
	if deployment == nil {
		return ""
	}
	if registry, _, ok := strings.Cut(deployment.Spec.Template.Spec.Containers[0].Image, "/"+charts.Hub+":"); ok {
		return registry
	}
	return ""
}
