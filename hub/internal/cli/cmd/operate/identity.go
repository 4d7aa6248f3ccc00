// Package operate has the commands for clusters' keys, the hub's addresses and CAs, and backups.
package operate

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
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/cli/view"
)

// Commands returns the commands that the help lists under "Operate".
func Commands(s *session.Session) []*cobra.Command {
	return []*cobra.Command{
		acceptCommand(s), revokeCommand(s), rotateKeyCommand(s), endpointCommand(s), backupCommand(s), restoreCommand(s),
	}
}

// clusterFlags chooses the Clusters that a verb acts on.
type clusterFlags struct {
	all      bool
	selector string
}

func (p *clusterFlags) addFlags(cmd *cobra.Command, which string) {
	cmd.Flags().BoolVar(&p.all, "all", false, "every cluster "+which)
	cmd.Flags().StringVarP(&p.selector, "selector", "l", "", "every cluster "+which+" and has these labels, such as env=prod")
	cmd.MarkFlagsMutuallyExclusive("all", "selector")
}

func (p *clusterFlags) several() bool { return p.all || p.selector != "" }

// pick returns the named Clusters, which must all pass check. With no names, it returns the selected Clusters that pass.
func (p *clusterFlags) pick(ctx context.Context, hub *kube.Cluster, names []string, check clusterCheck) ([]fleetv1.Cluster, error) {
	if len(names) == 0 {
		selector, err := labels.Parse(p.selector)
		if err != nil {
			return nil, fmt.Errorf("-l: %w", err)
		}
		clusters, err := hub.Clusters(ctx, client.MatchingLabelsSelector{Selector: selector})
		return slices.DeleteFunc(clusters, func(cluster fleetv1.Cluster) bool { return check(&cluster) != nil }), err
	}
	if p.several() {
		return nil, errors.New("names do not go with --all or -l")
	}
	var clusters []fleetv1.Cluster
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		cluster, err := hub.GetCluster(ctx, name)
		if err == nil {
			err = check(cluster)
		}
		if err != nil {
			return nil, err
		}
		clusters = append(clusters, *cluster)
	}
	return clusters, nil
}

// clusterCheck returns an error for a Cluster that a command cannot act on.
type clusterCheck func(*fleetv1.Cluster) error

func updateEach(
	ctx context.Context, s *session.Session, hub *kube.Cluster, clusters []fleetv1.Cluster,
	outcome string, change func(seen, current *fleetv1.Cluster) error,
) error {
	for _, seen := range clusters {
		if _, err := hub.UpdateCluster(ctx, seen.Name, func(current *fleetv1.Cluster) error { return change(&seen, current) }); err != nil {
			return err
		}
		s.Announce(kube.ClusterKind.Name, seen.Name, outcome)
	}
	return nil
}

func revokeCommand(s *session.Session) *cobra.Command {
	var waiting bool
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
				return session.Misuse(cmd, "revoke takes the names of clusters")
			}
			return revokeClusters(cmd.Context(), s, names, waiting)
		},
	}
	cmd.Flags().BoolVar(&waiting, "waiting", false, "revoke only the agent that waits to be accepted")
	cmd.Flags().BoolVarP(&s.Yes, "yes", "y", false, "do not ask first")
	return cmd
}

func revokeClusters(ctx context.Context, s *session.Session, names []string, onlyWaiting bool) error {
	hub, err := s.Hub(ctx)
	if err != nil {
		return err
	}
	check, effect, outcome := func(*fleetv1.Cluster) error { return nil }, "shut out %s, leaving workloads running", "revoked"
	if onlyWaiting {
		check, effect, outcome = requireCandidate, "turn away what waits to be accepted as %s", "no longer has an agent waiting"
	}
	clusters, err := new(clusterFlags).pick(ctx, hub, names, check)
	if err == nil {
		err = s.Confirm(ctx, fmt.Sprintf(effect, view.Summarize(kube.Names(clusters))))
	}
	if err != nil {
		return err
	}
	return updateEach(ctx, s, hub, clusters, outcome, func(_, cluster *fleetv1.Cluster) error {
		identity := &cluster.Spec.Identity
		if identity.Candidate = (fleetv1.Candidate{}); identity.Key != "" && !onlyWaiting {
			identity.Key, identity.RevokedKey = "", identity.Key
			delete(cluster.Annotations, fleetv1.AnnotationRotateKey)
		}
		return nil
	})
}

func rotateKeyCommand(s *session.Session) *cobra.Command {
	var p clusterFlags
	var o session.WaitOptions
	cmd := &cobra.Command{
		Use:   "rotate-key [CLUSTER]...",
		Short: "Have agents replace their keys",
		Long: `Have agents replace their keys, each at its next heartbeat. A silent one does so on its return.

This is no answer to a stolen key, since the thief could reply first: use 'pennant revoke'.`,
		Example: `  pennant rotate-key shop-12 --wait
  pennant rotate-key --all`,
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 && !p.several() {
				return session.Misuse(cmd, "give the names of clusters, or else --all or -l")
			}
			hub, err := s.Hub(cmd.Context())
			if err != nil {
				return err
			}
			clusters, err := p.pick(cmd.Context(), hub, names, requireKey)
			if err != nil {
				return err
			}
			return rotateKeys(cmd.Context(), s, hub, clusters, o)
		},
	}
	p.addFlags(cmd, "that has a key")
	o.AddFlags(cmd.Flags(), false, "every connected cluster has a new key")
	return cmd
}

func requireKey(cluster *fleetv1.Cluster) error {
	if cluster.Spec.Identity.Key == "" {
		return fmt.Errorf("%s has no key to replace; 'pennant explain --cluster %[1]s' says why", cluster.Name)
	}
	return nil
}

func rotateKeys(ctx context.Context, s *session.Session, hub *kube.Cluster, clusters []fleetv1.Cluster, o session.WaitOptions) error {
	if len(clusters) == 0 {
		return errors.New("none of those clusters has a key; 'pennant get clusters' lists them")
	}
	err := updateEach(ctx, s, hub, clusters, "asked for a new key", func(_, cluster *fleetv1.Cluster) error {
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, fleetv1.AnnotationRotateKey, cluster.Spec.Identity.Key)
		return requireKey(cluster)
	})
	if err != nil || !o.Wait {
		return err
	}
	asked, cache := sets.New(kube.Names(clusters)...), &kube.ClusterCache{Hub: hub}
	// The first Refresh may list nothing, which would look like success.
	if err := cache.List(ctx); err != nil {
		return err
	}
	var silent []string
	err = s.Await(ctx, o.Timeout, func(ctx context.Context) (string, error) {
		var due []string
		err := cache.Refresh(ctx)
		silent = nil
		for _, cluster := range cache.Items {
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
		return "waiting for a new key from " + view.Summarize(due), err
	})
	if err != nil {
		return err
	}
	s.Say("Replaced the key of %s.", view.Count(len(asked)-len(silent), "cluster"))
	if len(silent) > 0 {
		s.Say("Out of reach, and to be asked on their return: %s.", view.Summarize(silent))
	}
	return nil
}
