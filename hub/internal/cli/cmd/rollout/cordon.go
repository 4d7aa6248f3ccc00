package cli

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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
)

// hold changes the pins or cordons of one cluster, and says what it did.
type hold func(*fleetv1.Cluster) (outcome string, err error)

// holdEach changes no cluster unless the change suits them all.
func (s *session) holdEach(ctx context.Context, hub *kube.Cluster, names []string, change hold) error {
	for _, name := range names {
		cluster, err := getCluster(ctx, hub, name)
		if err == nil {
			_, err = change(cluster)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range names {
		var outcome string
		cluster, err := amendCluster(ctx, hub, name, func(cluster *fleetv1.Cluster) (err error) {
			outcome, err = change(cluster)
			return err
		})
		if err != nil {
			return err
		}
		s.announce(clusterKind.name, name, outcome)
		if !cluster.Status.Reachable() {
			s.say("%s is out of reach, and learns of this on its return.", name)
		}
	}
	return nil
}

func appName(hub *kube.Cluster, name string) fleetv1.AppName {
	return fleetv1.AppName(agentv1.AppReference{Namespace: hub.Namespace, Name: name}.String())
}

func requiredClusters(cmd *cobra.Command, names *[]string) {
	cmd.Flags().StringSliceVar(names, "cluster", nil, "`name` of the cluster (required; repeatable)")
	cobra.CheckErr(cmd.MarkFlagRequired("cluster"))
}

func (s *session) pinCommand() *cobra.Command {
	var clusters []string
	var wanted fleetv1.Pin
	cmd := s.onApp(&cobra.Command{
		Use:   "pin APP --cluster NAME",
		Short: "Keep an App at one revision on a cluster",
		Long: `Keep an App at one revision on a cluster, whatever is rolled out to the others.

Drift is still repaired there. The cluster does not count towards rollouts or readiness.`,
		Example: `  # At what it runs now
  pennant pin web --cluster edge-1 --reason INC-42

  pennant pin web --cluster edge-1 --revision 7`,
	}, func(ctx context.Context, hub *kube.Cluster, name string) error {
		app, err := getApp(ctx, hub, name)
		if err != nil {
			return err
		}
		wanted.App = appName(hub, name)
		return s.holdEach(ctx, hub, clusters, func(cluster *fleetv1.Cluster) (string, error) {
			pin := wanted
			if entry := cluster.Status.App(app.Reference()); pin.Revision == 0 && entry != nil && app.Is(entry.AppUID) {
				pin.Revision = entry.Revision
			}
			if pin.Revision == 0 {
				return "", fmt.Errorf("%s runs no revision of %s; name one with --revision", cluster.Name, name)
			}
			cluster.Spec.Pins = put(cluster.Spec.Pins, pin, func(other fleetv1.Pin) bool { return other.App == pin.App })
			return fmt.Sprintf("pinned: %s at revision %d", name, pin.Revision), requireRevision(ctx, hub, app, pin.Revision)
		})
	})
	requiredClusters(cmd, &clusters)
	cmd.Flags().Int64Var(&wanted.Revision, "revision", 0, "the revision to run (default the one that the cluster has)")
	cmd.Flags().StringVar(&wanted.Reason, "reason", "", "shown wherever the pin is")
	return cmd
}

// put replaces the item of a list that matches, or else adds one.
func put[T any](list []T, item T, matches func(T) bool) []T {
	if i := slices.IndexFunc(list, matches); i >= 0 {
		list[i] = item
		return list
	}
	return append(list, item)
}

func (s *session) unpinCommand() *cobra.Command {
	var clusters []string
	cmd := s.onApp(&cobra.Command{
		Use:     "unpin APP --cluster NAME",
		Short:   "Let a pinned cluster follow the App's rollout again",
		Example: `  pennant unpin web --cluster edge-1`,
	}, func(ctx context.Context, hub *kube.Cluster, name string) error {
		return s.holdEach(ctx, hub, clusters, func(cluster *fleetv1.Cluster) (string, error) {
			i := slices.IndexFunc(cluster.Spec.Pins, func(pin fleetv1.Pin) bool { return pin.App == appName(hub, name) })
			if i < 0 {
				return fmt.Sprintf("unchanged: it has no pin for %s", appName(hub, name)), nil
			}
			cluster.Spec.Pins = slices.Delete(cluster.Spec.Pins, i, i+1)
			return "unpinned: " + name, nil
		})
	})
	requiredClusters(cmd, &clusters)
	return cmd
}

func (s *session) cordonCommand() *cobra.Command {
	var app, until, reason string
	var length time.Duration
	cmd := &cobra.Command{
		Use:   "cordon CLUSTER... [--app NAME]",
		Short: "Stop upgrades, removals and drift repair on a cluster",
		Long: `Stop upgrades, removals and drift repair on a cluster, for every App or for one, so that you can work there by hand.

A cordon with an end lifts by itself, even with the hub away.`,
		Example: `  pennant cordon edge-1 --app web --for 2h --reason debugging
  pennant cordon edge-1 edge-2 --until 2030-01-04T06:00:00Z --reason "holiday freeze"`,
		Args: arguments(1, math.MaxInt, "the names of clusters"),
		RunE: func(cmd *cobra.Command, clusters []string) error {
			end, err := cordonEnd(until, length, time.Now())
			if err != nil {
				return misuse(cmd, "%w", err)
			}
			return s.cordon(cmd.Context(), clusters, app, agentv1.Cordon{Reason: reason, Until: end})
		},
	}
	cmd.Flags().StringVar(&app, "app", "", "`name` of the App (default every App)")
	cmd.Flags().DurationVar(&length, "for", 0, "how long it lasts (default until uncordon)")
	cmd.Flags().StringVar(&until, "until", "", "`time` at which it ends, with a zone, such as 2030-01-04T06:00:00Z")
	cmd.Flags().StringVar(&reason, "reason", "", "shown wherever the cordon is")
	return cmd
}

func cordonEnd(until string, length time.Duration, now time.Time) (*metav1.Time, error) {
	end := now.Add(length)
	switch {
	case until == "" && length == 0:
		return nil, nil
	case until != "" && length != 0:
		return nil, errors.New("give --for or --until, not both")
	case until != "":
		var err error
		if end, err = time.Parse(time.RFC3339, until); err != nil {
			return nil, errors.New("--until takes a time with its zone, such as 2030-01-04T06:00:00Z or 2030-01-04T07:00:00+01:00")
		}
	}
	if !end.After(now) {
		return nil, errors.New("the cordon would have ended already")
	}
	return &metav1.Time{Time: end.UTC()}, nil
}

func (s *session) cordon(ctx context.Context, clusters []string, app string, terms agentv1.Cordon) error {
	hub, err := s.hub(ctx)
	if err != nil {
		return err
	}
	cordon, outcome := fleetv1.Cordon{Cordon: terms}, "cordoned: every App"
	if app != "" {
		// A misspelt name would protect nothing.
		if _, err := getApp(ctx, hub, app); err != nil {
			return err
		}
		cordon.App, outcome = appName(hub, app), "cordoned: "+app
	}
	if terms.Until != nil {
		outcome += ", until " + terms.Until.Format(time.RFC3339)
	}
	return s.holdEach(ctx, hub, clusters, func(cluster *fleetv1.Cluster) (string, error) {
		cluster.Spec.Cordons = put(inForce(cluster.Spec.Cordons), cordon, func(other fleetv1.Cordon) bool { return other.App == cordon.App })
		return outcome, nil
	})
}

func inForce(cordons []fleetv1.Cordon) []fleetv1.Cordon {
	return slices.DeleteFunc(cordons, func(cordon fleetv1.Cordon) bool { return !cordon.InForce(time.Now()) })
}

func (s *session) uncordonCommand() *cobra.Command {
	var app string
	cmd := &cobra.Command{
		Use:   "uncordon CLUSTER... [--app NAME]",
		Short: "Lift a cordon",
		Long: `Lift the cordon on every App of a cluster or, with --app, the one on that App.

A cordon that was set at the site can be lifted only there.`,
		Example: `  pennant uncordon edge-1 --app web`,
		Args:    arguments(1, math.MaxInt, "the names of clusters"),
		RunE: func(cmd *cobra.Command, clusters []string) error {
			hub, err := s.hub(cmd.Context())
			if err != nil {
				return err
			}
			var lifted fleetv1.AppName
			if app != "" {
				lifted = appName(hub, app)
			}
			return s.holdEach(cmd.Context(), hub, clusters, func(cluster *fleetv1.Cluster) (string, error) { return uncordon(cluster, lifted), nil })
		},
	}
	cmd.Flags().StringVar(&app, "app", "", "`name` of the App")
	return cmd
}

// uncordon names the cordons that remain, since any one of them still stops upgrades.
func uncordon(cluster *fleetv1.Cluster, lifted fleetv1.AppName) string {
	before := len(cluster.Spec.Cordons)
	cluster.Spec.Cordons = slices.DeleteFunc(cluster.Spec.Cordons, func(cordon fleetv1.Cordon) bool { return cordon.App == lifted })
	outcome := "uncordoned"
	if len(cluster.Spec.Cordons) == before {
		outcome = "had no such cordon"
	}
	cluster.Spec.Cordons = inForce(cluster.Spec.Cordons)

	var remaining []string
	for _, cordon := range cluster.Spec.Cordons {
		remaining = append(remaining, cmp.Or(string(cordon.App), "every App"))
	}
	for _, entry := range cluster.Status.Apps {
		if entry.HeldBy == fleetv1.HoldSiteCordon {
			remaining = append(remaining, entry.String()+" (at the site)")
		}
	}
	if len(remaining) > 0 {
		outcome += "; still cordoned: " + strings.Join(remaining, ", ")
	}
	return outcome
}
