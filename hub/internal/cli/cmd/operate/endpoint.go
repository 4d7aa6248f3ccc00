package operate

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

	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/broker/certificate"
	"pennant.dev/pennant/hub/internal/broker/endpoint"
	"pennant.dev/pennant/hub/internal/cli/input"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/cli/view"
	"pennant.dev/pennant/messaging"
)

var errUnannounced = errors.New("the hub has not announced its present addresses and CAs yet; it does once it is running")

// hubInstallation is where the hub is installed, and how.
type hubInstallation struct {
	*kube.Cluster
	namespace string
	// deployment is nil if there is none, or the user may not see it.
	deployment *appsv1.Deployment
}

func findHub(ctx context.Context, s *session.Session) (*hubInstallation, error) {
	hub, err := s.Hub(ctx)
	if err != nil {
		return nil, err
	}
	installed := &hubInstallation{Cluster: hub, namespace: cmp.Or(s.Target.Namespace, kube.SystemNamespace)}
	if installed.deployment = hub.Program(ctx, charts.Hub); installed.deployment != nil {
		installed.namespace = installed.deployment.Namespace
	}
	return installed, nil
}

func (h *hubInstallation) flag(name string) []string { return kube.Flag(h.deployment, name) }

// announcement fails while the stored endpoint is older than the Deployment's flags, since every cluster would seem up to date.
func (h *hubInstallation) announcement(ctx context.Context) (*view.Announcement, error) {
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
	clusters, err := h.Clusters(ctx)
	return view.NewAnnouncement(current, clusters), err
}

func endpointCommand(s *session.Session) *cobra.Command {
	var output print.Format
	var o session.WaitOptions
	cmd := &cobra.Command{
		Use:   "endpoint",
		Short: "Show the hub's addresses and CAs, and which clusters have not heard of them",
		Long: `Show the addresses and CAs that the hub tells its agents of, and which clusters have yet to store them.

To change the addresses, run 'pennant install --address'. Keep the old one until every cluster has heard.`,
		Example: `  pennant install --address wss://old.example.com --address wss://new.example.com
  pennant endpoint --wait`,
		Args: session.Arguments(0, 0, "no arguments, or the subcommand rotate-ca, retire-ca or pin"),
		RunE: func(cmd *cobra.Command, _ []string) error { return showEndpoint(cmd.Context(), s, output, o) },
	}
	cmd.Flags().VarP(&output, "output", "o", "json or yaml")
	o.AddFlags(cmd.Flags(), false, "every cluster has heard, the silent ones too")
	cmd.AddCommand(rotateCACommand(s), retireCACommand(s), pinCACommand(s))
	return cmd
}

func showEndpoint(ctx context.Context, s *session.Session, output print.Format, o session.WaitOptions) error {
	installed, err := findHub(ctx, s)
	if err != nil {
		return err
	}
	var announced *view.Announcement
	err = s.Await(ctx, o.Timeout, session.Throttle(func(ctx context.Context) (string, error) {
		current, err := installed.announcement(ctx)
		if err == nil {
			announced = current
		}
		switch {
		case !o.Wait:
		case errors.Is(err, errUnannounced):
			return err.Error(), nil
		case err == nil && len(current.Unheard) > 0:
			return "not heard yet by " + view.Summarize(current.UnheardNames()), nil
		}
		return "", err
	}))
	switch {
	case announced == nil:
	case output.IsData():
		return errors.Join(err, output.Write(s.Out, announced, false))
	default:
		announced.Write(s.Out, time.Now())
	}
	return err
}

func rotateCACommand(s *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate-ca",
		Short: "Give the hub a new CA of its own",
		Long: `Give the hub a new CA. The old one signs it, so silent clusters and existing tokens go on working.

Agents trust both until 'pennant endpoint retire-ca'.`,
		Example: `  pennant endpoint rotate-ca --yes`,
		Args:    session.Arguments(0, 0, "no arguments"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := changeCA(cmd.Context(), s, "replace the hub's CA",
				func(ca *corev1.Secret) error { return certificate.Rotate(ca, time.Now()) })
			if err == nil {
				s.Next("back up the new CA, and then have agents forget the old",
					s.Suggest("backup FILE --recipients-file backup.pub")+" && "+s.Suggest("endpoint retire-ca"))
			}
			return err
		},
	}
	cmd.Flags().BoolVarP(&s.Yes, "yes", "y", false, "do not ask first")
	return cmd
}

func retireCACommand(s *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "retire-ca",
		Short:   "Have agents stop trusting the hub's earlier CAs",
		Long:    "Have agents stop trusting the hub's earlier CAs. They then refuse a hub restored with one of those.",
		Example: `  pennant endpoint retire-ca --yes`,
		Args:    session.Arguments(0, 0, "no arguments"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := changeCA(cmd.Context(), s, "make agents refuse any backup from before the last rotate-ca", certificate.Retire)
			if err == nil {
				s.Next("see who has heard", s.Suggest("endpoint"))
			}
			return err
		},
	}
	cmd.Flags().BoolVarP(&s.Yes, "yes", "y", false, "do not ask first")
	return cmd
}

// changeCA returns once the hub announces the change.
func changeCA(ctx context.Context, s *session.Session, effect string, change func(*corev1.Secret) error) error {
	installed, err := findHub(ctx, s)
	if err != nil {
		return err
	}
	if given := installed.flag("tls-secret"); len(given) > 0 {
		return fmt.Errorf("the hub serves the certificate in Secret %s, and has no CA of its own; add the next CA to that Secret's ca.crt",
			given[0])
	}
	var ca corev1.Secret
	if err := installed.Get(ctx, client.ObjectKey{Namespace: installed.namespace, Name: certificate.AuthoritySecret}, &ca); err != nil {
		return fmt.Errorf("reading the hub's CA: %w", err)
	}
	if err = change(&ca); err == nil {
		err = s.Confirm(ctx, effect)
	}
	if err != nil {
		return err
	}
	pins, err := certificate.PinsOf(&ca)
	if err == nil {
		err = installed.Update(ctx, &ca)
	}
	if err != nil {
		return fmt.Errorf("storing the hub's CA: %w", err)
	}
	s.Say("The hub's CA is %s, and agents are to trust %s.", pins[0], view.Count(len(pins)-1, "earlier one"))
	return s.Await(ctx, time.Minute, func(ctx context.Context) (string, error) {
		announced, err := endpoint.Read(ctx, installed, installed.namespace)
		if err == nil && slices.Equal(announced.Pins(), slices.Concat(pins, installed.flag("also-trust"))) {
			return "", nil
		}
		return "the change is stored; waiting for the hub, which must be running", client.IgnoreNotFound(err)
	})
}

func pinCACommand(s *session.Session) *cobra.Command {
	return &cobra.Command{
		Use:               "pin FILE",
		Short:             "Print the pin of each CA in a PEM file, for the hub's value tls.alsoTrust",
		Example:           `  pennant endpoint pin ca.crt`,
		Args:              session.Arguments(1, 1, "a PEM file, or - for standard input"),
		ValidArgsFunction: session.CompleteFiles,
		RunE: func(_ *cobra.Command, args []string) error {
			text, err := input.Text(args[0], s.In)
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
			print.Linef(s.Out, "%s", strings.Join(pins, ","))
			return nil
		},
	}
}
