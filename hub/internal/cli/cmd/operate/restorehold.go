package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/cli/view"
	"pennant.dev/pennant/hub/internal/hubhold"
)

// reconnectTimeout is how long agents are given to find a hub that was restored by the same command.
const reconnectTimeout = time.Minute

// holdOrConfirm is restore without a file.
func holdOrConfirm(s *session.Session, cmd *cobra.Command, o *restoreOptions) error {
	if o.hold == o.confirm {
		return session.Misuse(cmd, "restore takes %s; or else --confirm or --hold", restoreArgument)
	}
	ctx := cmd.Context()
	hub, err := s.Hub(ctx)
	if err != nil {
		return err
	}
	namespace := cmp.Or(s.Target.Namespace, hub.HubNamespace(ctx))
	if o.hold {
		return holdHub(ctx, s, hub, namespace)
	}
	return confirmRestore(ctx, s, hub, namespace, 0, o.yes)
}

// holdHub holds a hub whose state was put back by other means, such as a snapshot of etcd.
func holdHub(ctx context.Context, s *session.Session, hub *kube.Cluster, namespace string) error {
	if err := hubhold.Begin(ctx, hub, namespace); err != nil {
		return err
	}
	s.Say("The hub is held: nothing is sent to any cluster, and no token works.")
	s.Next("see what would change, once the clusters have reported", s.Suggest("restore --confirm"))
	return nil
}

// confirmRestore shows what a held hub would change, and lets it go on. Clusters that have not reported are given patience to do so.
func confirmRestore(ctx context.Context, s *session.Session, hub *kube.Cluster, namespace string, patience time.Duration, yes bool) error {
	if held, err := hubhold.InForce(ctx, hub, namespace); err != nil {
		return err
	} else if !held {
		return errors.New("the hub is not held, so there is nothing to confirm")
	}
	var resumption view.Resumption
	began := time.Now()
	err := s.Await(ctx, 0, session.Throttle(func(ctx context.Context) (pending string, err error) {
		if resumption, err = readResumption(ctx, hub); err != nil || len(resumption.Unheard) == 0 || time.Since(began) >= patience {
			return "", err
		}
		return "waiting for " + view.Summarize(resumption.Unheard) + " to report", nil
	}))
	if err != nil {
		return err
	}
	resumption.Write(s.Out)
	if !yes {
		if err := s.Confirm(ctx, []string{"let the hub make these changes, and let these clusters and tokens in"}); err != nil {
			return fmt.Errorf("%w\nThe hub is still held; to go on, run '%s'", err, s.Suggest("restore --confirm"))
		}
	}
	if err := hubhold.End(ctx, hub, namespace); err != nil {
		return err
	}
	s.Say("The hub is no longer held.")
	s.Next("watch the clusters", s.Suggest("status -w"))
	return nil
}

func readResumption(ctx context.Context, hub *kube.Cluster) (view.Resumption, error) {
	var clusters fleetv1.ClusterList
	if err := hub.List(ctx, &clusters); err != nil {
		return view.Resumption{}, fmt.Errorf("listing clusters: %w", err)
	}
	var tokens fleetv1.JoinTokenList
	if err := hub.List(ctx, &tokens); err != nil {
		return view.Resumption{}, fmt.Errorf("listing tokens: %w", err)
	}
	return view.NewResumption(clusters.Items, tokens.Items, time.Now()), nil
}
