package operate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/cli/backup"
	"pennant.dev/pennant/hub/internal/cli/install"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/cli/view"
	"pennant.dev/pennant/hub/internal/state/hubhold"
)

const restoreArgument = "a file from 'pennant backup', or - for standard input"

type restoreOptions struct {
	install.HubOptions
	identityFiles   []string
	install, dryRun bool
	confirm, hold   bool
}

func restoreCommand(s *session.Session) *cobra.Command {
	var o restoreOptions
	cmd := &cobra.Command{
		Use:   "restore [FILE]",
		Short: "Put a backup onto an empty management cluster, and install the hub there",
		Long: `Put a backup onto the current context, which must have no hub, Clusters or Apps. Then
install the hub with the values that it had, and with any given here over them.

Agents come back by themselves, to an address that they have heard of. Stop the old hub first.

The restored hub is held: agents connect and report, but nothing is sent to them and no token works.
--confirm lists what would then change and which clusters are let in, and asks. Use it without a file
once the clusters have reported, or with the file for a planned move.`,
		Example: `  pennant restore hub.backup --identity backup.key --context new-hub --address wss://new.example.com

  pennant restore --confirm --context new-hub

  # Only check that the file is whole, and that the key opens it
  pennant restore hub.backup --identity backup.key --dry-run`,
		Args:              session.Arguments(0, 1, restoreArgument),
		ValidArgsFunction: session.CompleteFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return holdOrConfirm(s, cmd, &o)
			}
			saved, err := readBackup(s, args[0], o.identityFiles)
			if err != nil {
				return err
			}
			s.Say("The backup is from %s, and holds %s.", saved.TakenAt.Format(time.RFC3339), contents(saved))
			if o.dryRun {
				view.NewAnnouncement(saved.Endpoint, saved.Clusters()).Write(s.Out, saved.TakenAt)
				return nil
			}
			return restore(cmd.Context(), s, saved, &o)
		},
	}
	cmd.Flags().StringArrayVarP(&o.identityFiles, "identity", "i", nil, "`file` with the age key that opens the backup (repeatable)")
	cmd.Flags().StringSliceVar(&o.Addresses, "address", nil, "`URL` that agents dial, in place of the old hub's (repeatable)")
	cmd.Flags().BoolVar(&o.install, "install", true, "install the hub's chart; turn this off to install it yourself afterwards")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "read and describe the backup, and reach no cluster")
	cmd.Flags().BoolVarP(&s.Yes, "yes", "y", false, "do not ask before --confirm, nor about addresses that no agent has heard of")
	cmd.Flags().BoolVar(&o.confirm, "confirm", false, "show what the held hub would change, and let it go on")
	cmd.Flags().BoolVar(&o.hold, "hold", false, "without a file: hold a hub whose etcd was put back to a snapshot")
	cmd.MarkFlagsMutuallyExclusive("confirm", "hold", "dry-run")
	o.AddFlags(cmd.Flags(), "the hub is running")
	return cmd
}

func readBackup(s *session.Session, path string, identityFiles []string) (*backup.Backup, error) {
	var identities []age.Identity
	for _, name := range identityFiles {
		keys, err := keyFile(name, s.In)
		if err != nil {
			return nil, fmt.Errorf("--identity: %w", err)
		}
		parsed, err := age.ParseIdentities(keys)
		if err != nil { // age's error might quote a part of the key
			return nil, fmt.Errorf("--identity: %s must be as age-keygen wrote it, with a line that starts with AGE-SECRET-KEY-", name)
		}
		identities = append(identities, parsed...)
	}
	content := s.In
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		content = file
	}
	saved, err := backup.Read(content, identities)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return saved, nil
}

// restore starts the hub last, so that it never sees half of its state.
func restore(ctx context.Context, s *session.Session, saved *backup.Backup, o *restoreOptions) error {
	cluster, err := restoreTarget(ctx, s, saved)
	if err != nil {
		return err
	}
	var hub *install.Release
	if o.install {
		if hub, err = prepareRestoredHub(ctx, s, cluster, saved, o); err != nil {
			return err
		}
	}
	outcome, err := saved.Restore(ctx, cluster.Config)
	if err != nil {
		return err
	}
	s.Say("Restored it onto %s.", cluster.Name)
	warnOfRestore(s, saved, outcome)
	var timeout time.Duration
	if hub != nil {
		if err := install.StartHub(ctx, s, hub, o.WaitOptions); err != nil {
			return fmt.Errorf("%w\nThe state is restored, but the hub is not running yet", err)
		}
		if o.Wait && !s.Yes {
			timeout = reconnectTimeout
		}
	}
	if o.confirm {
		err = confirmRestore(ctx, s, cluster, saved.Hub.Namespace, timeout)
	} else {
		s.Say("%s.", hubhold.Explanation)
	}
	if hub == nil {
		s.Next("install the hub", s.Suggest("install --address URL --registry REGISTRY -n "+session.ShellQuote(saved.Hub.Namespace)))
	} else if !o.confirm {
		s.Next("see what would change, once the clusters are back", s.Suggest("restore --confirm"))
	}
	return err
}

func restoreTarget(ctx context.Context, s *session.Session, saved *backup.Backup) (*kube.Cluster, error) {
	if s.Target.Namespace != "" && s.Target.Namespace != saved.Hub.Namespace {
		return nil, fmt.Errorf("the hub was in namespace %s, and is restored there; leave out --namespace", saved.Hub.Namespace)
	}
	s.Target.Namespace = saved.Hub.Namespace
	cluster, err := kube.Connect(ctx, s.Target)
	if err != nil {
		return nil, err
	}
	if hub := cluster.Program(ctx, charts.Hub); hub != nil && ptr.Deref(hub.Spec.Replicas, 1) > 0 || cluster.HubRunning(ctx) {
		return nil, fmt.Errorf("%s has a hub, and a restore needs a cluster without one; "+
			"check the context, or run 'pennant uninstall hub' there. "+
			"To finish a restore that got as far as installing the hub, run 'pennant install'", cluster.Name)
	}
	return cluster, nil
}

func prepareRestoredHub(
	ctx context.Context, s *session.Session, cluster *kube.Cluster, saved *backup.Backup, o *restoreOptions,
) (*install.Release, error) {
	// A hub that was stopped for its last backup is meant to run again.
	if o.EarlierValues = saved.Hub.Values; o.EarlierValues["replicas"] == json.Number("0") {
		delete(o.EarlierValues, "replicas")
	}
	hub, err := install.PrepareHub(ctx, s, cluster, &o.HubOptions)
	if err != nil {
		return nil, err
	}
	addresses, _, _ := unstructured.NestedStringSlice(hub.Values, "addresses") // the chart's schema refuses another type
	known := saved.Endpoint.Addresses
	if s.Yes || len(known) == 0 || slices.ContainsFunc(addresses, func(address string) bool { return slices.Contains(known, address) }) {
		return hub, nil
	}
	err = s.Confirm(ctx, fmt.Sprintf("restore the hub at %s, though its agents dial only %s",
		strings.Join(addresses, " and "), strings.Join(known, " and ")))
	if err != nil {
		return nil, errors.Join(err, errors.New("to bring them back, add one of those with --address, and point it at the new hub"))
	}
	return hub, nil
}

func warnOfRestore(s *session.Session, saved *backup.Backup, outcome backup.Outcome) {
	announced := view.NewAnnouncement(saved.Endpoint, saved.Clusters())
	if names := announced.UnheardNames(); len(names) > 0 {
		s.Say("warning: %s had not heard of the hub's latest addresses and CAs, and may need an earlier address to lead here.",
			view.Summarize(names))
	}
	if names := announced.OwnAddresses; len(names) > 0 {
		s.Say("warning: hubAddresses is set on %s, and must lead here.", view.Summarize(names))
	}
	for _, object := range outcome.Kept {
		s.Say("warning: %s was here already and differs from the backup. It stays as it is.", object)
	}
	for _, app := range outcome.Paused {
		namespace, name, _ := strings.Cut(app, "/")
		s.Say("warning: %s was in the middle of a rollout, and is paused. If its revision is still wanted: %s",
			app, s.Suggest("rollout resume "+name+" -n "+namespace))
	}
}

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
	return confirmRestore(ctx, s, hub, namespace, 0)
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

// confirmRestore shows what a held hub would change, and ends the hold. It first waits up to timeout for clusters to report.
func confirmRestore(ctx context.Context, s *session.Session, hub *kube.Cluster, namespace string, timeout time.Duration) error {
	if held, err := hubhold.InForce(ctx, hub, namespace); err != nil {
		return err
	} else if !held {
		return errors.New("the hub is not held, so there is nothing to confirm")
	}
	var preview view.RestorePreview
	began := time.Now()
	err := s.Await(ctx, 0, session.Throttle(func(ctx context.Context) (pending string, err error) {
		if preview, err = readRestorePreview(ctx, hub); err != nil || len(preview.Unheard) == 0 || time.Since(began) >= timeout {
			return "", err
		}
		return "waiting for " + view.Summarize(preview.Unheard) + " to report", nil
	}))
	if err != nil {
		return err
	}
	preview.Write(s.Out)
	if err := s.Confirm(ctx, "let the hub make these changes, and let these clusters and tokens in"); err != nil {
		return fmt.Errorf("%w\nThe hub is still held; to go on, run '%s'", err, s.Suggest("restore --confirm"))
	}
	if err := hubhold.End(ctx, hub, namespace); err != nil {
		return err
	}
	s.Say("The hub is no longer held.")
	s.Next("watch the clusters", s.Suggest("status -w"))
	return nil
}

func readRestorePreview(ctx context.Context, hub *kube.Cluster) (view.RestorePreview, error) {
	clusters, err := hub.Clusters(ctx)
	if err != nil {
		return view.RestorePreview{}, err
	}
	var tokens fleetv1.JoinTokenList
	if err := hub.List(ctx, &tokens); err != nil {
		return view.RestorePreview{}, fmt.Errorf("listing tokens: %w", err)
	}
	return view.NewRestorePreview(clusters, tokens.Items, time.Now()), nil
}
