package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/cli/input"
	"pennant.dev/pennant/hub/internal/cli/install"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/messaging"
)

type joinOptions struct {
	install.Options
	labels  []string
	cluster kube.Target
	replace bool
	network networkOptions
}

func joinCommand(s *session.Session) *cobra.Command {
	var o joinOptions
	cmd := &cobra.Command{
		Use:   "join NAME (--cluster-context CONTEXT | --cluster-kubeconfig FILE)",
		Short: "Install the agent on a cluster and enrol it as NAME",
		Long: `Install the pennant-agent chart on a cluster, with a fresh token from the hub on the
current context. The image comes from the hub's registry unless --registry says otherwise.

Run it again to upgrade the agent, change a value or add a label. Earlier values are kept.`,
		Example: `  pennant join edge-1 --label env=prod --cluster-context kind-edge-1

  # From a site whose proxy wants a password, and ends TLS
  pennant join shop-7 --cluster-context shop-7 --proxy http://proxy.example.com:3128 --proxy-secret proxy --ca-file site-ca.pem

  # The hub's own cluster may be a member too
  pennant join management --cluster-context kind-hub`,
		Args: session.Arguments(1, 1, "a name for the cluster, such as edge-1"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.cluster == (kube.Target{}) {
				return session.Misuse(cmd, "say which cluster joins, with --cluster-context or --cluster-kubeconfig")
			}
			if o.cluster.Kubeconfig == "" {
				o.cluster.Kubeconfig = s.Target.Kubeconfig
			}
			m, err := newTokenRequest(args[0], o.labels)
			if err != nil {
				return err
			}
			m.replace = o.replace
			return join(cmd.Context(), s, m, &o)
		},
	}
	cmd.Flags().StringSliceVar(&o.labels, "label", nil, labelUsage)
	cmd.Flags().BoolVar(&o.replace, "replace", false, replaceUsage)
	cmd.Flags().StringVar(&o.cluster.Context, "cluster-context", "", "kubeconfig context of the cluster that joins")
	cmd.Flags().StringVar(&o.cluster.Kubeconfig, "cluster-kubeconfig", "", "kubeconfig `file` of the cluster that joins")
	o.network.addFlags(cmd.Flags())
	o.AddFlags(cmd.Flags(), "the cluster is connected")
	return cmd
}

// joinState is what the steps of one join share.
type joinState struct {
	tokenRequest
	hub   *kube.Cluster
	agent *install.Release
	// uid is the identity of the cluster: that of its kube-system namespace.
	uid types.UID
	// known is the Cluster that this very cluster has enrolled as, if any.
	known *fleetv1.Cluster
	// token is the one that this run issued, if any.
	token messaging.Token
}

func join(ctx context.Context, s *session.Session, m tokenRequest, o *joinOptions) error {
	j, err := beginJoin(ctx, s, m, o)
	if err != nil {
		return err
	}
	earlier, _ := messaging.ParseToken(j.agent.Text("token")) // the first run has none
	if !j.enrolled() {
		if j.token, err = createJoinToken(ctx, s, j.hub, m, defaultTTL, o.Timeout); err != nil {
			return err
		}
		j.agent.Values["token"] = j.token.Encode()
		delete(j.agent.Values, "tokenSecret")
	}
	if err := install.Apply(ctx, s, j.agent); err != nil {
		return errors.Join(err, j.revokeUnused(ctx, j.token))
	}
	if j.token.ID != "" {
		if err := j.revokeUnused(ctx, earlier); err != nil {
			return err
		}
	}
	if err := j.relabel(ctx); err != nil {
		return err
	}
	if !o.Wait {
		s.Next("see it connect", s.Suggest("status"))
		return nil
	}
	if err := s.Await(ctx, o.Timeout, j.pending); err != nil {
		return j.agent.WithLogHint(err)
	}
	s.Say("%s is connected.", m.name)
	s.Next("deploy a chart", s.Suggest("apply web --chart ./web --cluster "+m.name+" --wait"))
	return nil
}

// beginJoin checks all that can be checked before anything is written.
func beginJoin(ctx context.Context, s *session.Session, m tokenRequest, o *joinOptions) (*joinState, error) {
	hub, err := s.Hub(ctx)
	if err != nil {
		return nil, err
	}
	cluster, err := kube.Connect(ctx, o.cluster)
	if err != nil {
		return nil, fmt.Errorf("the cluster that joins: %w", err)
	}
	var system corev1.Namespace
	if err := cluster.Get(ctx, client.ObjectKey{Name: "kube-system"}, &system); err != nil {
		return nil, fmt.Errorf("identifying %s: %w", cluster.Name, err)
	}
	j := &joinState{tokenRequest: m, hub: hub, uid: system.UID}
	if err := j.identify(ctx, cluster.Name); err != nil {
		return nil, err
	}
	if j.agent, err = install.Prepare(ctx, s, cluster, charts.Agent, &o.Options); err != nil {
		return nil, err
	}
	if err := o.network.apply(j.agent.Values, s.In); err != nil {
		return nil, err
	}
	if j.agent.Text("image", "repository") == "" {
		if registry := hubRegistry(ctx, hub); registry != "" {
			j.agent.UseRegistry(registry)
		}
	}
	return j, j.agent.RequireImage()
}

func (j *joinState) identify(ctx context.Context, where string) error {
	clusters, err := j.hub.Clusters(ctx)
	if err != nil {
		return err
	}
	for i, cluster := range clusters {
		switch uid := cluster.Spec.Identity.ClusterUID; {
		case uid == j.uid && cluster.Name == j.name:
			j.known = &clusters[i]
		case uid == j.uid:
			return fmt.Errorf("%s has already joined as %s; use that name, or first run 'pennant delete cluster %[2]s'",
				where, cluster.Name)
		case uid != "" && cluster.Name == j.name && !j.replace:
			return fmt.Errorf("the name %s belongs to another cluster than %s; "+
				"pick another name, or add --replace if this is its new hardware", j.name, where)
		}
	}
	return nil
}

// enrolled says whether the installed agent has shown that it needs no new token.
func (j *joinState) enrolled() bool {
	return j.known != nil && meta.IsStatusConditionTrue(j.known.Status.Conditions, fleetv1.ConditionConnected) &&
		j.agent.Helm.Exists() && j.agent.Text("token")+j.agent.Text("tokenSecret") != ""
}

// revokeUnused deletes a token that no agent holds any more, unless one has spent it or others share it.
func (j *joinState) revokeUnused(ctx context.Context, token messaging.Token) error {
	if token.ID == "" {
		return nil
	}
	var record fleetv1.JoinToken
	if err := j.hub.Get(ctx, client.ObjectKey{Name: token.ID}, &record); err != nil || record.Status.Uses > 0 || record.Shared() {
		return client.IgnoreNotFound(err)
	}
	return deleteToken(ctx, j.hub, token.ID)
}

// relabel labels a Cluster that exists already, which a token would do only at enrolment.
func (j *joinState) relabel(ctx context.Context) error {
	if j.known == nil || labels.SelectorFromSet(j.labels).Matches(labels.Set(j.known.Labels)) {
		return nil
	}
	before := j.known.DeepCopy()
	j.known.Labels = labels.Merge(j.known.Labels, j.labels)
	if err := j.hub.Patch(ctx, j.known, client.MergeFrom(before), client.FieldOwner(kube.VerbManager)); err != nil {
		return fmt.Errorf("labelling %s: %w", j.name, err)
	}
	return nil
}

// pending says why the cluster is not connected yet, or returns "".
func (j *joinState) pending(ctx context.Context) (string, error) {
	var record fleetv1.JoinToken
	if j.token.ID != "" {
		if err := j.hub.Get(ctx, client.ObjectKey{Name: j.token.ID}, &record); client.IgnoreNotFound(err) != nil {
			return "", err
		}
	}
	if record.Status.Refusal != "" {
		return "", fmt.Errorf("the hub refused %s: %s", j.name, messaging.Truncate(record.Status.Refusal))
	}
	if problem, err := j.agent.Starting(ctx); problem != "" || err != nil {
		return problem, err
	}
	var cluster fleetv1.Cluster
	if err := j.hub.Get(ctx, client.ObjectKey{Name: j.name}, &cluster); client.IgnoreNotFound(err) != nil {
		return "", err
	}
	unspent := record.Name != "" && record.Status.Uses == 0
	if !unspent && cluster.Spec.Identity.ClusterUID == j.uid &&
		meta.IsStatusConditionTrue(cluster.Status.Conditions, fleetv1.ConditionConnected) {
		return "", nil
	}
	addresses, _, _ := unstructured.NestedStringSlice(j.agent.Values, "hubAddresses") // the chart's schema has passed them
	if len(addresses) == 0 {
		addresses = j.token.Addresses
	}
	return strings.TrimSuffix("waiting for the agent to reach the hub at "+strings.Join(addresses, " or "), " at "), nil
}

// networkOptions describe what lies between a joining cluster and the hub.
type networkOptions struct {
	proxy, proxySecret, caFile string
}

func (o *networkOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.proxy, "proxy", "", "`URL` of an HTTP proxy through which the agent reaches the hub")
	flags.StringVar(&o.proxySecret, "proxy-secret", "",
		"`name` of a Secret in the agent's namespace with the proxy's username and password")
	flags.StringVar(&o.caFile, "ca-file", "", "PEM `file` of CAs that the agent also trusts, for a proxy or ingress that ends TLS")
}

// apply sets the values of the agent's chart.
func (o *networkOptions) apply(values map[string]any, stdin io.Reader) error {
	if o.proxy != "" {
		proxy, err := messaging.ParseProxy(o.proxy)
		if err != nil {
			return fmt.Errorf("--proxy: %w", err)
		}
		if proxy.User != nil {
			return errors.New("--proxy would show its password in the agent's pod; " +
				"store it in a Secret under username and password, and name that with --proxy-secret")
		}
		input.Submap(values, "proxy")["url"] = proxy.String()
	}
	if o.proxySecret != "" {
		input.Submap(values, "proxy")["secretName"] = o.proxySecret
	}
	if o.caFile != "" {
		bundle, err := input.Authorities(o.caFile, stdin)
		if err != nil {
			return fmt.Errorf("--ca-file: %w", err)
		}
		values["extraCAs"] = bundle
	}
	return nil
}
