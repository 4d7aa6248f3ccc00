package operate

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/cli/view"
)

func acceptCommand(s *session.Session) *cobra.Command {
	var p clusterFlags
	var output print.Format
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
				return session.Misuse(cmd, "-o is for the list of those that wait, so it goes with no name, --all or -l")
			}
			hub, err := s.Hub(ctx)
			if err != nil {
				return err
			}
			clusters, err := p.pick(ctx, hub, names, requireCandidate)
			switch {
			case err != nil:
				return err
			case output.IsData():
				return output.Write(s.Out, candidatesOf(clusters), false)
			case len(clusters) == 0:
				s.Say("No cluster waits to be accepted.")
				return nil
			case listing:
				listWaiting(s, clusters)
				return nil
			case p.several():
				if err := s.Confirm(ctx, "accept "+view.Summarize(kube.Names(clusters))); err != nil {
					return err
				}
			}
			return updateEach(ctx, s, hub, clusters, "accepted", accept)
		},
	}
	p.addFlags(cmd, "that waits")
	cmd.Flags().BoolVarP(&s.Yes, "yes", "y", false, "with --all or -l, do not ask first")
	cmd.Flags().VarP(&output, "output", "o", "json or yaml")
	return cmd
}

func requireCandidate(cluster *fleetv1.Cluster) error {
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

func listWaiting(s *session.Session, clusters []fleetv1.Cluster) {
	rows := [][]string{{"CLUSTER", "TOKEN", "KEY", "LABELS", "DETAIL"}}
	for _, cluster := range clusters {
		candidate, detail := cluster.Spec.Identity.Candidate, ""
		if cluster.Spec.Identity.Key != "" {
			detail = "replaces the agent that has this name"
		}
		rows = append(rows, []string{cluster.Name, candidate.Token, candidate.Key, labels.Set(cluster.Labels).String(), detail})
	}
	print.Table(s.Out, rows)
	s.Next("let one in", s.Suggest("accept "+clusters[0].Name))
}

// candidate is what accept tells a script of an agent that waits.
type candidate struct {
	Cluster string `json:"cluster"`
	fleetv1.Candidate
	Labels map[string]string `json:"labels,omitempty"`
	// Replaces is true if another agent has the name now.
	Replaces bool `json:"replaces"`
}

func candidatesOf(clusters []fleetv1.Cluster) []candidate {
	candidates := make([]candidate, len(clusters))
	for i, cluster := range clusters {
		id := cluster.Spec.Identity
		candidates[i] = candidate{Cluster: cluster.Name, Candidate: id.Candidate, Labels: cluster.Labels, Replaces: id.Key != ""}
	}
	return candidates
}
