package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/certificate"
	"pennant.dev/pennant/hub/internal/cli/input"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/report"
	"pennant.dev/pennant/hub/internal/cli/terminal"
	"pennant.dev/pennant/hub/internal/endpoint"
	"pennant.dev/pennant/messaging"
)

var errUnannounced = errors.New("the hub has not announced its present addresses and CAs yet; it does once it is running")

// hubSite is where the hub is installed, and how.
type hubSite struct {
	*kube.Cluster
	namespace string
	// deployment is nil if there is none, or the user may not see it.
	deployment *appsv1.Deployment
}

func (s *session) hubSite(ctx context.Context) (*hubSite, error) {
	hub, err := s.hub(ctx)
	if err != nil {
		return nil, err
	}
	site := &hubSite{Cluster: hub, namespace: cmp.Or(s.target.Namespace, kube.SystemNamespace), deployment: hub.Program(ctx, charts.Hub)}
	if site.deployment != nil {
		site.namespace = site.deployment.Namespace
	}
	return site, nil
}

func (h *hubSite) flag(name string) []string { return kube.Flag(h.deployment, name) }

// announcement is never that of a hub which an upgrade is about to replace: all clusters would seem to have heard.
func (h *hubSite) announcement(ctx context.Context) (*report.Announcement, error) {
	current, err := endpoint.Read(ctx, h, h.namespace)
	if apierrors.IsNotFound(err) {
		return nil, errUnannounced
	} else if err != nil {
		return nil, err
	}
	untold := slices.ContainsFunc(h.flag("also-trust"), func(pin string) bool { return !slices.Contains(current.Pins(), pin) })
	if h.deployment != nil && (untold || !slices.Equal(h.flag("address"), current.Addresses)) {
		return nil, errUnannounced
	}
	var clusters fleetv1.ClusterList
	if err := h.List(ctx, &clusters); err != nil {
		return nil, fmt.Errorf("listing clusters: %w", err)
	}
	return report.NewAnnouncement(current, clusters.Items), nil
}

func (s *session) endpointCommand() *cobra.Command {
	var output format
	var o waiting
	cmd := &cobra.Command{
		Use:   "endpoint",
		Short: "Show the hub's addresses and CAs, and which clusters have not heard of them",
		Long: `Show the addresses and CAs that the hub tells its agents of, and which clusters have yet to store them.

To change the addresses, run 'pennant install --address'. Keep the old one until every cluster has heard.`,
		Example: `  pennant install --address wss://old.example.com --address wss://new.example.com
  pennant endpoint --wait`,
		Args: arguments(0, 0, "no arguments, or the subcommand rotate-ca, retire-ca or pin"),
		RunE: func(cmd *cobra.Command, _ []string) error { return s.showEndpoint(cmd.Context(), output, o) },
	}
	cmd.Flags().VarP(&output, "output", "o", "json or yaml")
	o.addFlags(cmd.Flags(), false, "every cluster has heard, the silent ones too")
	cmd.AddCommand(s.rotateCACommand(), s.retireCACommand(), s.pinCACommand())
	return cmd
}

func (s *session) showEndpoint(ctx context.Context, output format, o waiting) error {
	site, err := s.hubSite(ctx)
	if err != nil {
		return err
	}
	var announced *report.Announcement
	err = s.await(ctx, o.timeout, paced(func(ctx context.Context) (string, error) {
		current, err := site.announcement(ctx)
		if err == nil {
			announced = current
		}
		switch {
		case !o.wait:
		case errors.Is(err, errUnannounced):
			return err.Error(), nil
		case err == nil && len(current.Unheard) > 0:
			return "not heard yet by " + report.Summarize(current.UnheardNames()), nil
		}
		return "", err
	}))
	switch {
	case announced == nil:
	case output.isData():
		return errors.Join(err, output.write(s.out, announced, false))
	default:
		announced.Write(s.out, time.Now())
	}
	return err
}

func (s *session) rotateCACommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "rotate-ca",
		Short: "Give the hub a new CA of its own",
		Long: `Give the hub a new CA. The old one signs it, so silent clusters and existing tokens go on working.

Agents trust both until 'pennant endpoint retire-ca'.`,
		Example: `  pennant endpoint rotate-ca --yes`,
		Args:    arguments(0, 0, "no arguments"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := s.changeCA(cmd.Context(), yes, "replace the hub's CA", func(ca *corev1.Secret) error { return certificate.Rotate(ca, time.Now()) })
			if err == nil {
				s.next("back up the new CA, and then have agents forget the old", s.suggest("backup FILE --recipients-file backup.pub")+" && "+s.suggest("endpoint retire-ca"))
			}
			return err
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

func (s *session) retireCACommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:     "retire-ca",
		Short:   "Have agents stop trusting the hub's earlier CAs",
		Long:    "Have agents stop trusting the hub's earlier CAs. They then refuse a hub that is restored from a backup with one of those.",
		Example: `  pennant endpoint retire-ca --yes`,
		Args:    arguments(0, 0, "no arguments"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := s.changeCA(cmd.Context(), yes, "make agents refuse a hub from any backup taken before the last rotate-ca", certificate.Retire)
			if err == nil {
				s.next("see who has heard", s.suggest("endpoint"))
			}
			return err
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

// changeCA returns once the hub announces the change.
func (s *session) changeCA(ctx context.Context, yes bool, effect string, change func(*corev1.Secret) error) error {
	site, err := s.hubSite(ctx)
	if err != nil {
		return err
	}
	if given := site.flag("tls-secret"); len(given) > 0 {
		return fmt.Errorf("the hub serves the certificate in Secret %s, and has no CA of its own; add the next CA to that Secret's ca.crt", given[0])
	}
	var ca corev1.Secret
	if err := site.Get(ctx, client.ObjectKey{Namespace: site.namespace, Name: certificate.AuthoritySecret}, &ca); err != nil {
		return fmt.Errorf("reading the hub's CA: %w", err)
	}
	if err = change(&ca); err == nil && !yes {
		err = s.confirm(ctx, []string{effect})
	}
	if err != nil {
		return err
	}
	pins, err := certificate.PinsOf(&ca)
	if err == nil {
		err = site.Update(ctx, &ca)
	}
	if err != nil {
		return fmt.Errorf("storing the hub's CA: %w", err)
	}
	s.say("The hub's CA is %s, and agents are to trust %s.", pins[0], report.Count(len(pins)-1, "earlier one"))
	return s.await(ctx, time.Minute, func(ctx context.Context) (string, error) {
		announced, err := endpoint.Read(ctx, site, site.namespace)
		if err == nil && slices.Equal(announced.Pins(), slices.Concat(pins, site.flag("also-trust"))) {
			return "", nil
		}
		return "the change is stored, and the hub has yet to take it up; it must be running", client.IgnoreNotFound(err)
	})
}

func (s *session) pinCACommand() *cobra.Command {
	return &cobra.Command{
		Use:               "pin FILE",
		Short:             "Print the pin of each CA in a PEM file, for the hub's value tls.alsoTrust",
		Example:           `  pennant endpoint pin ca.crt`,
		Args:              arguments(1, 1, "a PEM file, or - for standard input"),
		ValidArgsFunction: completeFiles,
		RunE: func(_ *cobra.Command, args []string) error {
			text, err := input.Text(args[0], s.in)
			if err != nil {
				return err
			}
			authorities, err := messaging.ParseCAs(text)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			var pins []string
			for _, authority := range authorities {
				pins = append(pins, messaging.Pin(authority))
			}
			terminal.Linef(s.out, "%s", strings.Join(pins, ","))
			return nil
		},
	}
}

func completeFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}
