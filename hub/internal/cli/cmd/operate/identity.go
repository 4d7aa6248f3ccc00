package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/report"
	"pennant.dev/pennant/hub/internal/cli/terminal"
)

// picking chooses the Clusters that a verb acts on.
type picking struct {
	all      bool
	selector string
}

func (p *picking) addFlags(cmd *cobra.Command, which string) {
	cmd.Flags().BoolVar(&p.all, "all", false, "every cluster "+which)
	cmd.Flags().StringVarP(&p.selector, "selector", "l", "", "every cluster "+which+" and has these labels, such as env=prod")
	cmd.MarkFlagsMutuallyExclusive("all", "selector")
}

func (p *picking) several() bool { return p.all || p.selector != "" }

// pick returns the named Clusters, which must all suit the verb, or else those selected that do.
func (p *picking) pick(ctx context.Context, hub *kube.Cluster, names []string, suits func(*fleetv1.Cluster) error) ([]fleetv1.Cluster, error) {
	var list fleetv1.ClusterList
	if len(names) > 0 && p.several() {
		return nil, errors.New("names do not go with --all or -l")
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		cluster, err := getCluster(ctx, hub, name)
		if err == nil {
			err = suits(cluster)
		}
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, *cluster)
	}
	if len(names) > 0 {
		return list.Items, nil
	}
	selector, err := labels.Parse(p.selector)
	if err != nil {
		return nil, fmt.Errorf("-l: %w", err)
	}
	if err := hub.List(ctx, &list, client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, fmt.Errorf("listing clusters: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(cluster fleetv1.Cluster) bool { return suits(&cluster) != nil }), nil
}

func clusterNames(clusters []fleetv1.Cluster) []string {
	names := make([]string, len(clusters))
	for i := range clusters {
		names[i] = clusters[i].Name
	}
	return names
}

func (s *session) amendEach(ctx context.Context, hub *kube.Cluster, clusters []fleetv1.Cluster, outcome string, change func(seen, current *fleetv1.Cluster) error) error {
	for _, seen := range clusters {
		if _, err := amendCluster(ctx, hub, seen.Name, func(current *fleetv1.Cluster) error { return change(&seen, current) }); err != nil {
			return err
		}
		s.announce(clusterKind.name, seen.Name, outcome)
	}
	return nil
}

func (s *session) acceptCommand() *cobra.Command {
	var p picking
	var yes bool
	var output format
	cmd := &cobra.Command{
		Use:   "accept [CLUSTER]...",
		Short: "Let in clusters that have enrolled with a token that needs approval",
		Long: `Let in clusters that have enrolled with a token that needs approval. With no name, list those that wait.

An agent logs its key while it waits, so someone at the site can confirm that it is the one listed.`,
		Example: `  pennant accept
  pennant accept shop-12 shop-13
  pennant accept -l region=eu --yes`,
		RunE: func(cmd *cobra.Command, names []string) error {
			ctx, listing := cmd.Context(), len(names) == 0 && !p.several()
			if output != "" && !listing {
				return misuse(cmd, "-o is for the list of those that wait, so it goes with no name, --all or -l")
			}
			hub, err := s.hub(ctx)
			if err != nil {
				return err
			}
			clusters, err := p.pick(ctx, hub, names, waits)
			switch {
			case err != nil:
				return err
			case output.isData():
				return output.write(s.out, candidatesOf(clusters), false)
			case len(clusters) == 0:
				s.say("No cluster waits to be accepted.")
				return nil
			case listing:
				s.listWaiting(clusters)
				return nil
			case p.several() && !yes:
				if err := s.confirm(ctx, []string{"accept " + report.Summarize(clusterNames(clusters))}); err != nil {
					return err
				}
			}
			return s.amendEach(ctx, hub, clusters, "accepted", accept)
		},
	}
	p.addFlags(cmd, "that waits")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "with --all or -l, do not ask first")
	cmd.Flags().VarP(&output, "output", "o", "json or yaml")
	return cmd
}

func waits(cluster *fleetv1.Cluster) error {
	if !cluster.Spec.Identity.Waiting() {
		return fmt.Errorf("no agent waits to be accepted as %s; 'pennant accept' lists those that do", cluster.Name)
	}
	return nil
}

func accept(seen, current *fleetv1.Cluster) error {
	candidate := current.Spec.Identity.Candidate
	if candidate != seen.Spec.Identity.Candidate {
		return fmt.Errorf("the agent that waited as %s has just changed; look again with 'pennant accept'", seen.Name)
	}
	current.Spec.Identity = fleetv1.Identity{Key: candidate.Key, ClusterUID: candidate.ClusterUID}
	return nil
}

func (s *session) listWaiting(clusters []fleetv1.Cluster) {
	rows := [][]string{{"CLUSTER", "TOKEN", "KEY", "LABELS", "DETAIL"}}
	for _, cluster := range clusters {
		identity, detail := cluster.Spec.Identity, ""
		if identity.Key != "" {
			detail = "replaces the agent that has this name"
		}
		rows = append(rows, []string{cluster.Name, identity.Candidate.Token, identity.Candidate.Key, labels.Set(cluster.Labels).String(), detail})
	}
	terminal.Table(s.out, rows)
	s.next("let one in", s.suggest("accept "+clusters[0].Name))
}

func (s *session) revokeCommand() *cobra.Command {
	var waiting, yes bool
	cmd := &cobra.Command{
		Use:   "revoke CLUSTER...",
		Short: "Shut a cluster's agent out at once, and keep its Cluster",
		Long: `Shut a cluster's agent out at once. Its workloads keep running, and its Cluster keeps its labels and values.

It comes back, with another key, if it is given a token from 'pennant token create NAME'.`,
		Example: `  pennant revoke shop-12

  # Turn away a replacement that waits to be accepted, and keep the present agent
  pennant revoke shop-12 --waiting`,
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 {
				return misuse(cmd, "revoke takes the names of clusters")
			}
			return s.revokeClusters(cmd.Context(), names, waiting, yes)
		},
	}
	cmd.Flags().BoolVar(&waiting, "waiting", false, "revoke only the agent that waits to be accepted")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

func (s *session) revokeClusters(ctx context.Context, names []string, onlyWaiting, yes bool) error {
	hub, err := s.hub(ctx)
	if err != nil {
		return err
	}
	suits, effect, outcome := func(*fleetv1.Cluster) error { return nil }, "shut out %s, leaving workloads running", "revoked"
	if onlyWaiting {
		suits, effect, outcome = waits, "turn away what waits to be accepted as %s", "no longer has an agent waiting"
	}
	clusters, err := new(picking).pick(ctx, hub, names, suits)
	if err == nil && !yes {
		err = s.confirm(ctx, []string{fmt.Sprintf(effect, report.Summarize(clusterNames(clusters)))})
	}
	if err != nil {
		return err
	}
	return s.amendEach(ctx, hub, clusters, outcome, func(_, cluster *fleetv1.Cluster) error {
		identity := &cluster.Spec.Identity
		if identity.Candidate = (fleetv1.Candidate{}); identity.Key != "" && !onlyWaiting {
			identity.Key, identity.RevokedKey = "", identity.Key
			delete(cluster.Annotations, fleetv1.AnnotationRotateKey)
		}
		return nil
	})
}

func (s *session) rotateKeyCommand() *cobra.Command {
	var p picking
	var o waiting
	cmd := &cobra.Command{
		Use:   "rotate-key [CLUSTER]...",
		Short: "Have agents replace their keys",
		Long: `Have agents replace their keys, each at its next heartbeat. A silent one does so on its return.

This is no answer to a stolen key, since the thief could reply first: use 'pennant revoke'.`,
		Example: `  pennant rotate-key shop-12 --wait
  pennant rotate-key --all`,
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 && !p.several() {
				return misuse(cmd, "give the names of clusters, or else --all or -l")
			}
			hub, err := s.hub(cmd.Context())
			if err != nil {
				return err
			}
			clusters, err := p.pick(cmd.Context(), hub, names, hasKey)
			if err != nil {
				return err
			}
			return s.rotateKeys(cmd.Context(), hub, clusters, o)
		},
	}
	p.addFlags(cmd, "that has a key")
	o.addFlags(cmd.Flags(), false, "every connected cluster has a new key")
	return cmd
}

func hasKey(cluster *fleetv1.Cluster) error {
	if cluster.Spec.Identity.Key == "" {
		return fmt.Errorf("%s has no key to replace; 'pennant explain --cluster %[1]s' says why", cluster.Name)
	}
	return nil
}

func (s *session) rotateKeys(ctx context.Context, hub *kube.Cluster, clusters []fleetv1.Cluster, o waiting) error {
	if len(clusters) == 0 {
		return errors.New("none of those clusters has a key; 'pennant get clusters' lists them")
	}
	err := s.amendEach(ctx, hub, clusters, "asked for a new key", func(_, cluster *fleetv1.Cluster) error {
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, fleetv1.AnnotationRotateKey, cluster.Spec.Identity.Key)
		return hasKey(cluster)
	})
	if err != nil || !o.wait {
		return err
	}
	asked, view := sets.New(clusterNames(clusters)...), &clusterView{hub: hub}
	// A first refresh may list nothing, which would pass for done.
	if err := view.list(ctx); err != nil {
		return err
	}
	var silent []string
	err = s.await(ctx, o.timeout, func(ctx context.Context) (string, error) {
		var due []string
		err := view.refresh(ctx)
		silent = nil
		for _, cluster := range view.items {
			switch {
			case !cluster.RotatingKey() || !asked.Has(cluster.Name):
			case cluster.Status.Reachable():
				due = append(due, cluster.Name)
			default:
				silent = append(silent, cluster.Name)
			}
		}
		if len(due) == 0 {
			return "", err
		}
		return "waiting for a new key from " + report.Summarize(due), err
	})
	if err != nil {
		return err
	}
	s.say("Replaced the key of %s.", report.Count(len(asked)-len(silent), "cluster"))
	if len(silent) > 0 {
		s.say("Out of reach, and to be asked on their return: %s.", report.Summarize(silent))
	}
	return nil
}
