package deploy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/content/document"
	"pennant.dev/pennant/hub/internal/source/helm"
	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/blob"
)

// shortestTrial gives an image that is already on the node time to start and dial.
const shortestTrial = 5 * time.Second

type upgradeOptions struct {
	session.WaitOptions
	app         appOptions
	canary      string
	revertAfter time.Duration
}

// UpgradeCommand returns 'pennant upgrade'. The help lists it under "Set up", but it applies an App.
func UpgradeCommand(s *session.Session) *cobra.Command {
	var o upgradeOptions
	cmd := &cobra.Command{
		Use:   "upgrade [--all | --selector LABELS | --cluster NAME]",
		Short: "Upgrade agents from the hub, to the version of this program",
		Long: `Upgrade agents from the hub, with no access to their clusters. Upgrade the hub first, with 'pennant install'.

This applies the pennant-agent chart as an App of that name, which rolls out to a tenth
of its clusters at a time. Each old agent stays until the new one has reached the hub,
and undoes an upgrade that does not get there.

The values given here lie over each site's own, such as its token and its registry, and
replace those of the last upgrade; with none given, those stay. So does the rest of an existing App.`,
		Example: `  pennant upgrade --all --wait

  # Canaries first, and then the rest once you approve
  pennant upgrade --all --canary canary=true

  # Change a value on the clusters of the last upgrade
  pennant upgrade --set resources.limits.memory=2Gi`,
		Args: session.Arguments(0, 0, "no arguments; pick clusters with --all, --selector or --cluster"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			e, err := upgradeEdit(s, &o)
			if err != nil {
				return session.Misuse(cmd, "%w", err)
			}
			return upgrade(cmd.Context(), s, e, o.WaitOptions)
		},
	}
	flags := cmd.Flags()
	o.app.addPlacementFlags(flags)
	o.app.addValueFlags(flags)
	flags.StringVar(&o.canary, "canary", "",
		"upgrade clusters with these `labels` first, and the rest after 'pennant rollout approve'; this replaces the App's rollout")
	flags.DurationVar(&o.revertAfter, "revert-after", 0, "how long a new agent has to pull its image and reach the hub (at first 5m)")
	flags.StringVar(&o.app.targetNamespace, "target-namespace", "", "namespace of the agents (default "+kube.SystemNamespace+")")
	o.AddFlags(flags, false, "the agents are upgraded")
	return cmd
}

func upgradeEdit(s *session.Session, o *upgradeOptions) (*edit, error) {
	switch {
	case o.app.all && (o.app.selector != "" || len(o.app.clusters) > 0):
		return nil, errors.New("--all does not go with --selector or --cluster")
	case o.revertAfter != 0 && o.revertAfter < shortestTrial:
		return nil, fmt.Errorf("--revert-after is %s, and must be at least %s", o.revertAfter, shortestTrial)
	}
	chart, err := helm.PackAgent()
	if err != nil {
		return nil, err
	}
	tenth := document.Map{"name": "fleet", "maxConcurrent": "10%"}
	e := &edit{
		component: "chart", fields: document.Map{"digest": blob.Digest(chart.Data), "adopt": string(agentv1.AdoptRelease)},
		targetNamespace: o.app.targetNamespace, upload: chart.Data, label: "chart " + chart.Name + " " + messaging.Version,
		defaults: document.Map{"targetNamespace": kube.SystemNamespace, "rollout": document.Map{"stages": []any{tenth}}},
	}
	if o.revertAfter != 0 {
		e.fields["timeout"] = o.revertAfter.Round(time.Second).String()
	}
	if e.clusters, err = o.app.placement(); err != nil {
		return nil, err
	}
	if canaries, err := (&appOptions{selector: o.canary}).placement(); err != nil {
		return nil, fmt.Errorf("--canary takes labels, as does %w", err)
	} else if canaries != nil {
		tenth["approval"] = string(fleetv1.ApprovalManual)
		e.rollout = document.Map{"stages": []any{document.Map{"name": "canary", "clusters": canaries}, tenth}}
	}
	return e, e.setValues(&o.app, s.In)
}

func upgrade(ctx context.Context, s *session.Session, e *edit, until session.WaitOptions) error {
	hub, err := s.Hub(ctx)
	if err != nil {
		return err
	}
	if version := hub.HubVersion(ctx); version != "" && version != messaging.Version {
		s.Say("warning: the hub runs %s, and this program is %s. A hub works with earlier agents, not later ones.",
			version, messaging.Version)
	}
	key := client.ObjectKey{Namespace: hub.Namespace, Name: charts.Agent}
	applied, err := applyEdit(ctx, s, hub, key, e)
	if err != nil {
		return err
	}
	warnOfUnmatched(ctx, s, hub, applied.transition)
	if until.Wait {
		return awaitReady(ctx, s, hub, []change{applied}, until.Timeout)
	}
	s.Next("follow it", s.SuggestFor(hub, "rollout status", kube.AppKind.Object(key.Namespace, key.Name)))
	return nil
}
